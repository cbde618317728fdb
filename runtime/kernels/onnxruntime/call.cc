#include "call.h"

#include <functional>
#include <numeric>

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

// These rows will be read or written in no order. With small pages, each would miss the TLB too.
void ask_for_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHuge = 2 << 20;
  const uintptr_t first = (uintptr_t(data) + kHuge - 1) & -kHuge,
                  last = (uintptr_t(data) + bytes) & -kHuge;
  if (last > first + kHuge) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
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

const void* Call::input(const char* name, std::initializer_list<int64_t> expected, int64_t* shape) {
  const abi::Value* value = nullptr;
  abi::Shape* info = nullptr;
  size_t rank = 0;
  check(abi::KernelContext_GetInput(api_, context_, inputs_taken_++, &value));
  check(abi::GetTensorTypeAndShape(api_, value, &info));
  check(abi::GetDimensionsCount(api_, info, &rank));
  std::vector<int64_t> actual(rank);
  check(abi::GetDimensions(api_, info, actual.data(), rank));
  abi::ReleaseTensorTypeAndShapeInfo(api_, info);

  auto fits = [](int64_t want, int64_t got) {
    return (want == kAny || want == got) && got <= kMostRows;
  };
  if (!std::equal(expected.begin(), expected.end(), actual.begin(), actual.end(), fits)) {
    throw std::invalid_argument(std::string(name) + " must have the shape " + describe(expected) +
                                " with sides under 2^31, but has " + describe(actual));
  }
  std::copy(actual.begin(), actual.end(), shape);
  void* data = nullptr;
  check(abi::GetTensorMutableData(api_, value, &data));
  return data;
}

Matrix<const float> Call::matrix(const char* name, int64_t rows, int64_t width) {
  int64_t shape[2];
  auto* data = static_cast<const float*>(input(name, {rows, width}, shape));
  return {data, shape[0], shape[1]};
}

Indices Call::indices(const char* name, int64_t size) {
  auto* data = static_cast<const int64_t*>(input(name, {size}, &size));
  return {name, data, size};
}

Edges Call::edges(int64_t size) {
  int64_t shape[2];
  auto* data = static_cast<const int64_t*>(input("edge_index", {2, size}, shape));
  return {{"edge_index[0]", data, shape[1]}, {"edge_index[1]", data + shape[1], shape[1]}};
}

int64_t Call::count(const char* name) {
  int64_t unused;
  const int64_t count = *static_cast<const int64_t*>(input(name, {}, &unused));
  if (count < 0 || count > kMostRows) {
    throw std::invalid_argument(std::string(name) + " is " + std::to_string(count) +
                                ", but must be at least 0 and under 2^31");
  }
  return count;
}

void* Call::allocate(std::initializer_list<int64_t> shape) {
  abi::Value* value = nullptr;
  void* data = nullptr;
  check(abi::KernelContext_GetOutput(api_, context_, outputs_taken_++, shape.begin(), shape.size(),
                                     &value));
  check(abi::GetTensorMutableData(api_, value, &data));
  return data;
}

Matrix<float> Call::output(int64_t rows, int64_t width) {
  auto* data = static_cast<float*>(allocate({rows, width}));
  ask_for_huge_pages(data, rows * width * sizeof(float));
  return {data, rows, width};
}

int64_t* Call::output_indices(std::initializer_list<int64_t> shape) {
  auto* data = static_cast<int64_t*>(allocate(shape));
  ask_for_huge_pages(data,
                     std::accumulate(shape.begin(), shape.end(), sizeof *data, std::multiplies()));
  return data;
}

}  // namespace gnnserve
