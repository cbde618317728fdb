// The library's entry points: choosing an instruction set, and registering its ops.

#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "../cuda/ops.h"
#include "call.h"

#define GNNSERVE_EXPORT extern "C" __attribute__((visibility("default")))

namespace gnnserve {

namespace avx512 {
extern const Op kOps[];
}
namespace avx2 {
extern const Op kOps[];
}
namespace portable {
extern const Op kOps[];
}

namespace {

struct InstructionSet {
  const char* name;
  const Op* ops;
  const char* provider = "CPUExecutionProvider";
};

// The sets that this processor runs, fastest first.
const std::vector<InstructionSet>& usable_sets() {
  static const auto sets = [] {
    std::vector<InstructionSet> found;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
      found.push_back({"avx512", avx512::kOps});
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
      found.push_back({"avx2", avx2::kOps});
    }
#endif
    found.push_back({"portable", portable::kOps});
    return found;
  }();
  return sets;
}

constexpr const char* kConfigKey = "gnnserve.kernels";
constexpr const char* kPrecisionKey = "gnnserve.precision";
constexpr const char* kEnvironmentVariable = "GNNSERVE_KERNELS";

// Returns one of the session's config entries, if it has it.
std::optional<std::string> config_entry(const abi::Api* api, const abi::SessionOptions* options,
                                        const char* key) {
  int present = 0;
  check(abi::HasSessionConfigEntry(api, options, key, &present));
  if (!present) return std::nullopt;
  size_t size = 0;  // It counts the final null.
  check(abi::GetSessionConfigEntry(api, options, key, nullptr, &size));
  std::vector<char> text(size);
  check(abi::GetSessionConfigEntry(api, options, key, text.data(), &size));
  return text.data();
}

// Returns the usable set called `name`, or the fastest if `name` is empty.
const InstructionSet& find_set(const std::string& name, const char* setting) {
  for (const InstructionSet& set : usable_sets()) {
    if (name.empty() || name == set.name) return set;
  }
  throw std::invalid_argument(std::string(setting) + " is " + name +
                              ", which names no kernels that this processor runs");
}

// Returns the set that the session's options name or, failing that, the environment.
const InstructionSet& chosen_set(const abi::Api* api, const abi::SessionOptions* options) {
  static const InstructionSet on_gpu{"cuda", cuda::ops(portable::kOps), "CUDAExecutionProvider"};
  // Tests run the CUDA kernels on the CPU provider, with an emulator in the driver's place.
  static const InstructionSet emulated{"emulated cuda", on_gpu.ops};
  if (const auto entry = config_entry(api, options, kConfigKey)) {
    if (*entry == on_gpu.name) return on_gpu;
    return *entry == emulated.name ? emulated : find_set(*entry, kConfigKey);
  }
  // The environment's "cuda" is for open_session, which compiles the kernels first.
  const char* variable = std::getenv(kEnvironmentVariable);
  const std::string name = variable ? variable : "";
  return find_set(name == on_gpu.name ? "" : name, kEnvironmentVariable);
}

Precision chosen_precision(const abi::Api* api, const abi::SessionOptions* options) {
  const std::string name = config_entry(api, options, kPrecisionKey).value_or("fp32");
  if (name == "fp32") return Precision::kFloat32;
  if (name == "bf16") return Precision::kBfloat16;
  throw std::invalid_argument(std::string(kPrecisionKey) + " is " + name + ", not fp32 or bf16");
}

// Runs `action`, and returns any exception as a status: none may cross into onnxruntime.
// Only a fault in the inputs is an INVALID_ARGUMENT, so that callers can tell whose fault it was.
template <typename Action>
abi::Status* guarded(const abi::Api* api, Action action) {
  try {
    action();
    return nullptr;
  } catch (const OrtError& failure) {
    return failure.status;
  } catch (const std::invalid_argument& error) {
    return abi::CreateStatus(api, abi::kInvalidArgument, error.what());
  } catch (const std::bad_alloc&) {
    return abi::CreateStatus(api, abi::kFail, "out of memory in a gnnserve kernel");
  } catch (const std::exception& error) {
    return abi::CreateStatus(api, abi::kFail, error.what());
  }
}

// An op in the form that onnxruntime registers.
struct Registration : abi::CustomOp {
  // What onnxruntime keeps for each node of the op.
  struct Node {
    const Registration& registration;
    std::unique_ptr<Kernel> kernel;
  };

  const abi::Api* api;
  Op op;
  const char* provider_name;
  Precision precision;
  Signature inputs, outputs;

  static const Registration& of(const CustomOp* self) {
    return *static_cast<const Registration*>(self);
  }
  static int arity(const Parameter& parameter) {
    return parameter.variadic ? abi::kVariadic : abi::kRequired;
  }

  Registration(const abi::Api* api, Op op, const char* provider_name, Precision precision)
      : CustomOp{},
        api(api),
        op(op),
        provider_name(provider_name),
        precision(precision),
        inputs(op.inputs),
        outputs(op.outputs) {
    using Self = const CustomOp*;
    version = abi::kVersion;
    name = [](Self self) { return of(self).op.name; };
    provider = [](Self self) { return of(self).provider_name; };
    first_opset = last_opset = [](Self) { return 1; };

    input_count = [](Self self) { return of(self).inputs.size(); };
    input_type = [](Self self, size_t at) { return of(self).inputs[at].type; };
    input_optionality = [](Self self, size_t at) { return arity(of(self).inputs[at]); };
    input_memory = [](Self self, size_t at) {  // A count sizes outputs, so the host reads it.
      const bool is_on_gpu = std::string(of(self).provider_name) != "CPUExecutionProvider";
      const bool is_count = of(self).inputs[at].name == "count";
      return is_on_gpu && is_count ? abi::kHostMemory : abi::kProvidersMemory;
    };
    output_count = [](Self self) { return of(self).outputs.size(); };
    output_type = [](Self self, size_t at) { return of(self).outputs[at].type; };
    output_optionality = [](Self self, size_t at) { return arity(of(self).outputs[at]); };
    min_variadic_inputs = min_variadic_outputs = [](Self) { return 1; };
    variadic_inputs_share_type = [](Self) { return 0; };
    variadic_outputs_share_type = [](Self) { return 1; };

    create_kernel = [](Self self, const abi::Api*, const abi::KernelInfo* info, void** node) {
      const Registration& own = of(self);
      *node = nullptr;
      return guarded(own.api, [&] {
        *node = new Node{own, own.op.create(NodeInfo(own.api, info, own.inputs, own.precision))};
      });
    };
    destroy_kernel = [](void* node) { delete static_cast<Node*>(node); };
    compute = [](void* opaque, abi::Context* context) {
      const Node& node = *static_cast<const Node*>(opaque);
      const Registration& own = node.registration;
      return guarded(own.api,
                     [&] { node.kernel->run(Call(own.api, context, own.inputs, own.outputs)); });
    };
  }
};

// Sessions keep pointers into a domain, so each is made once and lives as long as the library.
abi::Domain* domain_of(const abi::Api* api, const InstructionSet& set, Precision precision) {
  static std::mutex mutex;
  static std::deque<Registration> registrations;
  static std::map<std::pair<const InstructionSet*, Precision>, abi::Domain*> domains;
  const std::lock_guard lock(mutex);
  abi::Domain*& domain = domains[{&set, precision}];
  if (!domain) {
    check(abi::CreateCustomOpDomain(api, "gnnserve", &domain));
    for (const Op* op = set.ops; op->name; ++op) {
      check(abi::CustomOpDomain_Add(
          api, domain, &registrations.emplace_back(api, *op, set.provider, precision)));
    }
  }
  return domain;
}

// Returns a row of the op table, or the empty row that ends it.
const Op& op_at(size_t number) {
  const Op* op = portable::kOps;
  while (op->name && number--) ++op;
  return *op;
}

}  // namespace

GNNSERVE_EXPORT abi::Status* RegisterCustomOps(abi::SessionOptions* options,
                                               const abi::ApiBase* base) {
  const abi::Api* api = base->get_api(abi::kVersion);
  if (!api) {
    return abi::CreateStatus(base->get_api(1), abi::kInvalidArgument, "onnxruntime is too old");
  }
  return guarded(api, [&] {
    abi::Domain* domain = domain_of(api, chosen_set(api, options), chosen_precision(api, options));
    check(abi::AddCustomOpDomain(api, options, domain));
  });
}

// Python lists what the library has by calling these with 0, 1, 2... until one returns null.

GNNSERVE_EXPORT const char* gnnserve_instruction_set(size_t number) {
  return number < usable_sets().size() ? usable_sets()[number].name : nullptr;
}

// The instruction sets whose kernels multiply bfloat16 on this processor without emulating it.
GNNSERVE_EXPORT const char* gnnserve_bfloat16_set(size_t number) {
  return number == 0 && has_bfloat16_instructions() ? "avx512" : nullptr;
}

GNNSERVE_EXPORT size_t gnnserve_bfloat16_maps_prepared() { return bfloat16_maps_prepared; }

GNNSERVE_EXPORT const char* gnnserve_op(size_t number) { return op_at(number).name; }
GNNSERVE_EXPORT const char* gnnserve_op_inputs(size_t number) { return op_at(number).inputs; }
GNNSERVE_EXPORT const char* gnnserve_op_outputs(size_t number) { return op_at(number).outputs; }

}  // namespace gnnserve
