// Checks runtime/kernels/onnxruntime/abi.h against onnxruntime's own header. It only has to compile.

#include <core/providers/cuda/cuda_resource.h>
#include <onnxruntime_c_api.h>

#include "../../../runtime/kernels/onnxruntime/abi.h"

namespace ours = gnnserve::abi;

template <typename Result, typename... Theirs, size_t Number, typename OurResult, typename... Ours>
constexpr bool same_sizes(Result (*)(Theirs...), ours::Slot<Number, OurResult, Ours...>) {
  return ((sizeof(Theirs) == sizeof(Ours)) && ...);
}

#define SLOT(name)                                                            \
  static_assert(offsetof(OrtApi, name) == ours::name.number * sizeof(void*)); \
  static_assert(same_sizes(decltype(OrtApi::name){}, ours::name))
#define MEMBER(theirs, name) \
  static_assert(offsetof(OrtCustomOp, theirs) == offsetof(ours::CustomOp, name))

SLOT(CreateStatus);
SLOT(CreateCustomOpDomain);
SLOT(CustomOpDomain_Add);
SLOT(AddCustomOpDomain);
SLOT(GetTensorMutableData);
SLOT(GetDimensionsCount);
SLOT(GetDimensions);
SLOT(GetTensorTypeAndShape);
SLOT(KernelContext_GetInput);
SLOT(KernelContext_GetOutput);
SLOT(ReleaseTensorTypeAndShapeInfo);
SLOT(HasSessionConfigEntry);
SLOT(GetSessionConfigEntry);
SLOT(GetTensorElementType);
SLOT(KernelInfoGetAttribute_string);
SLOT(KernelInfo_GetInputCount);
SLOT(KernelInfo_GetOutputCount);
SLOT(KernelInfoGetConstantInput_tensor);
SLOT(KernelContext_ParallelFor);
SLOT(AllocatorAlloc);
SLOT(AllocatorFree);
SLOT(ReleaseAllocator);
SLOT(KernelContext_GetGPUComputeStream);
SLOT(GetTensorMemoryInfo);
SLOT(KernelInfo_GetInputName);
SLOT(KernelContext_GetAllocator);
SLOT(KernelContext_GetResource);
SLOT(KernelContext_GetScratchBuffer);

MEMBER(version, version);
MEMBER(CreateKernel, create_kernel_v1);
MEMBER(GetName, name);
MEMBER(GetExecutionProviderType, provider);
MEMBER(GetInputType, input_type);
MEMBER(GetInputTypeCount, input_count);
MEMBER(GetOutputType, output_type);
MEMBER(GetOutputTypeCount, output_count);
MEMBER(KernelCompute, compute_v1);
MEMBER(KernelDestroy, destroy_kernel);
MEMBER(GetInputCharacteristic, input_optionality);
MEMBER(GetOutputCharacteristic, output_optionality);
MEMBER(GetInputMemoryType, input_memory);
MEMBER(GetVariadicInputMinArity, min_variadic_inputs);
MEMBER(GetVariadicInputHomogeneity, variadic_inputs_share_type);
MEMBER(GetVariadicOutputMinArity, min_variadic_outputs);
MEMBER(GetVariadicOutputHomogeneity, variadic_outputs_share_type);
MEMBER(CreateKernelV2, create_kernel);
MEMBER(KernelComputeV2, compute);
MEMBER(InferOutputShapeFn, infer_shapes);
MEMBER(GetStartVersion, first_opset);
MEMBER(GetEndVersion, last_opset);

static_assert(offsetof(OrtApiBase, GetApi) == offsetof(ours::ApiBase, get_api));
static_assert(ours::kVersion <= ORT_API_VERSION);
static_assert(ours::kFail == ORT_FAIL);
static_assert(ours::kInvalidArgument == ORT_INVALID_ARGUMENT);
static_assert(ours::kFloat == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
static_assert(ours::kInt64 == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64);
static_assert(ours::kAnyType == ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED);
static_assert(ours::kRequired == INPUT_OUTPUT_REQUIRED);
static_assert(ours::kVariadic == INPUT_OUTPUT_VARIADIC);
static_assert(ours::kProvidersMemory == OrtMemTypeDefault);
static_assert(ours::kHostMemory == OrtMemTypeCPUInput);
static_assert(ours::kCublasHandle == cublas_handle_t);
