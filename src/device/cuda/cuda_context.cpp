#include <array>

#include "device/context.hpp"
#include "device/cuda/driver.hpp"
#include "device/cuda/graph_references.hpp"
#include "device/cuda/nvrtc.hpp"

namespace sparsa::detail {
namespace cuda {
namespace {

/// The kernels' warp-level synchronization needs compute capability 7.0 (Volta).
constexpr int min_architecture = 70;

int get_driver_version() {
  int version = 0;
  driver().check(driver().get_version(&version), "reading its version");
  return version;
}

/// Throws a DeviceError if no installed NVRTC compiles for `architecture`.
const Nvrtc& get_compiler(int architecture) {
  static std::mutex mutex;
  static auto& compilers = *new std::map<int, Nvrtc>;
  const std::lock_guard lock(mutex);
  const auto found = compilers.find(architecture);
  if (found != compilers.end()) return found->second;
  return compilers.emplace(architecture, Nvrtc::load(get_driver_version() / 1000, architecture)).first->second;
}

/// Makes a CUDA context current for a scope, and then restores the previous one.
class ScopedContext {
 public:
  explicit ScopedContext(void* context) {
    void* previous = nullptr;
    driver().context_get(&previous);
    pushed_ = previous != context && driver().context_push(context) == success;
  }
  ScopedContext(const ScopedContext&) = delete;
  ScopedContext& operator=(const ScopedContext&) = delete;
  ~ScopedContext() {
    void* popped = nullptr;
    if (pushed_) driver().context_pop(&popped);
  }

 private:
  bool pushed_;  // If the push failed, the next driver call reports the error.
};

/// Allows allocating and loading while the caller captures a graph, as the first product on a stream may do.
class RelaxedCapture {
 public:
  RelaxedCapture() { driver().exchange_capture_mode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { driver().exchange_capture_mode(&mode_); }

 private:
  int mode_ = stream_capture_mode_relaxed;
};

struct Gpu {
  explicit Gpu(int index) : index(index) { driver().check(driver().device_get(&handle, index), "finding a device"); }

  [[nodiscard]] int get_attribute(int id) const {
    int value = 0;
    driver().check(driver().device_get_attribute(&value, id, handle), "reading a device's attributes");
    return value;
  }

  [[nodiscard]] int architecture() const {
    return 10 * get_attribute(compute_capability_major) + get_attribute(compute_capability_minor);
  }

  [[nodiscard]] DeviceInfo describe() const {
    std::array<char, 256> model{};
    std::size_t bytes = 0;
    driver().check(driver().device_get_name(model.data(), model.size(), handle), "reading a device's name");
    driver().check(driver().device_total_mem(&bytes, handle), "reading a device's size");
    return {.backend = Backend::cuda,
            .name = fmt::format("cuda:{}", index),
            .model = model.data(),
            .is_gpu = true,
            .compute_units = get_attribute(multiprocessor_count),
            .memory_bytes = static_cast<int64_t>(bytes)};
  }

  int index;
  int handle = 0;
};

class CudaKernel final : public CompiledKernel {
 public:
  CudaKernel(KernelSignature signature, void* module, const char* name, int64_t shared_bytes, bool may_start_early)
      : CompiledKernel(std::move(signature)), may_start_early_(may_start_early) {
    const Driver& cuda = driver();
    cuda.check(cuda.module_get_function(&handle_, module, name), "loading a kernel");
    // Without this opt-in, a group gets at most 48 KiB of shared memory.
    int static_bytes = 0;
    cuda.check(cuda.function_get_attribute(&static_bytes, function_shared_size_bytes, handle_), "inspecting a kernel");
    cuda.check(cuda.function_set_attribute(handle_, function_max_dynamic_shared_size_bytes,
                                           static_cast<int>(shared_bytes - static_bytes)),
               "allowing a kernel all shared memory");
  }

  void enqueue(const Device& device, const Grid& grid, std::span<const Argument> arguments) override {
    std::array<void*, max_kernel_arguments> pointers;
    std::array<void*, max_kernel_arguments> values;
    const StreamKey stream_key = get_stream_key(device);
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Argument& argument = arguments[i];
      if (argument.array != nullptr) pointers[i] = to_pointer(argument.array->address_for(stream_key));
      values[i] = argument.array != nullptr ? static_cast<void*>(&pointers[i]) : const_cast<std::byte*>(argument.bytes);
    }
    if (grid.groups > INT32_MAX) fail<DeviceError>("CUDA cannot launch {} groups", grid.groups);
    const ScopedContext scope(device.native_context());
    static constexpr LaunchAttribute dependent_launch{launch_programmatic_stream_serialization, {1}};
    const LaunchConfiguration configuration{{static_cast<unsigned>(grid.groups), 1, 1},
                                            {static_cast<unsigned>(grid.group_size), 1, 1},
                                            static_cast<unsigned>(grid.shared_bytes),
                                            device.native_stream(),
                                            &dependent_launch,
                                            grid.starts_early && may_start_early_ ? 1U : 0U};
    driver().check(driver().launch_kernel(&configuration, handle_, values.data(), nullptr), "launching a kernel");
  }

 private:
  bool may_start_early_;
  void* handle_ = nullptr;
};

class CudaContext final : public Context {
 public:
  explicit CudaContext(const Gpu& gpu)
      : Context(gpu.describe(), {.shared_bytes = gpu.get_attribute(max_shared_memory_per_block_optin),
                                 .has_native_warps = true,
                                 .has_double_tensor_cores = gpu.architecture() == 80 || gpu.architecture() == 90 ||
                                                            gpu.architecture() == 100}),
        architecture_(gpu.architecture()) {
    cuda_.check(cuda_.primary_context_retain(&handle_, gpu.handle), "opening a device");
  }

  [[nodiscard]] void* native() const override { return handle_; }

  /// The legacy default stream, which is ordered with the work that the caller's plain CUDA code queues.
  [[nodiscard]] Stream default_stream() const override { return nullptr; }

  [[nodiscard]] StreamKey get_stream_key(Stream stream) const override {
    static thread_local const char this_thread = 0;
    const auto handle = reinterpret_cast<std::uintptr_t>(stream);
    if (stream == nullptr || handle == stream_legacy) return {};  // This stream is never destroyed or captured.
    StreamKey key{handle == stream_per_thread ? &this_thread : stream};
    const ScopedContext scope(handle_);
    int status = stream_capture_status_none;
    cuda_.check(cuda_.stream_get_capture_info(stream, &status, &key.id, &key.graph, nullptr, nullptr),
                "inspecting a stream");
    // cuStreamGetId would invalidate a capture.
    if (status == stream_capture_status_none) {
      key.graph = nullptr;
      cuda_.check(cuda_.stream_get_id(stream, &key.id), "identifying a stream");
    }
    return key;
  }

  void retain_in_graph(void* graph, const std::shared_ptr<void>& memory) override {
    const ScopedContext scope(handle_);
    graph_references_.add(graph, memory);
  }

  void free_graph_memory() override { graph_references_.drop_expired(); }

  std::shared_ptr<void> create_stream() override {
    const ScopedContext scope(handle_);
    void* stream = nullptr;
    cuda_.check(cuda_.stream_create(&stream, stream_non_blocking), "creating a stream");
    return {stream, cuda_.stream_destroy};
  }

  void synchronize(Stream stream) override {
    const ScopedContext scope(handle_);
    cuda_.check(cuda_.stream_synchronize(stream), "waiting for a stream");
  }

  [[nodiscard]] std::shared_ptr<void> make_current() const override {
    void* previous = nullptr;
    cuda_.context_get(&previous);
    if (previous == nullptr) cuda_.check(cuda_.context_set(handle_), "binding a thread");
    return previous == nullptr || previous == handle_ ? nullptr : std::make_shared<ScopedContext>(handle_);
  }

  void* allocate(int64_t bytes) override {
    free_graph_memory();
    const ScopedContext scope(handle_);
    const RelaxedCapture relaxed;
    void* memory = nullptr;
    const Result result = cuda_.mem_alloc(&memory, bytes);
    if (result == out_of_memory) return nullptr;
    cuda_.check(result, "allocating");
    return memory;
  }

  void free(void* memory) noexcept override {
    const ScopedContext scope(handle_);
    const RelaxedCapture relaxed;
    cuda_.mem_free(memory);
  }

  std::shared_ptr<void> allocate_pinned(int64_t bytes) override {
    const ScopedContext scope(handle_);
    void* memory = nullptr;
    const Result result = cuda_.mem_host_alloc(&memory, bytes, 0);
    if (result == out_of_memory) fail<OutOfMemory>("{} cannot pin {} bytes", info().name, bytes);
    cuda_.check(result, "allocating pinned memory");
    return {memory, [this](void* pinned) {
              const ScopedContext scope(handle_);
              cuda_.mem_free_host(pinned);
            }};
  }

  [[nodiscard]] bool is_pinned(const void* host) const override {
    const ScopedContext scope(handle_);
    unsigned type = 0;  // The query fails for memory that the driver doesn't know.
    return cuda_.pointer_get_attribute(&type, pointer_memory_type, host) == success && type == memory_type_host;
  }

  void start_upload(Stream stream, const void* from, Address to, int64_t bytes) override {
    const ScopedContext scope(handle_);
    cuda_.check(cuda_.memcpy_to_device(to_pointer(to), from, bytes, stream), "copying to the device");
  }

  void download(Stream stream, Address from, void* to, int64_t bytes) override {
    const ScopedContext scope(handle_);
    cuda_.check(cuda_.memcpy_to_host(to, to_pointer(from), bytes, stream), "copying from the device");
    synchronize(stream);
  }

  void copy(Stream stream, Address from, Address to, int64_t bytes) override {
    const ScopedContext scope(handle_);
    cuda_.check(cuda_.memcpy_on_device(to_pointer(to), to_pointer(from), bytes, stream), "copying on the device");
  }

  void fill(Stream stream, Address to, std::uint8_t byte, int64_t bytes) override {
    const ScopedContext scope(handle_);
    cuda_.check(cuda_.memset(to_pointer(to), byte, bytes, stream), "filling memory");
  }

 private:
  Module build(const KernelFile& file, const Specialization& specialization) override {
    const std::string binary = compiler_.compile(generate_source(file, specialization), architecture_);
    const ScopedContext scope(handle_);
    const RelaxedCapture relaxed;
    void* loaded = nullptr;
    cuda_.check(cuda_.module_load_data(&loaded, binary.data()), "loading kernels");
    // Programmatic dependent launch needs compute capability 9.0, and CUDA 12.3 to be captured in a graph.
    const bool may_start_early = architecture_ >= 90 && get_driver_version() >= 12030;
    Module module;
    for (const KernelDeclaration& kernel : file.declarations) {
      module.emplace(kernel.name,
                     std::make_unique<CudaKernel>(KernelSignature(file.path, kernel, specialization), loaded,
                                                  kernel.name, limits().shared_bytes, may_start_early));
    }
    return module;
  }

  const Driver& cuda_ = driver();
  int architecture_;
  const Nvrtc& compiler_ = get_compiler(architecture_);
  void* handle_ = nullptr;
  GraphReferences graph_references_;
};

int count_gpus() {
  int count = 0;
  driver().check(driver().device_get_count(&count), "counting devices");
  return count;
}

}  // namespace
}  // namespace cuda

std::vector<DeviceInfo> list_cuda_devices() {
  std::vector<DeviceInfo> usable;
  for (int index = 0, count = cuda::count_gpus(); index < count; ++index) {
    const cuda::Gpu gpu(index);
    if (gpu.architecture() < cuda::min_architecture) continue;
    try {
      cuda::get_compiler(gpu.architecture());
      usable.push_back(gpu.describe());
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): opening this GPU by name reports the cause
    }
  }
  return usable;
}

Context& get_cuda_context(int index) {
  static std::mutex mutex;
  static auto& opened = *new std::map<int, Context*>;
  const std::lock_guard lock(mutex);
  Context*& context = opened[index];
  if (context == nullptr) {
    const int count = cuda::count_gpus();
    if (index >= count) fail<DeviceError>("there is no cuda:{}: this machine has {} CUDA device(s)", index, count);
    const cuda::Gpu gpu(index);
    if (gpu.architecture() < cuda::min_architecture) {
      fail<DeviceError>("cuda:{} is older than compute capability 7.0; try it through OpenCL", index);
    }
    context = new cuda::CudaContext(gpu);
  }
  return *context;
}

}  // namespace sparsa::detail
