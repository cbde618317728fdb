#include "call.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace gnnserve {
namespace {

template <typename Shape>
std::string describe(const Shape& shape) {
  std::string text;
  for (int64_t size : shape) {
    text += (text.empty() ? "" : ", ") + (size == kAny ? "any" : std::to_string(size));
  }
  return "[" + text + "]";
}

// Outputs are often read or written in random order. With small pages, each row would miss the TLB.
void ask_for_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  const uintptr_t first = (uintptr_t(data) + kHugePage - 1) & -kHugePage;
  const uintptr_t last = (uintptr_t(data) + bytes) & -kHugePage;
  if (last > first + kHugePage)
    madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
}

struct Tensor {
  int type = abi::kAnyType;
  std::vector<int64_t> shape;
  void* data = nullptr;
};

Tensor read_tensor(const abi::Api* api, const abi::Value* value) {
  if (!value) throw std::runtime_error("the node leaves out an input");
  Tensor tensor;
  abi::Shape* info = nullptr;
  size_t rank = 0;
  check(abi::GetTensorTypeAndShape(api, value, &info));
  check(abi::GetTensorElementType(api, info, &tensor.type));
  check(abi::GetDimensionsCount(api, info, &rank));
  tensor.shape.resize(rank);
  check(abi::GetDimensions(api, info, tensor.shape.data(), rank));
  abi::ReleaseTensorTypeAndShapeInfo(api, info);
  check(abi::GetTensorMutableData(api, value, &tensor.data));
  return tensor;
}

}  // namespace

void Indices::check(int64_t limit, int64_t lowest) const {
  // Without a branch, this loop runs at memory speed. A bad entry makes one term negative.
  uint64_t bad = 0;
  for (int64_t at = 0; at < size; ++at) {
    bad |= (uint64_t(data[at]) - lowest) | (uint64_t(limit) - 1 - data[at]);
  }
  if (int64_t(bad) >= 0) return;
  auto* found =
      std::find_if(data, data + size, [&](int64_t i) { return i < lowest || i >= limit; });
  throw std::invalid_argument("index out of range: " + std::string(name) + "[" +
                              std::to_string(found - data) + "] is " + std::to_string(*found) +
                              ", but must be at least " + std::to_string(lowest) + " and below " +
                              std::to_string(limit));
}

size_t NodeInfo::input_count() const {
  size_t count = 0;
  check(abi::KernelInfo_GetInputCount(api_, info_, &count));
  return count;
}

size_t NodeInfo::output_count() const {
  size_t count = 0;
  check(abi::KernelInfo_GetOutputCount(api_, info_, &count));
  return count;
}

std::vector<std::string> NodeInfo::input_names() const {
  std::vector<std::string> names;
  for (size_t position = 0; position < input_count(); ++position) {
    size_t size = 0;  // It counts the final null.
    check(abi::KernelInfo_GetInputName(api_, info_, position, nullptr, &size));
    std::vector<char> text(size);
    check(abi::KernelInfo_GetInputName(api_, info_, position, text.data(), &size));
    names.emplace_back(text.data());
  }
  return names;
}

std::string NodeInfo::text_attribute(const char* name) const {
  size_t size = 0;  // It counts the final null.
  check(abi::KernelInfoGetAttribute_string(api_, info_, name, nullptr, &size));
  std::vector<char> text(size);
  check(abi::KernelInfoGetAttribute_string(api_, info_, name, text.data(), &size));
  return text.data();
}

std::optional<Matrix<const float>> NodeInfo::constant_matrix(Port input) const {
  int is_constant = 0;
  const abi::Value* value = nullptr;
  check(abi::KernelInfoGetConstantInput_tensor(api_, info_, input.position_in(inputs_),
                                               &is_constant, &value));
  if (!is_constant) return std::nullopt;
  const Tensor tensor = read_tensor(api_, value);
  if (tensor.type != abi::kFloat || tensor.shape.size() != 2) return std::nullopt;
  if (tensor.shape[0] > kMaxRows || tensor.shape[1] > kMaxRows) return std::nullopt;
  return Matrix<const float>{static_cast<const float*>(tensor.data), tensor.shape[0],
                             tensor.shape[1]};
}

const void* Call::checked_input(Port input, int type, std::initializer_list<int64_t> expected,
                                int64_t* shape) const {
  const abi::Value* value = nullptr;
  check(abi::KernelContext_GetInput(api_, context_, input.position_in(inputs_), &value));
  const Tensor tensor = read_tensor(api_, value);

  auto label = [&] {
    const bool variadic = inputs_[inputs_.position_of(input.name)].variadic;
    return input.name + (variadic ? "[" + std::to_string(input.offset) + "]" : "");
  };
  if (tensor.type != type) {
    throw std::runtime_error(label() + " must be " + (type == abi::kFloat ? "float32" : "int64"));
  }
  auto fits = [](int64_t wanted, int64_t actual) {
    return (wanted == kAny || wanted == actual) && actual <= kMaxRows;
  };
  if (!std::equal(expected.begin(), expected.end(), tensor.shape.begin(), tensor.shape.end(),
                  fits)) {
    throw std::invalid_argument(label() + " must have the shape " + describe(expected) +
                                " with sides under 2^31, but has " + describe(tensor.shape));
  }
  std::copy(tensor.shape.begin(), tensor.shape.end(), shape);
  return tensor.data;
}

Matrix<const float> Call::matrix(Port input, int64_t rows, int64_t width) const {
  int64_t shape[2];
  auto* data = static_cast<const float*>(checked_input(input, abi::kFloat, {rows, width}, shape));
  return {data, shape[0], shape[1]};
}

Matrix<const int64_t> Call::integer_matrix(Port input) const {
  int64_t shape[2];
  auto* data = static_cast<const int64_t*>(checked_input(input, abi::kInt64, {kAny, kAny}, shape));
  return {data, shape[0], shape[1]};
}

Indices Call::indices(Port input, int64_t size) const {
  auto* data = static_cast<const int64_t*>(checked_input(input, abi::kInt64, {size}, &size));
  return {input.name, data, size};
}

Edges Call::edges(Port input, int64_t size) const {
  int64_t shape[2];
  auto* data = static_cast<const int64_t*>(checked_input(input, abi::kInt64, {2, size}, shape));
  return {{"edge_index[0]", data, shape[1]}, {"edge_index[1]", data + shape[1], shape[1]}};
}

int64_t Call::count(Port input) const { return checked_count(input, *integer(input)); }

const int64_t* Call::integer(Port input) const {
  int64_t no_shape;
  return static_cast<const int64_t*>(checked_input(input, abi::kInt64, {}, &no_shape));
}

int64_t Call::checked_count(Port input, int64_t count) {
  if (count < 0 || count > kMaxRows) {
    throw std::invalid_argument(std::string(input.name) + " is " + std::to_string(count) +
                                ", but must be at least 0 and under 2^31");
  }
  return count;
}

float Call::scalar(Port input) const {
  int64_t no_shape;
  return *static_cast<const float*>(checked_input(input, abi::kFloat, {}, &no_shape));
}

void* Call::allocate(Port output, std::initializer_list<int64_t> shape, size_t item_bytes) const {
  abi::Value* value = nullptr;
  void* data = nullptr;
  check(abi::KernelContext_GetOutput(api_, context_, output.position_in(outputs_), shape.begin(),
                                     shape.size(), &value));
  if (!value) throw std::runtime_error("the node leaves out an output");
  check(abi::GetTensorMutableData(api_, value, &data));
  if (!outputs_are_on_host_) return data;
  ask_for_huge_pages(data,
                     std::accumulate(shape.begin(), shape.end(), item_bytes, std::multiplies()));
  return data;
}

Matrix<float> Call::output(Port output, int64_t rows, int64_t width) const {
  return {static_cast<float*>(allocate(output, {rows, width}, sizeof(float))), rows, width};
}

int64_t* Call::output_indices(Port output, std::initializer_list<int64_t> shape) const {
  return static_cast<int64_t*>(allocate(output, shape, sizeof(int64_t)));
}

}  // namespace gnnserve
