// FusedRows: any inputs -> the outputs of the program in its attribute `program`.
//
// It runs every step on one tile of rows before it moves to the next, so only its outputs leave the
// cache. The folder `fused` has the parser, the steps and the loop over tiles.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <vector>

#include "../fused/program.h"
#include "../fused/schedule.h"
#include "../fused/steps.h"
#include "../fused/tile.h"
#include "../graph/groups.h"
#include "../graph/index_checks.h"
#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/buffer.h"
#include "../simd/packed_product.h"
#include "../simd/target.h"
#include "../simd/vector.h"
#include "linear.h"

GNNSERVE_BEGIN_TARGET

class FusedRows : public Kernel {
 public:
  explicit FusedRows(const NodeInfo& node)
      : program_(node.text_attribute("program"), node.input_count(), node.output_count()),
        prepared_(program_.steps.size()) {
    int64_t weight_count = 0;
    for (size_t number = 0; number < program_.steps.size(); ++number) {
      const Step& step = program_.steps[number];
      work_per_row_ += step.width;
      if (step.opcode == Opcode::kColumns)
        prepared_[number].picker = std::make_unique<ColumnPicker>(step.numbers);
      if (step.opcode == Opcode::kLinear || step.opcode == Opcode::kLinearRelu) {
        prepared_[number].weights = pack(node, number);
        weight_count += prepared_[number].weights->depth() * step.width;
      }
    }
    work_per_row_ += weight_count / 4;
    tile_rows_ = choose_tile_rows(weight_count);
  }

  void run(const Call& call) const override {
    int64_t rows = kAny;
    std::vector<StepTensors> tensors;
    for (const Step& step : program_.steps) tensors.push_back(read_inputs(call, step, rows));
    std::optional<Groups> groups;
    if (program_.first_reduction >= 0) {
      const Step& reduction = program_.steps[program_.first_reduction];
      groups.emplace(index_input(call, reduction.inputs[0], rows),
                     call.count(input(reduction.inputs[1])));
    }
    const Schedule schedule =
        groups ? Schedule(*groups, task_rows(rows)) : Schedule(rows, task_rows(rows));

    std::vector<FloatBuffer> partials(tensors.size());
    for (size_t number = 0; number < tensors.size(); ++number) {
      const Step& step = program_.steps[number];
      if (!step.is_output()) continue;
      const Port port("outputs", step.output);
      tensors[number].output =
          call.output(port, step.is_reduction() ? groups->count() : rows, step.width);
      if (step.is_reduction()) {
        tensors[number].partials = partials[number].reserve(schedule.pieces, step.width);
      } else {
        tensors[step.values[0]].output = tensors[number].output;
      }
    }

    const FusedRun shared{program_, prepared_, tensors, groups ? &*groups : nullptr, tile_rows_};
    call.parallel(schedule.tasks.size(), [&](int64_t number) {
      const Task& task = schedule.tasks[number];
      TileRunner(shared, task).run();
      if (task.piece < 0) finish_segments(shared, task.segments);
    });
    for (const Schedule::LongSegment& long_segment : schedule.long_segments)
      combine_pieces(shared, long_segment);
  }

 private:
  static Port input(int64_t number) { return Port("inputs", number); }

  static Indices index_input(const Call& call, int64_t number, int64_t size) {
    Indices index = call.indices(input(number), size);
    index.name = "index";
    return index;
  }

  std::unique_ptr<PackedWeights> pack(const NodeInfo& node, int64_t number) const {
    const Step& step = program_.steps[number];
    auto weights = pack_constants(node, input(step.inputs[0]), input(step.inputs[1]));
    if (!weights) reject_step(number, "needs a constant weight [k, d] and bias [1, d]");
    const int64_t given = program_.steps[step.values[0]].width;
    if (!weights->depth() || given % weights->depth() ||
        given / weights->depth() * weights->width() != step.width) {
      reject_step(number, "has a weight that does not fit its widths");
    }
    return weights;
  }

  // A tile's buffers should fit in the first-level cache. But weights are read again for each tile,
  // so with many of them a larger tile, in the second-level cache, is quicker.
  int64_t choose_tile_rows(int64_t weight_count) const {
    constexpr int64_t kWantedFloats = 1 << 13, kMaxFloats = 1 << 20, kCachedWeights = 1 << 16;
    constexpr int64_t kUnit = 24;  // A whole number of the product's blocks.
    const auto& widths = program_.buffer_widths;
    const int64_t row_floats = std::accumulate(widths.begin(), widths.end(), int64_t(0));
    const int64_t min_units = weight_count > kCachedWeights ? 4 : weight_count ? 2 : 1;
    const int64_t units = std::clamp<int64_t>(kWantedFloats / row_floats / kUnit, min_units, 16);
    return std::clamp<int64_t>(kMaxFloats / row_floats, 1, units * kUnit);
  }

  // A task must outweigh the cost of starting it, and there should be enough to share out evenly.
  int64_t task_rows(int64_t rows) const {
    constexpr int64_t kMinWork = 1 << 17, kWantedTasks = 16, kMaxTaskRows = 1 << 13;
    const int64_t wanted =
        std::max(std::min(rows / kWantedTasks, kMaxTaskRows), kMinWork / work_per_row_);
    return (wanted / tile_rows_ + 1) * tile_rows_;
  }

  // Reads and checks a step's inputs. The first to have the node's rows sets `rows`.
  static StepTensors read_inputs(const Call& call, const Step& step, int64_t& rows) {
    StepTensors tensors;
    if (step.opcode == Opcode::kInput) {
      tensors.source = call.matrix(input(step.inputs[0]), rows, step.width);
      rows = tensors.source.rows;
    } else if (step.opcode == Opcode::kRow) {
      tensors.source = call.matrix(input(step.inputs[0]), 1, step.width);
    } else if (step.opcode == Opcode::kGather) {
      tensors.source = call.matrix(input(step.inputs[0]), kAny, step.width);
      const Indices index = index_input(call, step.inputs[1], rows);
      const int64_t limit = tensors.source.rows;
      // As in Gather, a negative index counts from the end.
      if (!within(index, {0, index.size}, limit)) index.check(limit, -limit);
      tensors.index = index.data;
      rows = index.size;
    } else if (step.opcode == Opcode::kLayerNorm) {
      tensors.scale = call.matrix(input(step.inputs[0]), 1, step.numbers[0]).data;
      tensors.shift = call.matrix(input(step.inputs[1]), 1, step.numbers[0]).data;
      tensors.epsilon = call.matrix(input(step.inputs[2]), 1, 1).data;
    }
    return tensors;
  }

  // Gives empty segments their 0, and turns totals into means.
  static void finish_segments(const FusedRun& run, Span segments) {
    for (size_t number = 0; number < run.tensors.size(); ++number) {
      const Step& step = run.program.steps[number];
      if (!step.is_reduction()) continue;
      for (int64_t segment : segments) {
        float* total = run.tensors[number].output[segment];
        const float size = (*run.groups)[segment].size();
        if (size == 0) {
          std::fill_n(total, step.width, 0.f);
        } else if (step.opcode == Opcode::kSegmentMean) {
          for_each_vector(step.width,
                          [=](auto columns) { columns.store(total, columns.load(total) / size); });
        }
      }
    }
  }

  static void combine_pieces(const FusedRun& run, Schedule::LongSegment long_segment) {
    const int64_t segment = long_segment.segment;
    for (size_t number = 0; number < run.tensors.size(); ++number) {
      const Step& step = run.program.steps[number];
      if (!step.is_reduction()) continue;
      const StepTensors& tensors = run.tensors[number];
      const Operand partials{{tensors.partials.data, step.width}, step.width};
      accumulate(step.opcode, tensors.output[segment], false, partials, long_segment.pieces);
    }
    finish_segments(run, {segment, segment + 1});
  }

  Program program_;
  std::vector<PreparedStep> prepared_;
  int64_t work_per_row_ = 0;  // Roughly, in element-wise operations.
  int64_t tile_rows_;
};

GNNSERVE_END_TARGET
