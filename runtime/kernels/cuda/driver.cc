#include "driver.h"

#include <optional>
#include <stdexcept>
#include <string>

namespace gnnserve::cuda {
namespace {

std::optional<Driver> in_use;

}  // namespace

void use_driver(const Driver& functions) {
  const auto find = [&](void** kernel, const char* name) {
    check_result(functions.cuLibraryGetKernel(kernel, functions.library, name), name);
  };
#define GNNSERVE_FIND(name, Task) find(&kernel_of<Task>, "gnnserve_" #name);
  GNNSERVE_THREAD_KERNELS(GNNSERVE_FIND)
  GNNSERVE_WARP_KERNELS(GNNSERVE_FIND)
  in_use = functions;
}

const Driver& driver() {
  if (!in_use) throw std::runtime_error("the CUDA kernels are not loaded: use open_session");
  return *in_use;
}

void check_result(int result, const char* what) {
  if (result) throw std::runtime_error("CUDA failure " + std::to_string(result) + ": in " + what);
}

}  // namespace gnnserve::cuda
