// Four lanes: SSE2 on x86-64, NEON on Arm, and plain code elsewhere.
#define GNNSERVE_SET portable
#define GNNSERVE_LANES 4
#include "op_table.h"
