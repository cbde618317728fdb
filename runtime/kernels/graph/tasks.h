// Ways to divide work between threads.
#pragma once

#include <algorithm>
#include <cstdint>

#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/buffer.h"
#include "../simd/target.h"

GNNSERVE_BEGIN_TARGET

// Runs visit(part) on chunks of [0, size), for work that takes a cycle or two per item.
template <typename Visit>
void for_each_chunk(const Call& call, int64_t size, Visit visit) {
  constexpr int64_t kChunkSize = 1 << 16;
  call.parallel(divide_up(size, kChunkSize), [&](int64_t task) {
    visit(Span{0, size}.part(task * kChunkSize, kChunkSize));
  });
}

// Buffers for a task's intermediate values. They are reused from one tile to the next.
struct Scratch {
  FloatBuffer first, second, third;
};

// Runs visit(number, scratch) for each of `count` tiles, several to a task.
template <typename Visit>
void for_each_tile(const Call& call, int64_t count, Visit visit) {
  const int64_t per_task = std::clamp<int64_t>(count / 8, 6, 64);
  call.parallel(divide_up(count, per_task), [&](int64_t task) {
    Scratch scratch;
    for (int64_t number : Span{0, count}.part(task * per_task, per_task)) visit(number, scratch);
  });
}

GNNSERVE_END_TARGET
