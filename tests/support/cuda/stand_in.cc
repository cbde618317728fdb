// Stands in for the calls that onnxruntime's CUDA provider makes to NVIDIA's libraries.
//
// Device memory is host memory. onnxruntime's own GPU kernels are counted, and do not run.
// Ours do run, since emulator.cc is linked in.
// STAND_IN_FAULT names a fault to act out, and STAND_IN_GPUS is the number of GPUs.

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

constexpr int kSuccess = 0, kOutOfMemory = 2, kNoDevice = 100, kNoKernelImage = 209;
constexpr int kDeviceToHost = 2;

int last_error = kSuccess;

bool has_fault(const char* name) {
  const char* fault = std::getenv("STAND_IN_FAULT");
  return fault && !std::strcmp(fault, name);
}

template <typename T, typename Value>
int answer(T* place, Value value) {
  *place = value;
  return kSuccess;
}

int new_handle(void** handle) { return answer(handle, std::calloc(1, 8)); }

// Adds a line to the file STAND_IN_LOG, if that is set: this process, and the GPUs that it sees.
void record_use() {
  const char *path = std::getenv("STAND_IN_LOG"), *gpus = std::getenv("CUDA_VISIBLE_DEVICES");
  if (std::FILE* log = path ? std::fopen(path, "a") : nullptr) {
    std::fprintf(log, "%d %s\n", getpid(), gpus ? gpus : "all");
    std::fclose(log);
  }
}

int allocate(void** memory, size_t bytes) {
  if (posix_memalign(memory, 256, bytes)) return kOutOfMemory;
  std::memset(*memory, 0, bytes);
  return kSuccess;
}

// The start of cudaDeviceProp in CUDA 13. The caller's struct is longer.
struct Properties {
  char name[256], uuid[16], luid[8];
  unsigned node_mask;
  size_t memory, shared_memory;
  int registers, warp_size;
  size_t pitch;
  int block_threads, block_sides[3], grid_sides[3];
  size_t constant_memory;
  int major, minor;
  size_t texture_alignments[2];
  int multiprocessors;
};

// The start of cudaFuncAttributes.
struct FunctionAttributes {
  size_t memory_sizes[3];
  int block_threads, registers, ptx_version, binary_version;
};

}  // namespace

extern "C" {

// What has happened so far. The tests read these.
int64_t skipped_launches, copies_to_host;

// The driver.

int cuInit(unsigned) { return has_fault("no GPU") ? kNoDevice : kSuccess; }
int cuDriverGetVersion(int* version) {
  return answer(version, has_fault("old driver") ? 12040 : 13000);
}
int cuDeviceGetCount(int* count) {
  const char* gpus = std::getenv("STAND_IN_GPUS");
  return answer(count, gpus ? std::atoi(gpus) : 1);
}
int cuDeviceGet(int* device, int number) { return answer(device, number); }
int cuDeviceGetName(char* name, int size, int) {
  std::snprintf(name, size, "Stand-in");
  return kSuccess;
}
int cuDeviceGetAttribute(int* value, int attribute, int) {
  constexpr int kMajor = 75, kMinor = 76;
  return answer(value, attribute == kMajor ? 9 : attribute == kMinor ? 0 : 1024);
}

// The runtime.

int cudaGetDeviceCount(int* count) { return cuDeviceGetCount(count); }
int cudaGetDevice(int* device) { return answer(device, 0); }
int cudaDriverGetVersion(int* version) { return cuDriverGetVersion(version); }
int cudaRuntimeGetVersion(int* version) { return answer(version, 13000); }
int cudaDeviceGetAttribute(int* value, int attribute, int device) {
  return cuDeviceGetAttribute(value, attribute, device);
}
int cudaGetDeviceProperties(Properties* properties, int) {
  *properties = {};
  properties->memory = size_t(1) << 34;
  properties->shared_memory = 48 << 10;
  properties->warp_size = 32;
  properties->block_threads = 1024;
  std::fill_n(properties->block_sides, 3, 1024);
  std::fill_n(properties->grid_sides, 3, 65535);
  properties->major = 9;
  properties->multiprocessors = 100;
  return kSuccess;
}
int cudaMemGetInfo(size_t* available, size_t* total) {
  return answer(available, *total = size_t(1) << 34);
}

int cudaMalloc(void** memory, size_t bytes) {
  record_use();
  return has_fault("full") ? kOutOfMemory : allocate(memory, bytes);
}
int cudaMallocHost(void** memory, size_t bytes) { return allocate(memory, bytes); }
int cudaHostAlloc(void** memory, size_t bytes, unsigned) { return allocate(memory, bytes); }
int cudaFree(void* memory) {
  std::free(memory);
  return kSuccess;
}
int cudaMemsetAsync(void* memory, int value, size_t bytes, void*) {
  std::memset(memory, value, bytes);
  return kSuccess;
}
int cudaMemcpy(void* to, const void* from, size_t bytes, int direction) {
  std::memmove(to, from, bytes);
  if (direction != kDeviceToHost) return kSuccess;
  ++copies_to_host;
  // One integer is a size that a skipped kernel should have computed. 1 lets the run go on.
  const int64_t one = 1;
  if (skipped_launches && (bytes == 4 || bytes == 8)) std::memcpy(to, &one, bytes);
  return kSuccess;
}
int cudaMemcpyAsync(void* to, const void* from, size_t bytes, int direction, void*) {
  return cudaMemcpy(to, from, bytes, direction);
}

int cudaStreamCreate(void** stream) { return new_handle(stream); }
int cudaStreamCreateWithFlags(void** stream, unsigned) { return new_handle(stream); }
int cudaEventCreateWithFlags(void** event, unsigned) { return new_handle(event); }
int cudaStreamIsCapturing(void*, int* status) { return answer(status, 0); }
int cudaLaunchHostFunc(void*, void (*function)(void*), void* argument) {
  function(argument);
  return kSuccess;
}

void* __cudaRegisterFatBinary(void*) { return std::calloc(1, 64); }
int cudaFuncGetAttributes(FunctionAttributes* attributes, const void*) {
  if (has_fault("no kernel image")) return kNoKernelImage;
  return answer(attributes, FunctionAttributes{{}, 1024, 32, 90, 90});
}
int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks) {
  return answer(blocks, 1);
}
int cudaLaunchKernel() {
  ++skipped_launches;
  return last_error = has_fault("no kernel image") ? kNoKernelImage : kSuccess;
}
int __cudaLaunchKernel() { return cudaLaunchKernel(); }
int cudaPeekAtLastError() { return last_error; }
int cudaGetLastError() {
  const int error = last_error;
  last_error = kSuccess;
  return error;
}
const char* cudaGetErrorName(int) { return "cudaError"; }
const char* cudaGetErrorString(int error) {
  if (error == kOutOfMemory) return "out of memory";
  return error == kNoKernelImage ? "no kernel image is available for execution on the device" : "";
}

// cuBLAS and cuDNN.

int cublasCreate_v2(void** handle) { return new_handle(handle); }
int cudnnCreate(void** handle) { return new_handle(handle); }
int cudnnCreateTensorDescriptor(void** descriptor) { return new_handle(descriptor); }
int cudnnCreateReduceTensorDescriptor(void** descriptor) { return new_handle(descriptor); }
size_t cudnnGetVersion() { return 91000; }

}  // extern "C"
