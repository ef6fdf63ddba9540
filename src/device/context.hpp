// The interface that each back end implements: memory, streams, compilation and kernel launch.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/integers.hpp"
#include "device/kernel_signature.hpp"
#include "device/kernel_source.hpp"
#include "device/memory_pool.hpp"
#include "sparsa/core/scalar.hpp"
#include "sparsa/device/array.hpp"

namespace sparsa::detail {

using Stream = void*;

constexpr std::size_t max_kernel_arguments = 160;

/// A launch configuration. A group is a CUDA thread block or an OpenCL work-group.
struct Grid {
  int64_t groups = 0;
  int group_size = 0;
  int64_t shared_bytes = 0;  ///< Dynamic shared memory per group: the size of `group_memory`.

  /// Allows CUDA's programmatic dependent launch: the kernel may start before the previous one on the stream has ended.
  /// Each group must then call `wait_for_previous_kernel`.
  bool starts_early = false;

  int64_t host_grain = 4096;  ///< The minimum number of items per task on the CPU.
};

/// One kernel of a module, loaded on a device.
class CompiledKernel {
 public:
  explicit CompiledKernel(KernelSignature signature) : signature_(std::move(signature)) {}
  virtual ~CompiledKernel() = default;

  /// Checks `arguments` against the signature, and queues the kernel on `device`'s stream. An empty grid does neither.
  void launch(const Device& device, const Grid& grid, std::span<const Argument> arguments) {
    if (grid.groups <= 0) return;
    signature_.check_arguments(arguments);
    enqueue(device, grid, arguments);
  }

 private:
  virtual void enqueue(const Device& device, const Grid& grid, std::span<const Argument> arguments) = 0;

  KernelSignature signature_;
};

/// The kernels of one specialized file, by name.
using Module = std::map<std::string, std::unique_ptr<CompiledKernel>, std::less<>>;

/// The hardware properties that determine plan layouts and launch configurations.
struct GroupLimits {
  int64_t shared_bytes = 0;       ///< The maximum shared memory per group.
  bool has_native_warps = false;  ///< If false, emulated warps use 16 bytes of shared memory per thread.
  bool has_long_atomics = true;
  bool has_double_tensor_cores = false;  ///< At full throughput, as on an A100, H100 or B200.
};

/// The state of one device, shared by all its streams. A context is never destroyed, because drivers may be unloaded
/// before static destructors run.
class Context {
 public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context() = default;

  [[nodiscard]] const DeviceInfo& info() const { return info_; }
  [[nodiscard]] const GroupLimits& limits() const { return limits_; }
  [[nodiscard]] MemoryPool& pool() { return pool_; }

  /// Returns the module, compiling it on first use. Threads can compile different modules concurrently.
  const Module& module(const KernelFile& file, const Specialization& specialization);

  /// For tests: the source of each module built so far, without the dialect's prelude.
  [[nodiscard]] std::vector<std::string> get_built_sources();

  [[nodiscard]] virtual void* native() const = 0;
  [[nodiscard]] virtual Stream default_stream() const = 0;
  virtual std::shared_ptr<void> create_stream() = 0;
  virtual void synchronize(Stream stream) = 0;

  /// Submits the queued work to the device, without waiting for it.
  virtual void flush(Stream /*stream*/) {}

  /// Makes the context current on this thread, for another library that receives the device's memory. The previous
  /// context is restored when the result is destroyed. A thread that had none keeps this one, because MPI uses it in
  /// later calls.
  [[nodiscard]] virtual std::shared_ptr<void> make_current() const { return nullptr; }

  /// A value that is equal for two calls only if the work that follows them on `stream` runs in order.
  [[nodiscard]] virtual StreamKey get_stream_key(Stream stream) const { return {stream}; }

  /// Keeps `memory` alive until the CUDA graph `graph`, and each executable graph made from it, is destroyed.
  virtual void retain_in_graph(void* /*graph*/, const std::shared_ptr<void>& /*memory*/) {}

  /// Drops the references of destroyed graphs.
  virtual void free_graph_memory() {}

  /// Returns null if the device is out of memory.
  virtual void* allocate(int64_t bytes) = 0;
  virtual void free(void* memory) noexcept = 0;

  /// Allocates pinned (page-locked) host memory, which the device reads at full bus bandwidth.
  virtual std::shared_ptr<void> allocate_pinned(int64_t bytes) = 0;
  [[nodiscard]] virtual bool is_pinned(const void* /*host*/) const { return false; }

  /// Copies from the device to the host, and blocks until the copy is complete.
  virtual void download(Stream stream, Address from, void* to, int64_t bytes) = 0;

  /// Asynchronous operations on `stream`. An upload's source must not change until the stream has been synchronized.
  virtual void start_upload(Stream stream, const void* from, Address to, int64_t bytes) = 0;
  virtual void copy(Stream stream, Address from, Address to, int64_t bytes) = 0;
  virtual void fill(Stream stream, Address to, std::uint8_t byte, int64_t bytes) = 0;

 protected:
  Context(DeviceInfo info, GroupLimits limits);
  virtual Module build(const KernelFile& file, const Specialization& specialization) = 0;

 private:
  struct LazyModule {
    std::mutex mutex;
    std::optional<Module> built;
  };

  DeviceInfo info_;
  GroupLimits limits_;
  MemoryPool pool_;
  std::mutex modules_mutex_;
  std::map<const KernelFile*, std::map<Specialization, LazyModule>> modules_;
};

/// The largest work-group that kernels use on a device without native warps.
constexpr int portable_group_size = 256;

inline StreamKey get_stream_key(const Device& device) {
  return device.context().get_stream_key(device.native_stream());
}

/// The back ends' entry points. Each throws a DeviceError with the reason if its device is unavailable.
Context& get_cpu_context();
std::vector<DeviceInfo> list_cuda_devices();
Context& get_cuda_context(int index);
std::vector<DeviceInfo> list_opencl_devices();
Context& get_opencl_context(int index);
Context& get_opencl_queue_context(Stream queue);

/// Selects a device for the n-th process of a node. If `name` is "cuda" or "opencl", returns that back end's n-th
/// suitable device, modulo their count. If `name` is empty, does so for the back end that `Device::best` chooses. Any
/// other name is opened as given.
Device select_device(std::string_view name, int n);

/// Allocates a host array in memory that is pinned for `device`.
Array allocate_pinned_array(Type type, int64_t size, const Device& device);

inline void* to_pointer(Address address) { return static_cast<std::byte*>(address.base) + address.offset; }

/// The byte address of the array's first element, modulo `bytes`. An OpenCL buffer's base counts as aligned, because
/// OpenCL aligns it for its widest type.
inline int64_t get_misalignment(const Array& array, int64_t bytes) {
  const Address address = array.address();
  const auto base = array.device().backend() == Backend::opencl ? 0 : reinterpret_cast<std::intptr_t>(address.base);
  return (base + address.offset) % bytes;
}

inline bool is_same_view(const Array& a, const Array& b) {
  return a.address().base == b.address().base && a.address().offset == b.address().offset && a.stride() == b.stride() &&
         a.type() == b.type();
}

/// The address of element `index` of a contiguous host array.
inline std::byte* get_host_pointer(const Array& array, int64_t index) {
  return static_cast<std::byte*>(to_pointer(array.address())) + index * size_of(array.type());
}

}  // namespace sparsa::detail
