// Lets one source be compiled once for each instruction set.
//
// avx2.cc and avx512.cc define a namespace, a vector length and target features, and then include
// the ops. Without those definitions, the portable set is compiled.
//
// A header puts its vector code between GNNSERVE_BEGIN_TARGET and GNNSERVE_END_TARGET, after its
// includes. Only that code gets the target features. Shared code keeps the baseline, so the linker
// can never hand an older processor an AVX copy of a shared function.
#pragma once

#ifndef GNNSERVE_SET
#define GNNSERVE_SET portable
#define GNNSERVE_LANES 4
#endif

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define GNNSERVE_PRAGMA(...) GNNSERVE_PRAGMA_TEXT(__VA_ARGS__)
#define GNNSERVE_PRAGMA_TEXT(...) _Pragma(#__VA_ARGS__)

#if !defined(GNNSERVE_TARGET)
#define GNNSERVE_PUSH_FEATURES
#define GNNSERVE_POP_FEATURES
#elif defined(__clang__)
#define GNNSERVE_PUSH_FEATURES \
  GNNSERVE_PRAGMA(             \
      clang attribute push(__attribute__((target(GNNSERVE_TARGET))), apply_to = function))
#define GNNSERVE_POP_FEATURES GNNSERVE_PRAGMA(clang attribute pop)
#else
#define GNNSERVE_PUSH_FEATURES \
  GNNSERVE_PRAGMA(GCC push_options) GNNSERVE_PRAGMA(GCC target(GNNSERVE_TARGET))
#define GNNSERVE_POP_FEATURES GNNSERVE_PRAGMA(GCC pop_options)
#endif

#define GNNSERVE_BEGIN_TARGET GNNSERVE_PUSH_FEATURES namespace gnnserve::GNNSERVE_SET {
#define GNNSERVE_END_TARGET \
  }                         \
  GNNSERVE_POP_FEATURES

#define GNNSERVE_INLINE [[gnu::always_inline]] inline
