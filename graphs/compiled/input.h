// One input of a model, and the tests of its shape and values. It mirrors `TensorSpec`.

#pragma once

#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "objects.h"

namespace gnnserve {

enum class Role { kValues, kIndex, kOffsets, kSize, kBatch, kPtr, kCounts };

// The length of each axis and each fixed size in one graph, by slot.
class Lengths {
 public:
  static constexpr int64_t kUnknown = -1;

  explicit Lengths(std::vector<int64_t> lengths) : lengths_(std::move(lengths)) {}
  int64_t operator[](size_t slot) const { return lengths_[slot]; }

  // Returns whether `slot` can have `length`, and gives it that length if it had none.
  bool agree(size_t slot, int64_t length) {
    constexpr int64_t kMax = std::numeric_limits<int32_t>::max() - 1;
    if (length < 0 || length > kMax) return false;
    if (lengths_[slot] == kUnknown) lengths_[slot] = length;
    return lengths_[slot] == length;
  }

 private:
  std::vector<int64_t> lengths_;
};

// The next two have no branch in their loops, and so run at memory speed.

template <typename Float>
bool are_finite(const Float* values, Py_ssize_t count) {
  using Bits = std::conditional_t<sizeof(Float) == 4, uint32_t, uint64_t>;
  constexpr int kSignBit = 8 * sizeof(Float) - 1;
  constexpr Bits kExponentOne = Bits(1) << (std::numeric_limits<Float>::digits - 1);
  constexpr Bits kExponent = (Bits(1) << kSignBit) - kExponentOne;
  Bits carries = 0;
  for (Py_ssize_t at = 0; at < count; ++at) {
    Bits bits;
    std::memcpy(&bits, values + at, sizeof bits);
    carries |= (bits & kExponent) + kExponentOne;  // Only an exponent of all ones carries.
  }
  return !(carries >> kSignBit);
}

// Returns whether every value is at least 0 and below `limit`.
template <typename Integer>
bool are_below(const Integer* values, Py_ssize_t count, uint64_t limit) {
  uint64_t signs = 0;
  for (Py_ssize_t at = 0; at < count; ++at) {
    const uint64_t value = int64_t(values[at]);
    signs |= value | (limit - 1 - value);
  }
  return !(signs >> 63);
}

struct Input {
  struct Dimension {
    size_t slot;
    Py_ssize_t extra;  // How many entries more than the slot's length: 1 for offsets.
  };

  PyObject* name;
  PyObject* convert;  // Gives any other value this type and rank, or returns None.
  Type type;
  Role role;
  bool is_required, allow_nan;
  Py_ssize_t columns;
  std::vector<Dimension> shape;
  std::vector<size_t> targets;  // The slots that the values refer to.
  std::vector<std::pair<Py_ssize_t, std::vector<int64_t>>> categories;  // Sorted, by column.
  std::vector<std::pair<Py_ssize_t, int64_t>> limits;                   // By column.

  // Returns whether the array fits the lengths known so far, and adds those that it tells.
  bool has_lengths(const View& view, Lengths& lengths) const {
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      if (!lengths.agree(shape[dim].slot, view.shape()[dim] - shape[dim].extra)) return false;
    }
    if (role != Role::kSize && role != Role::kCounts && role != Role::kPtr) return true;
    if (view.size() == 0) return false;
    const Py_ssize_t last = view.size() - 1;
    return lengths.agree(targets[0],
                         type == kInt32 ? view.data<int32_t>()[last] : view.data<int64_t>()[last]);
  }

  bool has_values(const View& view, const Lengths& lengths) const {
    const Py_ssize_t count = view.size();
    if (type == kFloat32) return has_floats(view.data<float>(), count);
    if (type == kFloat64) return has_floats(view.data<double>(), count);
    if (type == kInt32) return has_integers(view.data<int32_t>(), count, lengths);
    if (type == kInt64) return has_integers(view.data<int64_t>(), count, lengths);
    return true;  // quick.py sends no other type that has a rule for its values.
  }

 private:
  template <typename Float>
  bool has_floats(const Float* values, Py_ssize_t count) const {
    const auto is_infinite = [](Float value) { return std::isinf(value); };
    const bool are_allowed =
        allow_nan ? std::none_of(values, values + count, is_infinite) : are_finite(values, count);
    return are_allowed && has_columns<double>(values, count);
  }

  template <typename Integer>
  bool has_integers(const Integer* values, Py_ssize_t count, const Lengths& lengths) const {
    return has_role(values, count, lengths) && has_columns<int64_t>(values, count);
  }

  template <typename Integer>
  bool has_role(const Integer* values, Py_ssize_t count, const Lengths& lengths) const {
    switch (role) {
      case Role::kIndex:
        for (size_t row = 0; row < targets.size(); ++row) {
          const Py_ssize_t row_size = count / targets.size();
          if (!are_below(values + row * row_size, row_size, lengths[targets[row]])) return false;
        }
        return true;
      case Role::kOffsets:
      case Role::kPtr:
        return count > 0 && values[0] == 0 && values[count - 1] == lengths[targets[0]] &&
               std::is_sorted(values, values + count);
      case Role::kBatch:
        return are_below(values, count, 1);
      default:
        return true;
    }
  }

  // Tests categories and limits. `Exact` is a type that holds every value without rounding.
  template <typename Exact, typename T>
  bool has_columns(const T* values, Py_ssize_t count) const {
    for (const auto& [column, allowed] : categories) {
      for (Py_ssize_t at = column; at < count; at += columns) {
        const Exact value = values[at];
        const auto found = std::lower_bound(allowed.begin(), allowed.end(), value);
        if (found == allowed.end() || *found != value) return false;
      }
    }
    for (const auto& [column, size] : limits) {
      for (Py_ssize_t at = column; at < count; at += columns) {
        const Exact value = values[at];
        if (!(value >= 0 && value < size)) return false;
      }
    }
    return true;
  }
};

}  // namespace gnnserve
