// The few parts of onnxruntime's C interface that this library uses.
//
// The wheels ship no headers. The interface is a table of function pointers that only ever grows,
// so a slot's number is all that we need. tests/runtime/kernels/abi_check.cc checks every number
// and layout here against the real header.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gnnserve::abi {

constexpr uint32_t kVersion = 17;  // The first with KernelContext_ParallelFor.
constexpr int kFail = 1;
constexpr int kInvalidArgument = 2;
constexpr int kAnyType = 0;
constexpr int kFloat = 1;
constexpr int kInt64 = 7;
constexpr int kRequired = 0;
constexpr int kVariadic = 2;
constexpr int kProvidersMemory = 0;
constexpr int kHostMemory = -2;
constexpr int kCudaResourceVersion = 1;
constexpr int kCublasHandle = 10002;

struct Allocator;
struct Api;
struct Context;
struct Domain;
struct KernelInfo;
struct MemoryInfo;
struct SessionOptions;
struct Shape;
struct Status;  // Null means success.
struct Value;

struct ApiBase {
  const Api* (*get_api)(uint32_t version);
};

struct CustomOp {
  uint32_t version;
  void* create_kernel_v1;
  const char* (*name)(const CustomOp*);
  const char* (*provider)(const CustomOp*);
  int (*input_type)(const CustomOp*, size_t);
  size_t (*input_count)(const CustomOp*);
  int (*output_type)(const CustomOp*, size_t);
  size_t (*output_count)(const CustomOp*);
  void* compute_v1;
  void (*destroy_kernel)(void* kernel);
  int (*input_optionality)(const CustomOp*, size_t);
  int (*output_optionality)(const CustomOp*, size_t);
  int (*input_memory)(const CustomOp*, size_t);
  int (*min_variadic_inputs)(const CustomOp*);
  int (*variadic_inputs_share_type)(const CustomOp*);
  int (*min_variadic_outputs)(const CustomOp*);
  int (*variadic_outputs_share_type)(const CustomOp*);
  Status* (*create_kernel)(const CustomOp*, const Api*, const KernelInfo*, void** kernel);
  Status* (*compute)(void* kernel, Context*);
  void* infer_shapes;
  int (*first_opset)(const CustomOp*);
  int (*last_opset)(const CustomOp*);
};

template <size_t Number, typename Result, typename... Arguments>
struct Slot {
  static constexpr size_t number = Number;
  Result operator()(const Api* api, Arguments... arguments) const {
    using Function = Result (*)(Arguments...);
    return reinterpret_cast<const Function*>(api)[Number](arguments...);
  }
};

constexpr Slot<0, Status*, int, const char*> CreateStatus;
constexpr Slot<26, Status*, const char*, Domain**> CreateCustomOpDomain;
constexpr Slot<27, Status*, Domain*, const CustomOp*> CustomOpDomain_Add;
constexpr Slot<28, Status*, SessionOptions*, Domain*> AddCustomOpDomain;
constexpr Slot<51, Status*, const Value*, void**> GetTensorMutableData;
constexpr Slot<60, Status*, const Shape*, int*> GetTensorElementType;
constexpr Slot<61, Status*, const Shape*, size_t*> GetDimensionsCount;
constexpr Slot<62, Status*, const Shape*, int64_t*, size_t> GetDimensions;
constexpr Slot<65, Status*, const Value*, Shape**> GetTensorTypeAndShape;
constexpr Slot<87, Status*, const KernelInfo*, const char*, char*, size_t*>
    KernelInfoGetAttribute_string;
constexpr Slot<90, Status*, const Context*, size_t, const Value**> KernelContext_GetInput;
constexpr Slot<91, Status*, Context*, size_t, const int64_t*, size_t, Value**>
    KernelContext_GetOutput;
constexpr Slot<99, void, Shape*> ReleaseTensorTypeAndShapeInfo;
constexpr Slot<230, Status*, const KernelInfo*, size_t*> KernelInfo_GetInputCount;
constexpr Slot<231, Status*, const KernelInfo*, size_t*> KernelInfo_GetOutputCount;
constexpr Slot<237, Status*, const SessionOptions*, const char*, int*> HasSessionConfigEntry;
constexpr Slot<238, Status*, const SessionOptions*, const char*, char*, size_t*>
    GetSessionConfigEntry;
constexpr Slot<249, Status*, const KernelInfo*, size_t, int*, const Value**>
    KernelInfoGetConstantInput_tensor;
constexpr Slot<274, Status*, const Context*, void (*)(void*, size_t), size_t, size_t, void*>
    KernelContext_ParallelFor;

// Only the CUDA kernels use these. The last came with version 18.
constexpr Slot<75, Status*, Allocator*, size_t, void**> AllocatorAlloc;
constexpr Slot<76, Status*, Allocator*, void*> AllocatorFree;
constexpr Slot<132, void, Allocator*> ReleaseAllocator;
constexpr Slot<193, Status*, const Context*, void**> KernelContext_GetGPUComputeStream;
constexpr Slot<194, Status*, const Value*, const MemoryInfo**> GetTensorMemoryInfo;
constexpr Slot<232, Status*, const KernelInfo*, size_t, char*, size_t*> KernelInfo_GetInputName;
constexpr Slot<253, Status*, const Context*, const MemoryInfo*, Allocator**>
    KernelContext_GetAllocator;
constexpr Slot<265, Status*, const Context*, int, int, void**> KernelContext_GetResource;
constexpr Slot<277, Status*, const Context*, const MemoryInfo*, size_t, void**>
    KernelContext_GetScratchBuffer;

}  // namespace gnnserve::abi
