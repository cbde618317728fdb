// Broadcasts one value for each attention head over the columns of that head.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "target.h"
#include "vector.h"

GNNSERVE_BEGIN_TARGET

class Heads {
 public:
  Heads(int64_t heads, int64_t width) : count(heads), registers_((width + kLanes - 1) / kLanes) {
    if (heads == 0 || width % heads)
      throw std::invalid_argument("the heads must divide the width of x");
    for (int64_t column = 0, head = 0, end = width / heads; column < width; ++column) {
      if (column == end) {
        ++head;
        end += width / heads;
      }
      Register& here = registers_[column / kLanes];
      if (column % kLanes == 0) here.first = head;
      here.lanes[column % kLanes] = head - here.first;
    }
  }

  // Returns a function that takes a row of one value per head, and gives the value for each of
  // `columns`. It may read past the end of that row, so the row must be in a FloatBuffer.
  template <typename Columns>
  GNNSERVE_INLINE auto spread(Columns columns) const {
    const Register& here = registers_[columns.at / kLanes];
    Bits lanes;
    std::memcpy(&lanes, here.lanes, sizeof lanes);
    return [lanes, from = FullVector{here.first}](const float* row) {
      return shuffle(from.load(row), lanes);
    };
  }
  GNNSERVE_INLINE auto spread(FullPack columns) const {
    return [a = spread(columns.part(0)), b = spread(columns.part(1)), c = spread(columns.part(2)),
            d = spread(columns.part(3))](const float* row) {
      return Pack{{a(row), b(row), c(row), d(row)}};
    };
  }

  const int64_t count;

 private:
  struct Register {
    int64_t first;
    uint32_t lanes[kLanes];
  };
  std::vector<Register> registers_;
};

GNNSERVE_END_TARGET
