// Linear, LinearRelu: x [rows, k], weight [k, d], bias [1, d] -> activation(x · weight + bias).
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>

#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/packed_product.h"
#include "../simd/target.h"

GNNSERVE_BEGIN_TARGET

// Returns a node's weight and bias, packed, if both are stored in the model and fit each other.
inline std::unique_ptr<PackedWeights> pack_constants(const NodeInfo& node, Port weight_input,
                                                     Port bias_input) {
  const auto weight = node.constant_matrix(weight_input);
  const auto bias = node.constant_matrix(bias_input);
  if (!weight || !bias || bias->rows != 1 || bias->width != weight->width) return nullptr;
  return std::make_unique<PackedWeights>(*weight, bias->data, node.precision());
}

template <bool kRelu>
class Linear : public Kernel {
 public:
  explicit Linear(const NodeInfo& node) : packed_(pack_constants(node, "weight", "bias")) {}

  void run(const Call& call) const override {
    const auto x = call.matrix("x");
    const auto weight = call.matrix("weight", x.width);
    const auto bias = call.matrix("bias", 1, weight.width);
    const auto out = call.output("out", x.rows, weight.width);
    if (packed_) return multiply(call, x, *packed_, out);
    multiply(call, x, PackedWeights(weight, bias.data), out);
  }

 private:
  static void multiply(const Call& call, Matrix<const float> x, const PackedWeights& weights,
                       Matrix<float> out) {
    constexpr int64_t kTaskRows = 96;
    constexpr int64_t kTaskWeights =
        1 << 16;  // Columns are divided too, so few rows still use every thread.
    const int64_t task_panels =
        divide_up(kTaskWeights, (x.width + 1) * PackedWeights::kPanelColumns);
    const int64_t column_tasks = divide_up(weights.panels(), task_panels);
    call.parallel(divide_up(x.rows, kTaskRows) * column_tasks, [&](int64_t task) {
      const Span rows = Span{0, x.rows}.part(task / column_tasks * kTaskRows, kTaskRows);
      const Span panels =
          Span{0, weights.panels()}.part(task % column_tasks * task_panels, task_panels);
      weights.multiply({x[rows.first], x.width}, kRelu ? 0 : -INFINITY, panels,
                       {out[rows.first], rows.size(), out.width});
    });
  }

  std::unique_ptr<PackedWeights> packed_;
};

GNNSERVE_END_TARGET
