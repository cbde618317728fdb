// Compiles every op for AVX-512.
#ifdef __x86_64__
#define GNNSERVE_SET avx512
#define GNNSERVE_LANES 16
#define GNNSERVE_TARGET "avx512f,avx512dq,avx512vl,avx2,fma"
#include "op_table.h"
#endif
