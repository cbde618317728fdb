#include "fused_rows.h"

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

namespace gnnserve::cuda {
namespace {

const std::map<Opcode, Operation> kElementWise = {
    {Opcode::kNeg, Operation::kNeg},
    {Opcode::kAbs, Operation::kAbs},
    {Opcode::kRelu, Operation::kRelu},
    {Opcode::kElu, Operation::kElu},
    {Opcode::kSigmoid, Operation::kSigmoid},
    {Opcode::kSilu, Operation::kSilu},
    {Opcode::kGelu, Operation::kGelu},
    {Opcode::kSoftplus, Operation::kSoftplus},
    {Opcode::kTanh, Operation::kTanh},
    {Opcode::kErf, Operation::kErf},
    {Opcode::kExp, Operation::kExp},
    {Opcode::kLog, Operation::kLog},
    {Opcode::kSin, Operation::kSin},
    {Opcode::kCos, Operation::kCos},
    {Opcode::kSqrt, Operation::kSqrt},
    {Opcode::kAdd, Operation::kAdd},
    {Opcode::kSub, Operation::kSub},
    {Opcode::kMul, Operation::kMul},
    {Opcode::kDiv, Operation::kDiv},
    {Opcode::kMax, Operation::kMax},
    {Opcode::kMin, Operation::kMin},
    {Opcode::kLess, Operation::kLess},
    {Opcode::kLessOrEqual, Operation::kLessOrEqual},
    {Opcode::kWhere, Operation::kWhere},
};

const std::map<Opcode, Combination> kReductions = {
    {Opcode::kSegmentSum, Combination::kSum},
    {Opcode::kSegmentMean, Combination::kMean},
    {Opcode::kSegmentMax, Combination::kMax},
    {Opcode::kSegmentMin, Combination::kMin},
};

// One step's value, as an expression that has not been evaluated yet.
struct Value {
  int64_t width = 0;
  std::vector<Instruction> instructions;
  int depth = 0;                       // Of the stack that evaluates it.
  std::vector<Buffer<float>> buffers;  // The scratch memory that it reads.

  static Value load(const float* data, int64_t width, int64_t row_stride,
                    const int32_t* index = nullptr) {
    // A column stride of 0 lets a value of width 1 be broadcast, and changes nothing else.
    return {width, {{Operation::kLoad, width > 1, int32_t(row_stride), data, index}}, 1, {}};
  }

  static Value stored_in(const Buffer<float>& buffer, int64_t width) {
    Value value = load(buffer.get(), width, width);
    value.buffers = {buffer};
    return value;
  }

  // Returns `operation` of the operands, which may be too large to evaluate.
  static Value apply(Operation operation, const std::vector<Value>& operands) {
    Value result;
    int waiting = 0;
    for (const Value& operand : operands) {
      result.width = std::max(result.width, operand.width);
      result.depth = std::max(result.depth, waiting++ + operand.depth);
      for (const Instruction& each : operand.instructions) result.instructions.push_back(each);
      for (const Buffer<float>& each : operand.buffers) result.buffers.push_back(each);
    }
    result.instructions.push_back({operation});
    return result;
  }

  Value slice(int64_t first, int64_t new_width) const {
    Value part = *this;
    part.width = new_width;
    for (Instruction& each : part.instructions) {
      if (each.data) each.data += first * each.column_stride;
      if (new_width == 1) each.column_stride = 0;
    }
    return part;
  }

  bool is_load() const { return instructions.size() == 1; }
  bool is_matrix() const {
    return is_load() && !instructions[0].index && instructions[0].row_stride == width;
  }
  const float* data() const { return instructions[0].data; }

  bool fits() const {
    return instructions.size() <= Expression::kMaxSize && depth <= Expression::kMaxDepth;
  }

  Expression expression() const {
    Expression result{int(instructions.size())};
    std::copy(instructions.begin(), instructions.end(), result.instructions);
    return result;
  }
};

class Launcher {
 public:
  Launcher(Node& node, const Program& program)
      : node_(node), steps_(program.steps), values_(steps_.size()), reads_left_(steps_.size()) {
    for (const Step& step : steps_) {
      for (int64_t value : step.values) ++reads_left_[value];
      if (step.opcode == Opcode::kInput)
        rows_ = node.matrix(input(step, 0), rows_, step.width).rows;
      if (step.opcode == Opcode::kGather) rows_ = node.indices(input(step, 1), rows_).size;
    }
  }

  void run() {
    for (number_ = 0; number_ < steps_.size(); ++number_) {
      const Step& step = steps_[number_];
      if (step.is_output()) {
        write_output(step);
      } else {
        values_[number_] = settled(step, value_of(step));
      }
      for (int64_t value : step.values) {
        if (--reads_left_[value] == 0) values_[value] = {};
      }
      destination_.reset();
    }
  }

 private:
  static Port input(const Step& step, int number) { return Port("inputs", step.inputs[number]); }
  const Value& operand(const Step& step) const { return values_[step.values[0]]; }

  // Returns the memory for this step's value: the output that it is stored in, if there is one.
  const Buffer<float>& destination(const Step& step) {
    if (destination_) return *destination_;
    if (step.output < 0) return destination_.emplace(scratch(step.width));
    float* output = node_.output(Port("outputs", step.output), rows_, step.width).data;
    return destination_.emplace(output, [](float*) {});
  }

  Buffer<float> scratch(int64_t width) const { return node_.stream.allocate<float>(rows_ * width); }

  void evaluate(const Value& value, int64_t rows, float* out, int64_t stride) const {
    node_.stream.launch(rows * value.width, Evaluate{value.expression(), value.width, out, stride});
  }

  Value written_to(const Buffer<float>& buffer, const Value& value) const {
    const bool is_there = value.is_matrix() && value.data() == buffer.get();
    if (!is_there) evaluate(value, rows_, buffer.get(), value.width);
    return Value::stored_in(buffer, value.width);
  }

  Value as_matrix(const Value& value) const {
    return value.is_matrix() ? value : written_to(scratch(value.width), value);
  }

  // Writes a value out if it is an output, or if several steps would each have to compute it.
  Value settled(const Step& step, const Value& value) {
    const bool is_shared = reads_left_[number_] > 1 && !value.is_load();
    return step.output >= 0 || is_shared ? written_to(destination(step), value) : value;
  }

  Value value_of(const Step& step) {
    switch (step.opcode) {
      case Opcode::kInput:
        return Value::load(node_.matrix(input(step, 0)).data, step.width, step.width);
      case Opcode::kRow:
        return row(input(step, 0), step.width);
      case Opcode::kGather:
        return gather(step);
      case Opcode::kSlice:
        return operand(step).slice(step.numbers[0], step.width);
      case Opcode::kLinear:
      case Opcode::kLinearRelu:
        return linear(step);
      case Opcode::kLayerNorm:
        layer_norm(step);
        break;
      case Opcode::kSum:
        sum_columns(step);
        break;
      case Opcode::kConcat:
        concat(step);
        break;
      case Opcode::kColumns:
        pick_columns(step);
        break;
      default:
        return element_wise(step);
    }
    return Value::stored_in(destination(step), step.width);
  }

  Value row(Port port, int64_t width) const {
    return Value::load(node_.matrix(port, 1, width).data, width, 0);
  }

  Value gather(const Step& step) const {
    const auto table = node_.matrix(input(step, 0), kAny, step.width);
    const Index& index = node_.gather_index(input(step, 1), rows_, table.rows);
    return Value::load(table.data, step.width, step.width, index.entries());
  }

  Value element_wise(const Step& step) const {
    const auto operation = kElementWise.find(step.opcode);
    if (operation == kElementWise.end()) reject_step(number_, "has no CUDA kernel");
    std::vector<Value> operands;
    for (int64_t value : step.values) operands.push_back(values_[value]);
    if (Value whole = Value::apply(operation->second, operands); whole.fits()) return whole;
    for (Value& each : operands) {
      if (!each.is_load()) each = as_matrix(each);
    }
    return Value::apply(operation->second, operands);
  }

  Value linear(const Step& step) {
    const Value x = as_matrix(operand(step));
    const auto weight = node_.matrix(input(step, 0));
    if (!weight.rows || x.width % weight.rows ||
        x.width / weight.rows * weight.width != step.width) {
      reject_step(number_, "has a weight that does not fit its widths");
    }
    const int64_t groups = x.width / weight.rows;
    const Buffer<float>& out = destination(step);
    node_.stream.multiply({x.data(), rows_ * groups, weight.rows}, weight, out.get());
    const Value product = Value::stored_in(out, weight.width);
    Value result = Value::apply(Operation::kAdd, {product, row(input(step, 1), weight.width)});
    if (step.opcode == Opcode::kLinearRelu) result = Value::apply(Operation::kRelu, {result});
    if (groups == 1) return result;
    // Here each group of columns counts as a row, so later steps cannot take the expression over.
    evaluate(result, rows_ * groups, out.get(), weight.width);
    return Value::stored_in(out, step.width);
  }

  void layer_norm(const Step& step) {
    const Value x = as_matrix(operand(step));
    const int64_t size = step.numbers[0];
    node_.stream.launch(rows_ * (step.width / size) * kWarpThreads,
                        LayerNorm{
                            .x = x.data(),
                            .width = size,
                            .scale = node_.matrix(input(step, 0), 1, size).data,
                            .shift = node_.matrix(input(step, 1), 1, size).data,
                            .epsilon = node_.matrix(input(step, 2), 1, 1).data,
                            .out = destination(step).get(),
                        });
  }

  void sum_columns(const Step& step) {
    const Value& x = operand(step);
    node_.stream.launch(
        rows_ * step.width,
        SumColumns{x.expression(), step.width, x.width / step.width, destination(step).get()});
  }

  void concat(const Step& step) {
    float* out = destination(step).get();
    if (!rows_) return;
    for (int64_t value : step.values) {
      evaluate(values_[value], rows_, out, step.width);
      out += values_[value].width;
    }
  }

  void pick_columns(const Step& step) {
    float* out = destination(step).get();
    for (int64_t first = 0; rows_ && first < step.width; first += PickColumns::kMaxWidth) {
      const int64_t width = std::min<int64_t>(PickColumns::kMaxWidth, step.width - first);
      PickColumns pick{{operand(step).expression(), width, out + first, step.width}};
      std::copy_n(step.numbers.begin() + first, width, pick.columns);
      node_.stream.launch(rows_ * width, pick);
    }
  }

  void write_output(const Step& step) {
    const Value& value = operand(step);
    if (!step.is_reduction()) {
      // A value is made in its output, unless it is stored more than once.
      if (steps_[step.values[0]].output != step.output) written_to(destination(step), value);
      return;
    }
    const int64_t count = node_.count_on_device(input(step, 1));
    Index& index = node_.index(input(step, 0), rows_, count);
    float* out = node_.output(Port("outputs", step.output), count, step.width).data;
    const Combine combine{kReductions.at(step.opcode), nullptr, step.width, out};
    node_.reduce(index, step.width, CombineExpression{combine, value.expression()});
  }

  Node& node_;
  const std::vector<Step>& steps_;
  std::vector<Value> values_;
  std::vector<int64_t> reads_left_;
  int64_t rows_ = kAny;
  size_t number_ = 0;                         // Of the present step.
  std::optional<Buffer<float>> destination_;  // Of the present step, once it has asked for one.
};

}  // namespace

void fused_rows(Node& node, const Program& program) { Launcher(node, program).run(); }

}  // namespace gnnserve::cuda
