// The part of the CUDA driver API that Sparsa calls. It is declared here so that the build needs no toolkit.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/shared_library.hpp"

namespace sparsa::detail::cuda {

using Result = int;
constexpr Result success = 0;
constexpr Result out_of_memory = 2;

// Values of CUdevice_attribute.
constexpr int multiprocessor_count = 16;
constexpr int compute_capability_major = 75;
constexpr int compute_capability_minor = 76;
constexpr int max_shared_memory_per_block_optin = 97;

// Values of CUfunction_attribute.
constexpr int function_shared_size_bytes = 1;
constexpr int function_max_dynamic_shared_size_bytes = 8;

constexpr int pointer_memory_type = 2;
constexpr unsigned memory_type_host = 1;

constexpr unsigned stream_non_blocking = 1;
constexpr std::uintptr_t stream_legacy = 1;
constexpr std::uintptr_t stream_per_thread = 2;
constexpr int stream_capture_mode_relaxed = 2;
constexpr int stream_capture_status_none = 0;
constexpr unsigned user_object_no_destructor_sync = 1;

constexpr int launch_programmatic_stream_serialization = 6;

/// CUlaunchAttribute, with an int for its value.
struct LaunchAttribute {
  int id;
  alignas(8) int value[16];
};

/// CUlaunchConfig.
struct LaunchConfiguration {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void* stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

/// Handles and CUdeviceptr, a 64-bit integer, are all passed as `void*`.
struct Driver {
  SharedLibrary library{{"libcuda.so.1"}, "CUDA is not available: NVIDIA's driver is not installed"};

  Result (*init)(unsigned) = library["cuInit"];
  Result (*get_version)(int*) = library["cuDriverGetVersion"];
  Result (*get_error_string)(Result, const char**) = library["cuGetErrorString"];
  Result (*device_get_count)(int*) = library["cuDeviceGetCount"];
  Result (*device_get)(int*, int) = library["cuDeviceGet"];
  Result (*device_get_name)(char*, int, int) = library["cuDeviceGetName"];
  Result (*device_get_attribute)(int*, int, int) = library["cuDeviceGetAttribute"];
  Result (*device_total_mem)(std::size_t*, int) = library["cuDeviceTotalMem_v2"];
  Result (*primary_context_retain)(void**, int) = library["cuDevicePrimaryCtxRetain"];
  Result (*context_get)(void**) = library["cuCtxGetCurrent"];
  Result (*context_set)(void*) = library["cuCtxSetCurrent"];
  Result (*context_push)(void*) = library["cuCtxPushCurrent_v2"];
  Result (*context_pop)(void**) = library["cuCtxPopCurrent_v2"];
  Result (*stream_create)(void**, unsigned) = library["cuStreamCreate"];
  Result (*stream_destroy)(void*) = library["cuStreamDestroy_v2"];
  Result (*stream_synchronize)(void*) = library["cuStreamSynchronize"];
  Result (*stream_get_id)(void*, std::uint64_t*) = library["cuStreamGetId"];
  Result (*stream_get_capture_info)(void*, int*, std::uint64_t*, void**, void*,
                                    void*) = library["cuStreamGetCaptureInfo_v2"];
  Result (*user_object_create)(void**, void*, void (*)(void*), unsigned, unsigned) = library["cuUserObjectCreate"];
  Result (*user_object_release)(void*, unsigned) = library["cuUserObjectRelease"];
  Result (*graph_retain_user_object)(void*, void*, unsigned, unsigned) = library["cuGraphRetainUserObject"];
  Result (*exchange_capture_mode)(int*) = library["cuThreadExchangeStreamCaptureMode"];
  Result (*mem_alloc)(void**, std::size_t) = library["cuMemAlloc_v2"];
  Result (*mem_free)(void*) = library["cuMemFree_v2"];
  Result (*mem_host_alloc)(void**, std::size_t, unsigned) = library["cuMemHostAlloc"];
  Result (*mem_free_host)(void*) = library["cuMemFreeHost"];
  Result (*pointer_get_attribute)(void*, int, const void*) = library["cuPointerGetAttribute"];
  Result (*memcpy_to_device)(void*, const void*, std::size_t, void*) = library["cuMemcpyHtoDAsync_v2"];
  Result (*memcpy_to_host)(void*, void*, std::size_t, void*) = library["cuMemcpyDtoHAsync_v2"];
  Result (*memcpy_on_device)(void*, void*, std::size_t, void*) = library["cuMemcpyDtoDAsync_v2"];
  Result (*memset)(void*, unsigned char, std::size_t, void*) = library["cuMemsetD8Async"];
  Result (*module_load_data)(void**, const void*) = library["cuModuleLoadData"];
  Result (*module_get_function)(void**, void*, const char*) = library["cuModuleGetFunction"];
  Result (*function_get_attribute)(int*, int, void*) = library["cuFuncGetAttribute"];
  Result (*function_set_attribute)(void*, int, int) = library["cuFuncSetAttribute"];
  Result (*launch_kernel)(const LaunchConfiguration*, void*, void**, void**) = library["cuLaunchKernelEx"];

  Driver() { check(init(0), "starting the driver"); }

  void check(Result result, const char* action) const {
    if (result == success) return;
    const char* cause = nullptr;
    get_error_string(result, &cause);
    fail<DeviceError>("CUDA failed while {}: {} (error {})", action, cause != nullptr ? cause : "unknown", result);
  }
};

inline const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

}  // namespace sparsa::detail::cuda
