#pragma once

#include <memory>
#include <string>

#include "device/opencl/loader.hpp"

namespace sparsa::detail::opencl {

using ProgramHandle = std::unique_ptr<_cl_program, decltype(&::clReleaseProgram)>;

/// NVIDIA's OpenCL has no sub-groups, but takes inline PTX. The instructions used need compute capability 7.0.
bool has_native_warps(cl_device_id device);

/// Builds `source`, a specialized kernel file, or loads it from the disk cache.
///
/// A `cl_mem` cannot point into the middle of its buffer, so each buffer parameter of a kernel is followed by a hidden
/// one, its offset in bytes. A last hidden parameter is `group_memory`.
ProgramHandle compile(cl_context context, cl_device_id device, const std::string& source);

}  // namespace sparsa::detail::opencl
