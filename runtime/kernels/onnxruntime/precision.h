// The precision that a session asks for. It applies to the factors of linear maps only.
#pragma once

namespace gnnserve {

enum class Precision { kFloat32, kBfloat16 };

// Returns whether this processor has AVX-512 BF16.
inline bool has_bfloat16_instructions() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

}  // namespace gnnserve
