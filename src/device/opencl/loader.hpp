// OpenCL 1.2, through the ICD loader.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <cstring>
#include <string>
#include <type_traits>

#include "core/shared_library.hpp"

namespace sparsa::detail::opencl {

struct Loader {
  SharedLibrary library{{"libOpenCL.so.1"}, "OpenCL is not available: the ICD loader is not installed"};

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SPARSA_OPENCL_FUNCTION(name) decltype(&::cl##name) name = library["cl" #name]
  SPARSA_OPENCL_FUNCTION(GetPlatformIDs);
  SPARSA_OPENCL_FUNCTION(GetDeviceIDs);
  SPARSA_OPENCL_FUNCTION(GetDeviceInfo);
  SPARSA_OPENCL_FUNCTION(CreateContext);
  SPARSA_OPENCL_FUNCTION(RetainContext);
  SPARSA_OPENCL_FUNCTION(CreateCommandQueue);
  SPARSA_OPENCL_FUNCTION(GetCommandQueueInfo);
  SPARSA_OPENCL_FUNCTION(ReleaseCommandQueue);
  SPARSA_OPENCL_FUNCTION(Flush);
  SPARSA_OPENCL_FUNCTION(Finish);
  SPARSA_OPENCL_FUNCTION(EnqueueMapBuffer);
  SPARSA_OPENCL_FUNCTION(EnqueueUnmapMemObject);
  SPARSA_OPENCL_FUNCTION(CreateBuffer);
  SPARSA_OPENCL_FUNCTION(ReleaseMemObject);
  SPARSA_OPENCL_FUNCTION(EnqueueWriteBuffer);
  SPARSA_OPENCL_FUNCTION(EnqueueReadBuffer);
  SPARSA_OPENCL_FUNCTION(EnqueueCopyBuffer);
  SPARSA_OPENCL_FUNCTION(EnqueueFillBuffer);
  SPARSA_OPENCL_FUNCTION(CreateProgramWithSource);
  SPARSA_OPENCL_FUNCTION(CreateProgramWithBinary);
  SPARSA_OPENCL_FUNCTION(BuildProgram);
  SPARSA_OPENCL_FUNCTION(GetProgramInfo);
  SPARSA_OPENCL_FUNCTION(GetProgramBuildInfo);
  SPARSA_OPENCL_FUNCTION(ReleaseProgram);
  SPARSA_OPENCL_FUNCTION(CreateKernel);
  SPARSA_OPENCL_FUNCTION(ReleaseKernel);
  SPARSA_OPENCL_FUNCTION(GetKernelWorkGroupInfo);
  SPARSA_OPENCL_FUNCTION(SetKernelArg);
  SPARSA_OPENCL_FUNCTION(EnqueueNDRangeKernel);
#undef SPARSA_OPENCL_FUNCTION
};

inline const Loader& cl() {
  static const Loader loaded;
  return loaded;
}

inline void check(cl_int status, const char* action) {
  // Drivers may defer an allocation until the buffer is first used.
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY) {
    fail<OutOfMemory>("OpenCL ran out of memory while {}", action);
  }
  if (status != CL_SUCCESS) fail<DeviceError>("OpenCL failed while {}: error {}", action, status);
}

/// Reads one property through any of the clGet...Info functions.
template <class T, class Getter, class... Args>
T query(Getter get, Args... args) {
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    std::size_t size = 0;
    check(get(args..., 0, nullptr, &size), "reading a property");
    value.resize(size);
    check(get(args..., size, value.data(), nullptr), "reading a property");
    value.resize(std::strlen(value.c_str()));
  } else {
    check(get(args..., sizeof(T), &value, nullptr), "reading a property");  // NOLINT(bugprone-sizeof-expression)
  }
  return value;
}

template <class T>
T property(cl_device_id device, cl_device_info name) {
  return query<T>(cl().GetDeviceInfo, device, name);
}

}  // namespace sparsa::detail::opencl
