// Compiles every op for AVX2.
#ifdef __x86_64__
#define GNNSERVE_SET avx2
#define GNNSERVE_LANES 8
#define GNNSERVE_TARGET "avx2,fma"
#include "op_table.h"
#endif
