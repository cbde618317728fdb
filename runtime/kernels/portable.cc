// Compiles every op with four lanes: SSE2 on x86-64, NEON on Arm, and plain code elsewhere.
#include "op_table.h"
