// The kernels of FusedRows. Each evaluates an expression: a run of loads and element-wise steps.
#pragma once

#include "basics.h"
#include "combine.h"

namespace gnnserve::cuda {

// clang-format off
enum class Operation : short {
  kLoad,
  kNeg, kAbs, kRelu, kElu, kSigmoid, kSilu, kGelu, kSoftplus, kTanh, kErf, kExp, kLog, kSin, kCos, kSqrt,
  kAdd, kSub, kMul, kDiv, kMax, kMin, kLess, kLessOrEqual,
  kWhere,
};
// clang-format on

struct Instruction {
  Operation operation;
  // A load reads data[index[row] * row_stride + column * column_stride]. A stride of 0 broadcasts.
  short column_stride = 0;
  int32_t row_stride = 0;
  const float* data = nullptr;
  const int32_t* index = nullptr;  // Null stands for the row itself.
};

GNNSERVE_DEVICE inline float unary(Operation operation, float x) {
  switch (operation) {
    case Operation::kNeg:
      return -x;
    case Operation::kAbs:
      return fabsf(x);
    case Operation::kRelu:
      return larger(x, 0.0f);
    case Operation::kElu:
      return x > 0.0f ? x : expm1f(x);
    case Operation::kSigmoid:
      return sigmoid(x);
    case Operation::kSilu:
      return x * sigmoid(x);
    case Operation::kGelu:
      return 0.5f * x * erfcf(-0.70710678f * x);
    case Operation::kSoftplus:
      return larger(x, 0.0f) + log1pf(expf(-fabsf(x)));
    case Operation::kTanh:
      return tanhf(x);
    case Operation::kErf:
      return erff(x);
    case Operation::kExp:
      return expf(x);
    case Operation::kLog:
      return logf(x);
    case Operation::kSin:
      return sinf(x);
    case Operation::kCos:
      return cosf(x);
    default:
      return sqrtf(x);
  }
}

GNNSERVE_DEVICE inline float binary(Operation operation, float a, float b) {
  switch (operation) {
    case Operation::kAdd:
      return a + b;
    case Operation::kSub:
      return a - b;
    case Operation::kMul:
      return a * b;
    case Operation::kDiv:
      return a / b;
    case Operation::kMax:
      return larger(a, b);
    case Operation::kMin:
      return smaller(a, b);
    case Operation::kLess:
      return a < b;
    default:
      return a <= b;
  }
}

// Instructions in postfix order. All threads follow the same ones, so a warp never diverges.
struct Expression {
  static constexpr int kMaxSize = 32;
  static constexpr int kMaxDepth = 6;

  int size = 0;
  Instruction instructions[kMaxSize] = {};

  GNNSERVE_DEVICE float at(int64_t row, int64_t column) const {
    // The top is always entry 0. With only constant subscripts, the stack stays in registers.
    float stack[kMaxDepth] = {};
    for (int number = 0; number < size; ++number) {
      const Instruction& next = instructions[number];
      if (next.operation == Operation::kLoad) {
        for (int level = kMaxDepth - 1; level > 0; --level) stack[level] = stack[level - 1];
        const int64_t from = next.index ? next.index[row] : row;
        stack[0] = next.data[from * next.row_stride + column * next.column_stride];
      } else if (next.operation < Operation::kAdd) {
        stack[0] = unary(next.operation, stack[0]);
      } else if (next.operation < Operation::kWhere) {
        stack[0] = binary(next.operation, stack[1], stack[0]);
        for (int level = 1; level + 1 < kMaxDepth; ++level) stack[level] = stack[level + 1];
      } else {
        stack[0] = stack[2] != 0.0f ? stack[1] : stack[0];
        for (int level = 1; level + 2 < kMaxDepth; ++level) stack[level] = stack[level + 2];
      }
    }
    return stack[0];
  }
};

// Writes `width` columns of a matrix whose rows are `stride` apart. One thread for each element.
struct Evaluate {
  Expression expression;
  int64_t width;
  float* out;
  int64_t stride;

  GNNSERVE_DEVICE void operator()(int64_t element) const {
    const int64_t row = element / width, column = element % width;
    out[row * stride + column] = expression.at(row, column);
  }
};

// The same for any columns of the expression, in any order.
struct PickColumns {
  static constexpr int kMaxWidth = 512;  // A kernel's arguments must fit in 4 kB.

  Evaluate target;
  int32_t columns[kMaxWidth] = {};

  GNNSERVE_DEVICE void operator()(int64_t element) const {
    const int64_t row = element / target.width, column = element % target.width;
    target.out[row * target.stride + column] = target.expression.at(row, columns[column]);
  }
};

// Sums each of a row's `groups` runs of `size` columns. One thread for each sum.
struct SumColumns {
  Expression expression;
  int64_t groups, size;
  float* out;

  GNNSERVE_DEVICE void operator()(int64_t thread) const {
    const int64_t row = thread / groups, first = thread % groups * size;
    float sum = 0.0f;
    for (int64_t column = first; column < first + size; ++column) sum += expression.at(row, column);
    out[thread] = sum;
  }
};

// The layer norm of each row of x. One warp for each row.
struct LayerNorm {
  const float* x;
  int64_t width;
  const float *scale, *shift, *epsilon;
  float* out;

  GNNSERVE_DEVICE void operator()(int64_t thread) const;
};

// The Reducer that combines an expression's rows without ever storing them.
struct CombineExpression : Combine {
  Expression expression;

  GNNSERVE_DEVICE float load(int64_t row, int64_t, int64_t column) const {
    return expression.at(row, column);
  }
};

}  // namespace gnnserve::cuda
