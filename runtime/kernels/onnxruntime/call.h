// What a kernel gets from onnxruntime: its node when a session opens, and a Call for each run.
#pragma once

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <vector>

#include "abi.h"
#include "arrays.h"
#include "precision.h"
#include "signature.h"

namespace gnnserve {

// In an expected shape, a size that may be anything.
constexpr int64_t kAny = -1;

// Thrown to hand one of onnxruntime's own errors back to it.
struct OrtError {
  abi::Status* status;
};

inline void check(abi::Status* status) {
  if (status) throw OrtError{status};
}

// Identifies an input or output by its name in the op table.
// `offset` picks one of the tensors that a variadic parameter stands for.
struct Port {
  Port(const char* name, size_t offset = 0) : name(name), offset(offset) {}
  size_t position_in(const Signature& signature) const {
    return signature.position_of(name) + offset;
  }
  const char* name;
  size_t offset;
};

// What is known of a node before it runs.
class NodeInfo {
 public:
  NodeInfo(const abi::Api* api, const abi::KernelInfo* info, const Signature& inputs,
           Precision precision)
      : api_(api), info_(info), inputs_(inputs), precision_(precision) {}

  Precision precision() const { return precision_; }
  size_t input_count() const;
  size_t output_count() const;
  // Returns the names that the inputs have in the graph.
  std::vector<std::string> input_names() const;
  std::string text_attribute(const char* name) const;
  // Returns an input's value, if it is a float32 matrix that is stored in the model.
  std::optional<Matrix<const float>> constant_matrix(Port input) const;

 private:
  const abi::Api* api_;
  const abi::KernelInfo* info_;
  const Signature& inputs_;
  Precision precision_;
};

// One run of one node: its checked inputs, its outputs, and onnxruntime's thread pool.
class Call {
 public:
  Call(const abi::Api* api, abi::Context* context, const Signature& inputs,
       const Signature& outputs)
      : api_(api), context_(context), inputs_(inputs), outputs_(outputs) {}

  // Each of these returns an input, and throws if its type or shape is not the expected one.
  Matrix<const float> matrix(Port input, int64_t rows = kAny, int64_t width = kAny) const;
  Matrix<const int64_t> integer_matrix(Port input) const;
  Indices indices(Port input, int64_t size = kAny) const;
  Edges edges(Port input, int64_t size = kAny) const;
  int64_t count(Port input) const;
  float scalar(Port input) const;

  // Each of these allocates an output.
  Matrix<float> output(Port output, int64_t rows, int64_t width) const;
  int64_t* output_indices(Port output, std::initializer_list<int64_t> shape) const;

  // Runs task(0) to task(tasks - 1). Callers divide their work by its size and never by the number
  // of threads, so the bits of a result do not depend on that number.
  template <typename Task>
  void parallel(int64_t tasks, Task task) const {
    if (tasks == 1) task(0);
    if (tasks <= 1) return;
    std::atomic<bool> out_of_memory{false};
    auto guarded = [&](size_t number) {
      try {
        task(number);
      } catch (const std::bad_alloc&) {  // The only exception that a task may throw.
        out_of_memory = true;
      }
    };
    auto run = [](void* closure, size_t number) {
      (*static_cast<decltype(&guarded)>(closure))(number);
    };
    check(abi::KernelContext_ParallelFor(api_, context_, run, tasks, 0, &guarded));
    if (out_of_memory) throw std::bad_alloc();
  }

  const abi::Api* api() const { return api_; }
  abi::Context* context() const { return context_; }

 protected:
  // The two halves of `count`, for an input that may not be in the host's memory.
  const int64_t* integer(Port input) const;
  static int64_t checked_count(Port input, int64_t count);

  const void* checked_input(Port input, int type, std::initializer_list<int64_t> expected,
                            int64_t* shape) const;
  void* allocate(Port output, std::initializer_list<int64_t> shape, size_t item_bytes) const;

  const abi::Api* api_;
  abi::Context* context_;
  const Signature &inputs_, &outputs_;
  bool outputs_are_on_host_ = true;
};

// The code behind one node. Several threads may run it at once.
struct Kernel {
  virtual ~Kernel() = default;
  virtual void run(const Call& call) const = 0;
};

// A row of the op table. `inputs` and `outputs` are in the form that Signature parses.
struct Op {
  const char* name;
  const char* inputs;
  const char* outputs;
  std::unique_ptr<Kernel> (*create)(const NodeInfo&);
};

// An Op's `create`, for a kernel that prepares something from its node.
template <typename Prepared>
std::unique_ptr<Kernel> prepared(const NodeInfo& node) {
  return std::make_unique<Prepared>(node);
}

// An Op's `create`, for a kernel that is a plain function.
template <void (*function)(const Call&)>
std::unique_ptr<Kernel> stateless(const NodeInfo&) {
  struct Stateless : Kernel {
    void run(const Call& call) const override { function(call); }
  };
  return std::make_unique<Stateless>();
}

}  // namespace gnnserve
