// An OpenCL layer that reports each device as a limited GPU. If SPARSA_TEST_GROUP_SIZE is set, it is the maximum
// work-group size. Otherwise the device reports no double precision. Kernels that use `double` never compile.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <cstdlib>
#include <cstring>
#include <string>

namespace {

const cl_icd_dispatch* next_layer = nullptr;
cl_icd_dispatch layer{};

cl_int get_device_info(cl_device_id device, cl_device_info name, size_t size, void* value, size_t* size_needed) {
  const cl_int status = next_layer->clGetDeviceInfo(device, name, size, value, size_needed);
  if (value == nullptr) return status;
  const char* group_size = std::getenv("SPARSA_TEST_GROUP_SIZE");
  if (name == CL_DEVICE_TYPE) *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
  if (name == CL_DEVICE_DOUBLE_FP_CONFIG && group_size == nullptr) std::memset(value, 0, size);
  if (name == CL_DEVICE_MAX_WORK_GROUP_SIZE && group_size != nullptr)
    *static_cast<size_t*>(value) = std::stoul(group_size);
  return status;
}

cl_program create_program(cl_context context, cl_uint /*count*/, const char** sources, const size_t* /*lengths*/,
                          cl_int* status) {
  const std::string text = std::string("#define double no_double\n#define double2 no_double\n") + sources[0];
  const char* start = text.c_str();
  return next_layer->clCreateProgramWithSource(context, 1, &start, nullptr, status);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cl_int clGetLayerInfo(cl_layer_info name, size_t /*size*/, void* value, size_t* size_needed) {
  if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (value != nullptr) *static_cast<cl_layer_api_version*>(value) = CL_LAYER_API_VERSION_100;
  if (size_needed != nullptr) *size_needed = sizeof(cl_layer_api_version);
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint /*count*/, const cl_icd_dispatch* target, cl_uint* entry_count,
                   const cl_icd_dispatch** dispatch_table) {
  next_layer = target;
  layer.clGetDeviceInfo = get_device_info;
  layer.clCreateProgramWithSource = create_program;
  *dispatch_table = &layer;
  *entry_count = sizeof layer / sizeof(void*);
  return CL_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
