// Views of the arrays that kernels read and write. None of them owns its memory.
#pragma once

#include <algorithm>
#include <cstdint>

namespace gnnserve {

constexpr int64_t kMaxRows = INT32_MAX - 1;

// A row-major matrix. `matrix[row]` points at the start of that row.
template <typename T>
struct Matrix {
  T* data;
  int64_t rows, width;
  T* operator[](int64_t row) const { return data + row * width; }
  operator Matrix<const T>() const { return {data, rows, width}; }
};

// The integers from `first` up to, but not including, `last`.
struct Span {
  struct Cursor {
    int64_t at;
    int64_t operator*() const { return at; }
    void operator++() { ++at; }
    bool operator!=(Cursor end) const { return at < end.at; }
  };
  int64_t first, last;
  Cursor begin() const { return {first}; }
  Cursor end() const { return {last}; }
  int64_t size() const { return last - first; }
  // Returns at most `limit` of them, after skipping `offset`.
  Span part(int64_t offset, int64_t limit) const {
    return {first + offset, std::min(last, first + offset + limit)};
  }
};

// A vector of indices, with the name that error messages give it.
struct Indices {
  const char* name;
  const int64_t* data;
  int64_t size;
  int64_t operator[](int64_t at) const { return data[at]; }
  // Throws unless every entry is in [lowest, limit).
  void check(int64_t limit, int64_t lowest = 0) const;
};

struct Edges {
  Indices source, target;
};

constexpr int64_t divide_up(int64_t size, int64_t divisor) {
  return (size + divisor - 1) / divisor;
}

}  // namespace gnnserve
