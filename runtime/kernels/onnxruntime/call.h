// One run of one node: its checked inputs, its outputs, and onnxruntime's thread pool.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <vector>

#include "abi.h"

namespace gnnserve {

constexpr int64_t kAny = -1;
constexpr int64_t kMostRows = INT32_MAX - 1;

template <typename T>
struct Matrix {
  T* data;
  int64_t rows, width;
  T* operator[](int64_t row) const { return data + row * width; }
  operator Matrix<const T>() const { return {data, rows, width}; }
};

// The numbers from `first` up to `last`.
struct Span {
  struct Cursor {
    int64_t at;
    int64_t operator*() const { return at; }
    void operator++() { ++at; }
    bool operator!=(Cursor end) const { return at < end.at; }
  };
  int64_t first, last;
  Cursor begin() const { return {first}; }
  Cursor end() const { return {last}; }
  int64_t size() const { return last - first; }
  // At most `most` of them, from the one at `from`.
  Span part(int64_t from, int64_t most) const {
    return {first + from, std::min(last, first + from + most)};
  }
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
  int64_t* output_indices(std::initializer_list<int64_t> shape);

  // Runs task(0) to task(tasks - 1). Callers cut their work by its size and never by the number
  // of threads, so the bits of a result do not depend on that number.
  template <typename Task>
  void parallel(int64_t tasks, Task task) const {
    if (tasks == 1) task(0);
    if (tasks <= 1) return;
    std::atomic<bool> starved{false};
    auto guarded = [&](size_t number) {
      try {
        task(number);
      } catch (const std::bad_alloc&) {  // The one thing that a task may throw.
        starved = true;
      }
    };
    auto run = [](void* closure, size_t number) {
      (*static_cast<decltype(&guarded)>(closure))(number);
    };
    check(abi::KernelContext_ParallelFor(api_, context_, run, tasks, 0, &guarded));
    if (starved) throw std::bad_alloc();
  }

 private:
  const void* input(const char* name, std::initializer_list<int64_t> expected, int64_t* shape);
  void* allocate(std::initializer_list<int64_t> shape);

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
