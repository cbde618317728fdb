#include "program.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <stdexcept>
#include <string_view>

namespace gnnserve {
namespace {

constexpr int64_t kMaxWidth = 1 << 16;
constexpr size_t kMaxSteps = 1 << 16;
constexpr int kAllTheRest = -1;

// How many arguments of each kind an opcode takes. They are written in this order.
struct Syntax {
  std::string_view name;
  Opcode opcode;
  int values, inputs = 0, numbers = 0;
};

constexpr Syntax kSyntax[] = {
    {"input", Opcode::kInput, 0, 1},
    {"gather", Opcode::kGather, 0, 2},
    {"row", Opcode::kRow, 0, 1},
    {"neg", Opcode::kNeg, 1},
    {"abs", Opcode::kAbs, 1},
    {"relu", Opcode::kRelu, 1},
    {"elu", Opcode::kElu, 1},
    {"sigmoid", Opcode::kSigmoid, 1},
    {"silu", Opcode::kSilu, 1},
    {"gelu", Opcode::kGelu, 1},
    {"softplus", Opcode::kSoftplus, 1},
    {"tanh", Opcode::kTanh, 1},
    {"erf", Opcode::kErf, 1},
    {"exp", Opcode::kExp, 1},
    {"log", Opcode::kLog, 1},
    {"sin", Opcode::kSin, 1},
    {"cos", Opcode::kCos, 1},
    {"sqrt", Opcode::kSqrt, 1},
    {"add", Opcode::kAdd, 2},
    {"sub", Opcode::kSub, 2},
    {"mul", Opcode::kMul, 2},
    {"div", Opcode::kDiv, 2},
    {"max", Opcode::kMax, 2},
    {"min", Opcode::kMin, 2},
    {"less", Opcode::kLess, 2},
    {"less_or_equal", Opcode::kLessOrEqual, 2},
    {"where", Opcode::kWhere, 3},
    {"linear", Opcode::kLinear, 1, 2},
    {"linear_relu", Opcode::kLinearRelu, 1, 2},
    {"layer_norm", Opcode::kLayerNorm, 1, 3, 1},
    {"sum", Opcode::kSum, 1},
    {"slice", Opcode::kSlice, 1, 0, 1},
    {"concat", Opcode::kConcat, kAllTheRest},
    {"columns", Opcode::kColumns, 1, 0, kAllTheRest},
    {"store", Opcode::kStore, 1},
    {"segment_sum", Opcode::kSegmentSum, 1, 2},
    {"segment_mean", Opcode::kSegmentMean, 1, 2},
    {"segment_max", Opcode::kSegmentMax, 1, 2},
    {"segment_min", Opcode::kSegmentMin, 1, 2},
};

// Removes the text up to the next `separator` from `rest`, and returns it.
std::string_view take(std::string_view& rest, char separator) {
  const std::string_view taken = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(rest.size(), taken.size() + 1));
  return taken;
}

Step parse_step(std::string_view line, int64_t step) {
  const std::string_view name = take(line, ' ');
  const Syntax* syntax = std::find_if(std::begin(kSyntax), std::end(kSyntax),
                                      [=](const Syntax& known) { return known.name == name; });
  if (syntax == std::end(kSyntax))
    reject_step(step, "has an unknown opcode; a newer gnnserve may know it");

  auto integers = [&](int count) {
    std::vector<int64_t> found;
    while (count == kAllTheRest ? !line.empty() : int(found.size()) < count) {
      const std::string_view word = take(line, ' ');
      int64_t value = -1;
      const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
      if (error != std::errc() || end != word.data() + word.size() || value < 0) {
        reject_step(step, "has an argument that is missing, or not an integer of at least 0");
      }
      found.push_back(value);
    }
    return found;
  };
  Step parsed{syntax->opcode, integers(1)[0], integers(syntax->values), integers(syntax->inputs),
              integers(syntax->numbers)};
  if (!line.empty()) reject_step(step, "has too many arguments");
  return parsed;
}

bool all_below(const std::vector<int64_t>& numbers, int64_t limit) {
  return std::all_of(numbers.begin(), numbers.end(),
                     [=](int64_t number) { return number < limit; });
}

// Returns whether a step's width suits the widths of the values that it reads.
bool widths_fit(const Step& step, const std::vector<Step>& steps) {
  int64_t total = 0;
  bool all_broadcast = true, any_full = false;
  for (int64_t value : step.values) {
    const int64_t width = steps[value].width;
    total += width;
    all_broadcast &= width == step.width || width == 1;
    any_full |= width == step.width;
  }
  switch (step.opcode) {
    case Opcode::kInput:
    case Opcode::kGather:
    case Opcode::kRow:
    case Opcode::kLinear:
    case Opcode::kLinearRelu:
      return true;  // These are checked against the shapes of their inputs.
    case Opcode::kLayerNorm:
      return total == step.width && step.numbers[0] > 0 && total % step.numbers[0] == 0;
    case Opcode::kSum:
      return total % step.width == 0;
    case Opcode::kSlice:
      return step.numbers[0] <= total - step.width;
    case Opcode::kConcat:
      return total == step.width;
    case Opcode::kColumns:
      return int64_t(step.numbers.size()) == step.width && all_below(step.numbers, total);
    default:
      return all_broadcast && any_full;
  }
}

// Marks the products that need not be written out, as only the sum that follows reads them.
void mark_summed_products(std::vector<Step>& steps) {
  std::vector<int64_t> reads(steps.size());
  for (const Step& step : steps) {
    for (int64_t value : step.values) ++reads[value];
  }
  for (size_t number = 0; number + 1 < steps.size(); ++number) {
    const Step& next = steps[number + 1];
    const bool is_summed =
        (next.opcode == Opcode::kSegmentSum || next.opcode == Opcode::kSegmentMean) &&
        next.values[0] == int64_t(number);
    steps[number].is_summed_at_once =
        steps[number].opcode == Opcode::kMul && is_summed && reads[number] == 1;
  }
}

// Gives each step a buffer. One is reused once nothing will read the value that it holds.
std::vector<int64_t> assign_buffers(std::vector<Step>& steps) {
  const int64_t count = steps.size();
  std::vector<int64_t> last_read(count);
  for (int64_t number = count - 1; number >= 0; --number) {
    last_read[number] = std::max(last_read[number], number);
    // A slice is a view, so its source must live as long as it does.
    const int64_t until = steps[number].opcode == Opcode::kSlice ? last_read[number] : number;
    for (int64_t value : steps[number].values) last_read[value] = std::max(last_read[value], until);
  }
  std::vector<int64_t> widths;
  std::map<int64_t, std::vector<int64_t>> free_by_width;
  std::vector<std::vector<int64_t>> freed_after(count);
  for (int64_t number = 0; number < count; ++number) {
    Step& step = steps[number];
    if (!step.is_output() && step.opcode != Opcode::kRow) {
      std::vector<int64_t>& free = free_by_width[step.width];
      if (free.empty()) {
        free.push_back(widths.size());
        widths.push_back(step.width);
      }
      step.buffer = free.back();
      free.pop_back();
      freed_after[last_read[number]].push_back(step.buffer);
    }
    for (int64_t buffer : freed_after[number]) free_by_width[widths[buffer]].push_back(buffer);
  }
  return widths;
}

}  // namespace

void reject_step(int64_t step, const std::string& reason) {
  throw std::runtime_error("invalid program: step " + std::to_string(step) + " " + reason);
}

Program::Program(const std::string& text, int64_t input_count, int64_t output_count) {
  int64_t outputs = 0;
  bool has_rows = false;
  for (std::string_view rest = text; !rest.empty();) {
    const int64_t number = steps.size();
    if (steps.size() == kMaxSteps) reject_step(number, "is past the limit of steps");
    Step step = parse_step(take(rest, '\n'), number);
    if (step.width < 1 || step.width > kMaxWidth) reject_step(number, "has a width out of range");
    if (!all_below(step.inputs, input_count))
      reject_step(number, "reads an input that the node lacks");
    for (int64_t value : step.values) {
      if (value >= number || steps[value].is_output())
        reject_step(number, "reads a value that no earlier step gives");
    }
    if (!widths_fit(step, steps))
      reject_step(number, "has a width that does not fit its arguments");

    has_rows |= step.opcode == Opcode::kInput || step.opcode == Opcode::kGather;
    if (step.is_output()) step.output = outputs++;
    if (step.opcode == Opcode::kStore) steps[step.values[0]].output = step.output;
    if (step.is_reduction() && first_reduction < 0) first_reduction = number;
    steps.push_back(step);
    if (step.is_reduction() && step.inputs != steps[first_reduction].inputs) {
      reject_step(number, "reduces by another index or count than an earlier step");
    }
  }
  if (!has_rows) throw std::runtime_error("invalid program: no step reads rows");
  if (outputs != output_count)
    throw std::runtime_error("invalid program: it does not write each of the node's outputs");
  mark_summed_products(steps);
  buffer_widths = assign_buffers(steps);
}

}  // namespace gnnserve
