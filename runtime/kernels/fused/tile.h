// Runs a fused program on one task's rows, a tile at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "../graph/groups.h"
#include "../onnxruntime/arrays.h"
#include "../simd/buffer.h"
#include "../simd/maths.h"
#include "../simd/packed_product.h"
#include "../simd/target.h"
#include "../simd/vector.h"
#include "program.h"
#include "schedule.h"
#include "steps.h"

GNNSERVE_BEGIN_TARGET

// What a step prepares once, when the session opens.
struct PreparedStep {
  std::unique_ptr<PackedWeights> weights;
  std::unique_ptr<ColumnPicker> picker;
};

// The tensors that a step reads and writes in one run. Their shapes and indices have been checked.
struct StepTensors {
  Matrix<const float> source{};  // What `input`, `gather` or `row` reads.
  const int64_t* index = nullptr;
  const float *scale = nullptr, *shift = nullptr, *epsilon = nullptr;
  Matrix<float> output{};
  Matrix<float> partials{};  // A reduction's result for each piece of a long segment.
};

// What all the tasks of one run share.
struct FusedRun {
  const Program& program;
  const std::vector<PreparedStep>& prepared;
  const std::vector<StepTensors>& tensors;
  const Groups* groups;  // Null if there are no reductions.
  int64_t tile_rows;
};

class TileRunner {
 public:
  TileRunner(const FusedRun& run, const Task& task)
      : run_(run),
        task_(task),
        capacity_(std::min(run.tile_rows, task.positions.size())),
        buffers_(run.program.buffer_widths.size()),
        row_numbers_(run.program.steps.size()),
        values_(run.program.steps.size()),
        segment_(task.segments.first) {}

  void run() {
    const std::vector<Step>& steps = run_.program.steps;
    for (int64_t offset = 0; offset < task_.positions.size(); offset += capacity_) {
      tile_ = task_.positions.part(offset, capacity_);
      if (run_.groups) {
        while (run_.groups->start(segment_ + 1) <= tile_.first) ++segment_;
        if (!run_.groups->in_order()) order_ = run_.groups->order() + tile_.first;
      }
      for (size_t number = 0; number < steps.size(); ++number) values_[number] = run_step(number);
    }
  }

 private:
  // A view with fewer columns than this is copied, so that later steps can treat it as one long
  // row.
  static constexpr int64_t kMinViewWidth = 16;

  Operand run_step(int64_t number) {
    const Step& step = run_.program.steps[number];
    const StepTensors& tensors = run_.tensors[number];
    switch (step.opcode) {
      case Opcode::kInput:
        if (order_) return view(step, {tensors.source.data, step.width, order_});
        return {{tensors.source[tile_.first], step.width}, step.width};
      case Opcode::kGather:
        return view(step, {tensors.source.data, step.width, gathered_rows(number)});
      case Opcode::kRow:
        return {{tensors.source.data, 0}, step.width};
      case Opcode::kSlice: {
        RowView rows = values_[step.values[0]].rows;
        rows.data += step.numbers[0];
        return view(step, rows);
      }
      case Opcode::kStore:
        store(values_[step.values[0]], tensors.output);
        return {};
      default:
        break;
    }
    if (step.is_reduction()) {
      reduce(step, tensors);
      return {};
    }
    if (step.is_summed_at_once) return {};
    const Matrix<float> out = destination(step, tensors);
    compute(step, run_.prepared[number], tensors, out);
    return {{out.data, out.width}, out.width};
  }

  void compute(const Step& step, const PreparedStep& prepared, const StepTensors& tensors,
               Matrix<float> out) {
    auto operand = [&](int at) { return values_[step.values[at]]; };
    const Operand x = operand(0);
    // clang-format off
    switch (step.opcode) {
      case Opcode::kNeg: return element_wise<negate>(out, x);
      case Opcode::kAbs: return element_wise<abs>(out, x);
      case Opcode::kRelu: return element_wise<relu>(out, x);
      case Opcode::kElu: return element_wise<elu>(out, x);
      case Opcode::kSigmoid: return element_wise<sigmoid>(out, x);
      case Opcode::kSilu: return element_wise<silu>(out, x);
      case Opcode::kGelu: return element_wise<gelu>(out, x);
      case Opcode::kSoftplus: return element_wise<softplus>(out, x);
      case Opcode::kTanh: return element_wise<tanh>(out, x);
      case Opcode::kErf: return element_wise<erf>(out, x);
      case Opcode::kExp: return element_wise<exp>(out, x);
      case Opcode::kLog: return element_wise<log>(out, x);
      case Opcode::kSin: return element_wise<sin>(out, x);
      case Opcode::kCos: return element_wise<cos>(out, x);
      case Opcode::kSqrt: return element_wise<sqrt>(out, x);
      case Opcode::kAdd: return element_wise<add>(out, x, operand(1));
      case Opcode::kSub: return element_wise<subtract>(out, x, operand(1));
      case Opcode::kMul: return element_wise<times>(out, x, operand(1));
      case Opcode::kDiv: return element_wise<divide>(out, x, operand(1));
      case Opcode::kMax: return element_wise<max>(out, x, operand(1));
      case Opcode::kMin: return element_wise<min>(out, x, operand(1));
      case Opcode::kLess: return element_wise<less>(out, x, operand(1));
      case Opcode::kLessOrEqual: return element_wise<less_or_equal>(out, x, operand(1));
      case Opcode::kWhere: return element_wise<where>(out, x, operand(1), operand(2));
      case Opcode::kLinear: return linear(out, x, *prepared.weights, -INFINITY);
      case Opcode::kLinearRelu: return linear(out, x, *prepared.weights, 0);
      case Opcode::kLayerNorm: return normalise(out, x, step.numbers[0], tensors);
      case Opcode::kSum: return sum_groups(out, x);
      case Opcode::kConcat: return concatenate(out, step.values);
      case Opcode::kColumns: return prepared.picker->pick(out, x.rows);
      default: return;  // run_step has dealt with the others.
    }
    // clang-format on
  }

  Matrix<float> buffer_of(const Step& step) {
    return {buffers_[step.buffer].reserve(capacity_ * step.width), tile_.size(), step.width};
  }

  // A value that is stored goes straight to its output, if rows are in order and it cannot spill.
  Matrix<float> destination(const Step& step, const StepTensors& tensors) {
    const bool is_linear = step.opcode == Opcode::kLinear || step.opcode == Opcode::kLinearRelu;
    const bool may_spill = step.width % kLanes != 0 || step.opcode == Opcode::kConcat ||
                           step.opcode == Opcode::kLayerNorm;
    if (step.output < 0 || order_ || (may_spill && !is_linear)) return buffer_of(step);
    return {tensors.output[tile_.first], tile_.size(), step.width};
  }

  Operand view(const Step& step, RowView rows) {
    if (step.width >= kMinViewWidth || step.width == kLanes) return {rows, step.width};
    const Matrix<float> copy = buffer_of(step);
    copy_rows(copy, {rows, step.width});
    return {{copy.data, copy.width}, copy.width};
  }

  int64_t row_at(int64_t offset) const { return order_ ? order_[offset] : tile_.first + offset; }

  // Returns the rows of its table that a gather takes for this tile.
  const int32_t* gathered_rows(int64_t number) {
    const StepTensors& tensors = run_.tensors[number];
    std::vector<int32_t>& rows = row_numbers_[number];
    rows.resize(tile_.size());
    for (int64_t offset = 0; offset < tile_.size(); ++offset) {
      const int64_t row = tensors.index[row_at(offset)];
      rows[offset] = row < 0 ? row + tensors.source.rows : row;
    }
    return rows.data();
  }

  // Returns x with each group of `size` adjacent columns as a row.
  RowView groups_of(Operand x, int64_t size) {
    if (size == x.width) return x.rows;
    if (x.is_contiguous()) return {x.rows.data, size};
    const Matrix<float> copy = spare_.reserve(tile_.size(), x.width);
    copy_rows(copy, x);
    return {copy.data, size};
  }

  void linear(Matrix<float> out, Operand x, const PackedWeights& weights, float floor) {
    const int64_t groups = x.width / weights.depth();
    weights.multiply(groups_of(x, weights.depth()), floor, {0, weights.panels()},
                     {out.data, out.rows * groups, weights.width()});
  }

  void normalise(Matrix<float> out, Operand x, int64_t size, const StepTensors& tensors) {
    layer_norm({out.data, out.rows * (x.width / size), size}, groups_of(x, size), tensors.scale,
               tensors.shift, *tensors.epsilon);
  }

  void concatenate(Matrix<float> out, const std::vector<int64_t>& parts) const {
    float* next = out.data;
    for (int64_t row = 0; row < out.rows; ++row) {
      for (int64_t part : parts) {
        copy_spilling(values_[part].rows[row], values_[part].width, next);
        next += values_[part].width;
      }
    }
  }

  void store(Operand x, Matrix<float> output) const {
    if (!order_ && x.is_contiguous()) {
      float* rows = output[tile_.first];
      if (x.rows.data != rows)
        std::memcpy(rows, x.rows.data, tile_.size() * x.width * sizeof(float));
      return;
    }
    for (int64_t offset = 0; offset < tile_.size(); ++offset) {
      std::memcpy(output[row_at(offset)], x.rows[offset], x.width * sizeof(float));
    }
  }

  // Adds this tile's rows to the totals of the segments that they are in.
  void reduce(const Step& step, const StepTensors& tensors) const {
    const Step& operand = run_.program.steps[step.values[0]];
    const Groups& groups = *run_.groups;
    for (int64_t segment = segment_; groups.start(segment) < tile_.last; ++segment) {
      const int64_t start = std::max(groups.start(segment), task_.positions.first);
      const int64_t first = std::max(start, tile_.first);
      const int64_t last = std::min(groups.start(segment + 1), tile_.last);
      if (first == last) continue;
      float* total = task_.piece < 0 ? tensors.output[segment] : tensors.partials[task_.piece];
      const Span rows{first - tile_.first, last - tile_.first};
      if (operand.is_summed_at_once) {
        Operand a = values_[operand.values[0]], b = values_[operand.values[1]];
        if (a.width < b.width) std::swap(a, b);
        accumulate_products(total, first > start, a, b, rows);
      } else {
        accumulate(step.opcode, total, first > start, values_[step.values[0]], rows);
      }
    }
  }

  const FusedRun& run_;
  const Task& task_;
  const int64_t capacity_;  // The most rows in a tile.
  std::vector<FloatBuffer> buffers_;
  FloatBuffer spare_;
  std::vector<std::vector<int32_t>> row_numbers_;  // For each gather.
  std::vector<Operand> values_;

  Span tile_{0, 0};                 // The current tile's positions.
  const int32_t* order_ = nullptr;  // Its row numbers, or null if they equal its positions.
  int64_t segment_;                 // The segment of its first row.
};

GNNSERVE_END_TARGET
