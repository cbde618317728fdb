// Launches the kernels of a FusedRows program.
//
// Loads, gathers, slices and element-wise steps only build up an expression, which the kernel of a
// later step evaluates. A value is written to memory if several steps read it, if cuBLAS or a layer
// norm needs it whole, or if its expression would grow too large.
#pragma once

#include "../fused/program.h"
#include "node.h"

namespace gnnserve::cuda {

void fused_rows(Node& node, const Program& program);

}  // namespace gnnserve::cuda
