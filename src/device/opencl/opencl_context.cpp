#include <pthread.h>

#include <algorithm>

#include "device/context.hpp"
#include "device/opencl/compiler.hpp"

namespace sparsa::detail {
namespace opencl {
namespace {

/// A forked child lacks the driver's threads, and would wait for them forever.
bool is_forked_child = false;

cl_command_queue to_queue(Stream stream) {
  if (is_forked_child) {
    fail<DeviceError>(
        "OpenCL cannot be used in a process that was forked after its first use; start workers with spawn");
  }
  return static_cast<cl_command_queue>(stream);
}

cl_mem to_buffer(Address address) { return static_cast<cl_mem>(address.base); }

bool is_gpu(cl_device_id device) {
  return (property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
}

/// The devices of all platforms, the GPUs first.
const std::vector<cl_device_id>& get_all_devices() {
  static const std::vector<cl_device_id> found = [] {
    cl_uint count = 0;
    cl().GetPlatformIDs(0, nullptr, &count);
    if (count == 0) {
      fail<DeviceError>("OpenCL is not available: no platform is installed (a GPU's driver has one, and so has PoCL)");
    }
    pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
    std::vector<cl_platform_id> platforms(count);
    check(cl().GetPlatformIDs(count, platforms.data(), nullptr), "listing platforms");
    std::vector<cl_device_id> devices;
    for (cl_platform_id platform : platforms) {
      if (cl().GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
      devices.resize(devices.size() + count);
      check(cl().GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, &*(devices.end() - count), nullptr),
            "listing devices");
    }
    std::stable_partition(devices.begin(), devices.end(), is_gpu);
    return devices;
  }();
  return found;
}

DeviceInfo describe(cl_device_id device) {
  return {.backend = Backend::opencl,
          .name = fmt::format("opencl:{}", std::ranges::find(get_all_devices(), device) - get_all_devices().begin()),
          .model = property<std::string>(device, CL_DEVICE_NAME),
          .is_gpu = is_gpu(device),
          .has_double = property<cl_device_fp_config>(device, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
          .compute_units = static_cast<int>(property<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS)),
          .memory_bytes = static_cast<int64_t>(property<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE)),
          .max_group_size = static_cast<int>(property<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE))};
}

[[noreturn]] void fail_from_group_size(const DeviceInfo& device, std::size_t limit, int required) {
  fail<DeviceError>("{} ({}) limits a work-group to {} work-items, but Sparsa's kernels need {}; choose another device",
                    device.name, device.model, limit, required);
}

class OpenclKernel final : public CompiledKernel {
 public:
  OpenclKernel(KernelSignature signature, cl_program program, const char* name) : CompiledKernel(std::move(signature)) {
    cl_int status = CL_SUCCESS;
    handle_ = cl().CreateKernel(program, name, &status);
    check(status, "loading a kernel");
  }
  OpenclKernel(const OpenclKernel&) = delete;
  OpenclKernel& operator=(const OpenclKernel&) = delete;
  ~OpenclKernel() override { cl().ReleaseKernel(handle_); }

  void enqueue(const Device& device, const Grid& grid, std::span<const Argument> arguments) override {
    const std::lock_guard lock(mutex_);
    cl_uint index = 0;
    const auto set_argument = [&](std::size_t size, const void* value) {
      check(cl().SetKernelArg(handle_, index++, size, value), "passing an argument");
    };
    for (const Argument& argument : arguments) {
      if (argument.array != nullptr) {
        const Address address = argument.array->address_for(device);
        set_argument(sizeof address.base, &address.base);
        set_argument(sizeof address.offset, &address.offset);
      } else {
        set_argument(size_of(argument.scalar_type), argument.bytes);
      }
    }
    set_argument(std::max<int64_t>(grid.shared_bytes, 16), nullptr);  // OpenCL rejects a local memory size of zero.
    const std::size_t group_size = grid.group_size;
    const std::size_t threads = grid.groups * group_size;
    const cl_int status = cl().EnqueueNDRangeKernel(to_queue(device.native_stream()), handle_, 1, nullptr, &threads,
                                                    &group_size, 0, nullptr, nullptr);
    if (status == CL_INVALID_WORK_GROUP_SIZE || status == CL_INVALID_WORK_ITEM_SIZE) {
      auto* const id = query<cl_device_id>(cl().GetCommandQueueInfo, to_queue(device.native_stream()), CL_QUEUE_DEVICE);
      fail_from_group_size(device.info(),
                           query<std::size_t>(cl().GetKernelWorkGroupInfo, handle_, id, CL_KERNEL_WORK_GROUP_SIZE),
                           grid.group_size);
    }
    check(status, "launching a kernel");
  }

 private:
  cl_kernel handle_;
  std::mutex mutex_;  // The arguments are state of the kernel object.
};

class OpenclContext final : public Context {
 public:
  OpenclContext(cl_context context, cl_device_id device)
      : Context(describe(device),
                {static_cast<int64_t>(property<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE)), has_native_warps(device),
                 property<std::string>(device, CL_DEVICE_EXTENSIONS).contains("cl_khr_int64_base_atomics")}),
        handle_(context),
        device_(device),
        default_queue_(create_stream()) {}

  [[nodiscard]] void* native() const override { return handle_; }
  [[nodiscard]] Stream default_stream() const override { return default_queue_.get(); }

  std::shared_ptr<void> create_stream() override {
    cl_int status = CL_SUCCESS;
    cl_command_queue queue = cl().CreateCommandQueue(handle_, device_, 0, &status);
    check(status, "creating a queue");
    return {queue, cl().ReleaseCommandQueue};
  }

  void synchronize(Stream stream) override { check(cl().Finish(to_queue(stream)), "waiting for a queue"); }

  void flush(Stream stream) override { check(cl().Flush(to_queue(stream)), "starting a queue"); }

  void* allocate(int64_t bytes) override {
    cl_int status = CL_SUCCESS;
    cl_mem buffer = cl().CreateBuffer(handle_, CL_MEM_READ_WRITE, bytes, nullptr, &status);
    if (status == CL_INVALID_BUFFER_SIZE || status == CL_MEM_OBJECT_ALLOCATION_FAILURE) return nullptr;
    check(status, "allocating");
    return buffer;
  }

  void free(void* memory) noexcept override { cl().ReleaseMemObject(static_cast<cl_mem>(memory)); }

  /// OpenCL has no API for pinning, but drivers pin a buffer that is created with CL_MEM_ALLOC_HOST_PTR.
  std::shared_ptr<void> allocate_pinned(int64_t bytes) override {
    cl_int status = CL_SUCCESS;
    const std::shared_ptr<_cl_mem> buffer(
        cl().CreateBuffer(handle_, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes, nullptr, &status),
        [this](cl_mem created) { created != nullptr ? free(created) : void(); });
    check(status, "allocating pinned memory");
    auto* const queue = to_queue(default_stream());
    void* memory = cl().EnqueueMapBuffer(queue, buffer.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr,
                                         nullptr, &status);
    check(status, "mapping pinned memory");
    return {memory, [queue, buffer](void* mapped) {
              cl().EnqueueUnmapMemObject(queue, buffer.get(), mapped, 0, nullptr, nullptr);
            }};
  }

  void start_upload(Stream stream, const void* from, Address to, int64_t bytes) override {
    check(
        cl().EnqueueWriteBuffer(to_queue(stream), to_buffer(to), CL_FALSE, to.offset, bytes, from, 0, nullptr, nullptr),
        "copying to the device");
    flush(stream);
  }

  void download(Stream stream, Address from, void* to, int64_t bytes) override {
    check(
        cl().EnqueueReadBuffer(to_queue(stream), to_buffer(from), CL_TRUE, from.offset, bytes, to, 0, nullptr, nullptr),
        "copying from the device");
  }

  void copy(Stream stream, Address from, Address to, int64_t bytes) override {
    check(cl().EnqueueCopyBuffer(to_queue(stream), to_buffer(from), to_buffer(to), from.offset, to.offset, bytes, 0,
                                 nullptr, nullptr),
          "copying on the device");
  }

  void fill(Stream stream, Address to, std::uint8_t byte, int64_t bytes) override {
    // Drivers fill a pattern at a time, so a wider one is faster.
    const std::uint32_t word = byte * 0x01010101U;
    const std::size_t pattern_size = (to.offset | bytes) % 4 == 0 ? 4 : 1;
    check(cl().EnqueueFillBuffer(to_queue(stream), to_buffer(to), &word, pattern_size, to.offset, bytes, 0, nullptr,
                                 nullptr),
          "filling memory");
  }

 private:
  Module build(const KernelFile& file, const Specialization& specialization) override {
    if (info().max_group_size < portable_group_size)
      fail_from_group_size(info(), info().max_group_size, portable_group_size);
    const ProgramHandle program = compile(handle_, device_, generate_source(file, specialization));
    Module module;
    for (const KernelDeclaration& kernel : file.declarations) {
      module.emplace(kernel.name, std::make_unique<OpenclKernel>(KernelSignature(file.path, kernel, specialization),
                                                                 program.get(), kernel.name));
    }
    return module;
  }

  cl_context handle_;
  cl_device_id device_;
  std::shared_ptr<void> default_queue_;
};

/// Returns the Context for `device` in `context`. If `context` is null, Sparsa creates one for the device.
Context& open_context(cl_context context, cl_device_id device) {
  static std::mutex mutex;
  static auto& opened = *new std::map<std::pair<cl_context, cl_device_id>, Context*>;
  const std::lock_guard lock(mutex);
  Context*& found = opened[{context, device}];
  if (found == nullptr) {
    cl_int status = CL_SUCCESS;
    if (context == nullptr) {
      const cl_context_properties properties[] = {
          CL_CONTEXT_PLATFORM,
          reinterpret_cast<cl_context_properties>(property<cl_platform_id>(device, CL_DEVICE_PLATFORM)), 0};
      context = cl().CreateContext(properties, 1, &device, nullptr, nullptr, &status);
    } else {
      status = cl().RetainContext(context);
    }
    check(status, "opening a device");
    found = new OpenclContext(context, device);
    opened[{context, device}] = found;
  }
  return *found;
}

}  // namespace
}  // namespace opencl

std::vector<DeviceInfo> list_opencl_devices() {
  std::vector<DeviceInfo> described;
  for (cl_device_id device : opencl::get_all_devices()) described.push_back(opencl::describe(device));
  return described;
}

Context& get_opencl_context(int index) {
  const auto& devices = opencl::get_all_devices();
  if (index >= std::ssize(devices)) {
    fail<DeviceError>("there is no opencl:{}: this machine has {} OpenCL device(s)", index, devices.size());
  }
  return opencl::open_context(nullptr, devices[index]);
}

Context& get_opencl_queue_context(Stream queue) {
  if (queue == nullptr) fail("the OpenCL queue is null");
  const auto get = opencl::cl().GetCommandQueueInfo;
  auto* const handle = opencl::to_queue(queue);
  const auto properties = opencl::query<cl_command_queue_properties>(get, handle, CL_QUEUE_PROPERTIES);
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0)
    fail("the OpenCL queue must be in-order, but has CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE");
  return opencl::open_context(opencl::query<cl_context>(get, handle, CL_QUEUE_CONTEXT),
                              opencl::query<cl_device_id>(get, handle, CL_QUEUE_DEVICE));
}

}  // namespace sparsa::detail
