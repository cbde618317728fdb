// The program of a FusedRows node, parsed and checked.
//
// A program is text with one step on each line: an opcode, the width of its result, and integer
// arguments. Step n gives value n, a matrix [rows, width], and every value has the same rows.
// docs/ops.md lists the steps. A model file may come from anyone, so every number is checked.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gnnserve {

// clang-format off
enum class Opcode {
  // These read the node's inputs.
  kInput, kGather, kRow,
  // Element-wise, of one value.
  kNeg, kAbs, kRelu, kElu, kSigmoid, kSilu, kGelu, kSoftplus, kTanh, kErf, kExp, kLog, kSin, kCos, kSqrt,
  // Element-wise, of several. A value of width 1 is broadcast.
  kAdd, kSub, kMul, kDiv, kMax, kMin, kLess, kLessOrEqual, kWhere,
  // These work on groups of adjacent columns.
  kLinear, kLinearRelu, kLayerNorm, kSum,
  // These move columns.
  kSlice, kConcat, kColumns,
  // Each of these writes the node's next output.
  kStore, kSegmentSum, kSegmentMean, kSegmentMax, kSegmentMin,
};
// clang-format on

struct Step {
  Opcode opcode;
  int64_t width;
  std::vector<int64_t> values;   // Earlier steps that it reads.
  std::vector<int64_t> inputs;   // Inputs of the node that it reads.
  std::vector<int64_t> numbers;  // Its other arguments.

  int64_t buffer = -1;  // The tile buffer that it may write its value to.
  int64_t output = -1;  // The output that it writes, or that its value is later stored in.

  // A product that only the sum in the next step reads. That step multiplies as it adds.
  bool is_summed_at_once = false;

  bool is_output() const { return opcode >= Opcode::kStore; }
  bool is_reduction() const { return opcode >= Opcode::kSegmentSum; }
};

struct Program {
  // Throws unless `text` is a valid program for a node with this many inputs and outputs.
  Program(const std::string& text, int64_t input_count, int64_t output_count);

  std::vector<Step> steps;
  std::vector<int64_t> buffer_widths;
  int64_t first_reduction = -1;  // A step's number. All reductions share its index and count.
};

// Throws the error for a program that cannot be run.
[[noreturn]] void reject_step(int64_t step, const std::string& reason);

}  // namespace gnnserve
