// The ops that have a CUDA kernel. On a GPU, the others run as their standard-op bodies.
#pragma once

#include "../onnxruntime/call.h"

namespace gnnserve::cuda {

// Returns them, ending in an empty row. Each has the inputs and outputs of its row in `cpu_ops`.
const Op* ops(const Op* cpu_ops);

}  // namespace gnnserve::cuda
