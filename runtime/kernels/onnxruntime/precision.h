// The precision that a session asks for. It applies to the factors of linear maps only.
#pragma once

#include <cstddef>

namespace gnnserve {

enum class Precision { kFloat32, kBfloat16 };

// How many linear maps this thread has prepared in bfloat16. A session prepares its maps as it
// opens, so the change in this number tells whether bfloat16 makes any difference to a model.
inline thread_local size_t bfloat16_maps_prepared = 0;

// Returns whether this processor has AVX-512 BF16.
inline bool has_bfloat16_instructions() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

}  // namespace gnnserve
