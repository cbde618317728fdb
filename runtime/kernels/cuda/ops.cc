// The table of CUDA ops, and the functions through which Python drives them.

#include "ops.h"

#include <cstdio>
#include <functional>
#include <stdexcept>
#include <vector>

#include "fused_rows.h"
#include "gated_ops.h"
#include "neighbour_ops.h"
#include "norm_ops.h"

#define GNNSERVE_EXPORT extern "C" __attribute__((visibility("default")))

namespace gnnserve::cuda {
namespace {

thread_local size_t integers_read_in_last_run = 0;

class CudaKernel : public Kernel {
 public:
  CudaKernel(const NodeInfo& info, std::function<void(Node&)> launch)
      : value_names_(info.input_names()), launch_(std::move(launch)) {
    driver();  // Without one, the session does not open.
  }

  void run(const Call& call) const override {
    Run alone;
    std::optional<Run>& shared = Run::current();
    Node node(call, value_names_, shared ? *shared : alone);
    launch_(node);
    alone.finish();
  }

 private:
  std::vector<std::string> value_names_;
  std::function<void(Node&)> launch_;
};

template <void (*launch)(Node&)>
std::unique_ptr<Kernel> on_gpu(const NodeInfo& info) {
  return std::make_unique<CudaKernel>(info, launch);
}

std::unique_ptr<Kernel> fused_rows_on_gpu(const NodeInfo& info) {
  const Program program(info.text_attribute("program"), info.input_count(), info.output_count());
  return std::make_unique<CudaKernel>(info, [program](Node& node) { fused_rows(node, program); });
}

const std::map<std::string, decltype(Op::create)>& kernels() {
  static const std::map<std::string, decltype(Op::create)> table = {
      {"SegmentSum", on_gpu<segment_reduce<Combination::kSum>>},
      {"SegmentMean", on_gpu<segment_reduce<Combination::kMean>>},
      {"SegmentMax", on_gpu<segment_reduce<Combination::kMax>>},
      {"SegmentMin", on_gpu<segment_reduce<Combination::kMin>>},
      {"SegmentProduct", on_gpu<segment_reduce<Combination::kProduct>>},
      {"SegmentVariance", on_gpu<segment_variance>},
      {"SegmentSoftmax", on_gpu<segment_softmax>},
      {"NeighbourSum", on_gpu<neighbour_reduce<Combination::kSum>>},
      {"NeighbourMean", on_gpu<neighbour_reduce<Combination::kMean>>},
      {"NeighbourMax", on_gpu<neighbour_reduce<Combination::kMax>>},
      {"NeighbourMin", on_gpu<neighbour_reduce<Combination::kMin>>},
      {"WeightedNeighbourSum", on_gpu<weighted_neighbour_sum>},
      {"ScaledNeighbourSum", on_gpu<scaled_neighbour_sum>},
      {"AttentionSum", on_gpu<attention_sum>},
      {"SourceAttentionSum", on_gpu<computed_attention_sum<Attention::kSource>>},
      {"AdditiveAttentionSum", on_gpu<computed_attention_sum<Attention::kAdditive>>},
      {"DynamicAttentionSum", on_gpu<computed_attention_sum<Attention::kDynamic>>},
      {"SortEdges", on_gpu<sort_edges>},
      {"GatedAggregate", on_gpu<gated_aggregate>},
      {"GatedNodes", on_gpu<gated_layer<false>>},
      {"GatedLayer", on_gpu<gated_layer<true>>},
      {"GraphNorm", on_gpu<graph_norm<Activation::kNone>>},
      {"GraphNormReluAdd", on_gpu<graph_norm<Activation::kRelu>>},
      {"GraphNormEluAdd", on_gpu<graph_norm<Activation::kElu>>},
      {"NodeAGN", on_gpu<agn<Rows::kNodes, Activation::kNone>>},
      {"NodeAGNReluAdd", on_gpu<agn<Rows::kNodes, Activation::kRelu>>},
      {"NodeAGNEluAdd", on_gpu<agn<Rows::kNodes, Activation::kElu>>},
      {"EdgeAGN", on_gpu<agn<Rows::kEdges, Activation::kNone>>},
      {"EdgeAGNReluAdd", on_gpu<agn<Rows::kEdges, Activation::kRelu>>},
      {"EdgeAGNEluAdd", on_gpu<agn<Rows::kEdges, Activation::kElu>>},
      {"FusedRows", fused_rows_on_gpu},
  };
  return table;
}

// Runs `action` for Python. Returns 0, or else writes the error to `message` and returns a code
// that tells whose fault it was.
template <typename Action>
int reporting(char* message, size_t capacity, Action action) {
  try {
    action();
    return 0;
  } catch (const std::exception& error) {
    std::snprintf(message, capacity, "%s", error.what());
    return dynamic_cast<const std::invalid_argument*>(&error) ? abi::kInvalidArgument : abi::kFail;
  }
}

}  // namespace

const Op* ops(const Op* cpu_ops) {
  static const std::vector<Op> rows = [&] {
    std::vector<Op> found;
    for (const Op* op = cpu_ops; op->name; ++op) {
      const auto kernel = kernels().find(op->name);
      if (kernel == kernels().end()) continue;
      found.push_back({op->name, op->inputs, op->outputs, kernel->second});
    }
    found.emplace_back();
    return found;
  }();
  return rows.data();
}

GNNSERVE_EXPORT const char* gnnserve_cuda_op(size_t number) {
  if (number >= kernels().size()) return nullptr;
  return std::next(kernels().begin(), number)->first.c_str();
}

GNNSERVE_EXPORT int gnnserve_cuda_use_driver(const Driver* functions, char* message,
                                             size_t capacity) {
  return reporting(message, capacity, [&] { use_driver(*functions); });
}

GNNSERVE_EXPORT void gnnserve_cuda_start_run() { Run::current().emplace(); }

GNNSERVE_EXPORT int gnnserve_cuda_finish_run(char* message, size_t capacity) {
  const int code = reporting(message, capacity, [] {
    Run& run = Run::current().value();
    integers_read_in_last_run = run.integers_read();
    run.finish();
  });
  Run::current().reset();
  return code;
}

GNNSERVE_EXPORT int gnnserve_cuda_counts_read() { return int(integers_read_in_last_run); }

}  // namespace gnnserve::cuda
