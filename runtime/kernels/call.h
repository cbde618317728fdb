// One run of one node: its checked inputs, its outputs, and onnxruntime's thread pool.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <vector>

#include "onnxruntime_abi.h"

namespace gnnserve {

constexpr int64_t kAny = -1;
constexpr int64_t kMostRows = INT32_MAX - 1;

template <typename T>
struct Matrix {
  T* data;
  int64_t rows, width;
  T* operator[](int64_t row) const { return data + row * width; }
};

struct Indices {
  const char* name;
  const int64_t* data;
  int64_t size;
  int64_t operator[](int64_t at) const { return data[at]; }
  // Throws unless every entry is in [lowest, limit).
  void check(int64_t limit, int64_t lowest = 0) const;
};

struct Edges {
  Indices source, target;
};

// Thrown to hand one of onnxruntime's own errors back to it.
struct Failure {
  abi::Status* status;
};

inline void check(abi::Status* status) {
  if (status) throw Failure{status};
}

class Call {
 public:
  Call(const abi::Api* api, abi::Context* context) : api_(api), context_(context) {}

  // Each of these takes the next input, and throws if its shape is not the one given.
  Matrix<const float> matrix(const char* name, int64_t rows = kAny, int64_t width = kAny);
  Indices indices(const char* name, int64_t size = kAny);
  Edges edges(int64_t size = kAny);
  int64_t count(const char* name);

  // Allocates the next output.
  Matrix<float> output(int64_t rows, int64_t width);

  // Runs task(0) to task(tasks - 1), which must not throw. Callers cut their work by its size and
  // never by the number of threads, so the bits of a result do not depend on that number.
  template <typename Task>
  void parallel(int64_t tasks, Task task) const {
    if (tasks == 1) task(0);
    if (tasks <= 1) return;
    auto run = [](void* closure, size_t number) { (*static_cast<Task*>(closure))(number); };
    check(abi::KernelContext_ParallelFor(api_, context_, run, tasks, 0, &task));
  }

 private:
  const void* input(const char* name, std::initializer_list<int64_t> expected, int64_t* shape);

  const abi::Api* api_;
  abi::Context* context_;
  size_t inputs_taken_ = 0, outputs_taken_ = 0;
};

// A node of the gnnserve domain. Types are a letter each: f for float32, i for int64.
struct Op {
  const char* name;
  const char* inputs;
  const char* outputs;
  void (*run)(Call&);
};

}  // namespace gnnserve
