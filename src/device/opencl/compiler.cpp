#include "device/opencl/compiler.hpp"

#include <CL/cl_ext.h>

#include <algorithm>
#include <regex>

#include "device/kernel_cache.hpp"
#include "kernels.hpp"

namespace sparsa::detail::opencl {
namespace {

/// By default, OpenCL allows an error of a few ulps in single-precision division and square root.
const char* get_build_options(cl_device_id device) {
  const bool rounds_correctly =
      (property<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  return rounds_correctly ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt" : "-cl-std=CL1.2 -w";
}

/// See GROUP_KERNEL_PROLOGUE in opencl.cl. PoCL 3 has only the loop-based method.
bool needs_cbs_method(cl_device_id device) {
  return property<std::string>(device, CL_DEVICE_VERSION).contains("PoCL") &&
         std::stoi(property<std::string>(device, CL_DRIVER_VERSION)) >= 4;
}

/// Adds the offset parameters, `group_memory` and the prologue to each kernel, keeping the line numbers.
std::string add_hidden_parameters(const std::string& source) {
  static const std::regex array_parameter(R"((IN|OUT)(?:_UNTYPED)?\((\w+)\)\s+(\w+))");
  constexpr std::string_view marker = "_KERNEL ";
  std::string result;
  std::size_t copied = 0;
  for (std::size_t start = 0; (start = source.find(marker, copied)) != std::string::npos;) {
    const std::size_t end = source.find(") {", start);
    const std::string signature = source.substr(start, end - start);
    result +=
        source.substr(copied, start - copied) + std::regex_replace(signature, array_parameter, "$&, Long $3_offset");
    result += ", __local uint4* group_memory) {";
    result += std::regex_replace(signature, array_parameter, " $3 = (GLOBAL $2*)((GLOBAL char*)$3 + $3_offset);",
                                 std::regex_constants::format_no_copy);
    if (!std::string_view(source).substr(0, start).ends_with("ITEM")) result += " GROUP_KERNEL_PROLOGUE";
    copied = end + 3;
  }
  return result + source.substr(copied);
}

cl_int build(const ProgramHandle& program, cl_device_id device) {
  return cl().BuildProgram(program.get(), 1, &device, get_build_options(device), nullptr, nullptr);
}

/// The program's binary for `device`. A caller's context may hold other devices too.
std::string get_program_binary(cl_program program, cl_device_id device) {
  const auto count = query<cl_uint>(cl().GetProgramInfo, program, CL_PROGRAM_NUM_DEVICES);
  const auto get_all = [&]<class T>(cl_program_info name, std::vector<T>& values) {
    check(cl().GetProgramInfo(program, name, count * sizeof(T), values.data(), nullptr),  // NOLINT(*-sizeof-expression)
          "reading a program");
  };
  std::vector<cl_device_id> devices(count);
  std::vector<std::size_t> sizes(count);
  std::vector<char*> targets(count);
  get_all(CL_PROGRAM_DEVICES, devices);
  get_all(CL_PROGRAM_BINARY_SIZES, sizes);
  const auto index = std::ranges::find(devices, device) - devices.begin();
  std::string binary(sizes.at(index), '\0');
  targets[index] = binary.data();
  get_all(CL_PROGRAM_BINARIES, targets);
  return binary;
}

}  // namespace

bool has_native_warps(cl_device_id device) {
  return property<std::string>(device, CL_DEVICE_EXTENSIONS).contains("cl_nv_device_attribute_query") &&
         property<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) >= 7;
}

ProgramHandle compile(cl_context context, cl_device_id device, const std::string& source) {
  const std::string full_source =
      fmt::format("#define NATIVE_WARPS {:d}\n#define NEEDS_CBS_METHOD {:d}\n{}{}", has_native_warps(device),
                  needs_cbs_method(device), kernels::opencl.source, add_hidden_parameters(source));
  const CacheEntry entry({"opencl", property<std::string>(device, CL_DEVICE_NAME),
                          property<std::string>(device, CL_DEVICE_VERSION),
                          property<std::string>(device, CL_DRIVER_VERSION), get_build_options(device), full_source});
  cl_int status = CL_SUCCESS;
  if (const auto binary = entry.load()) {
    const std::size_t size = binary->size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary->data());
    ProgramHandle program(cl().CreateProgramWithBinary(context, 1, &device, &size, &bytes, nullptr, &status),
                          cl().ReleaseProgram);
    if (status == CL_SUCCESS && build(program, device) == CL_SUCCESS) return program;
  }
  const char* text = full_source.c_str();
  ProgramHandle program(cl().CreateProgramWithSource(context, 1, &text, nullptr, &status), cl().ReleaseProgram);
  check(status, "creating a program");
  if (status = build(program, device); status != CL_SUCCESS) {
    fail<DeviceError>("OpenCL failed while compiling: error {}\n{}", status,
                      query<std::string>(cl().GetProgramBuildInfo, program.get(), device, CL_PROGRAM_BUILD_LOG));
  }
  // Asking for the binary makes a driver compile the kernels that it would otherwise leave until they run.
  if (entry.is_enabled()) entry.store(get_program_binary(program.get(), device));
  return program;
}

}  // namespace sparsa::detail::opencl
