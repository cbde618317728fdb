// Working memory for vector code.
#pragma once

#include <cstdint>
#include <memory>

#include "../onnxruntime/arrays.h"
#include "target.h"
#include "vector.h"

GNNSERVE_BEGIN_TARGET

// Uninitialised floats that start on a cache line.
// A FullVector may read or write just past their end.
class FloatBuffer {
 public:
  // Returns room for `size` floats. What the buffer held before may be lost.
  float* reserve(int64_t size) {
    if (size > capacity_) {
      lines_.reset(new Line[size / kCacheLineFloats + 2]);
      capacity_ = size;
    }
    return reinterpret_cast<float*>(lines_.get());
  }
  Matrix<float> reserve(int64_t rows, int64_t width) {
    return {reserve(rows * width), rows, width};
  }

 private:
  struct alignas(64) Line {
    float values[kCacheLineFloats];
  };
  std::unique_ptr<Line[]> lines_;
  int64_t capacity_ = -1;
};

GNNSERVE_END_TARGET
