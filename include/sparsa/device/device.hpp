#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace sparsa {

namespace detail {
class Context;
}

enum class Backend : std::uint8_t { cpu, cuda, opencl };

/// The properties of a device.
struct DeviceInfo {
  Backend backend = Backend::cpu;
  std::string name;   ///< The name that Device's constructor accepts, such as "cuda:0".
  std::string model;  ///< The vendor's name for the hardware.
  bool is_gpu = false;
  bool has_double = true;
  int compute_units = 1;
  std::int64_t memory_bytes = 0;
  int max_group_size = 1024;  ///< The maximum number of threads in a work-group. Kernels need 256.
};

/// A CPU or GPU together with one stream (an in-order work queue). Copies are cheap and share the stream.
class Device {
 public:
  /// The CPU.
  Device();

  /// Opens a device, on its default stream.
  /// @param name "cpu", "cuda[:n]" or "opencl[:n]".
  /// @throws InvalidArgument if `name` has another form.
  /// @throws DeviceError if the device is unavailable, with the reason.
  explicit Device(std::string_view name);

  /// The first CUDA device, or else the first OpenCL GPU that has float64 and work-groups of 256, or else the CPU.
  static Device best();

  /// The device and context of the caller's `cl_command_queue`, with that queue as the stream.
  /// @throws InvalidArgument if `queue` is null or out-of-order.
  static Device from_opencl_queue(void* queue);

  /// This device on the caller's `cudaStream_t` or `cl_command_queue`, which must outlive its use here.
  /// @throws InvalidArgument if `stream` is a queue of another OpenCL device or context, or is not null on the CPU.
  [[nodiscard]] Device on_stream(void* stream) const;

  /// This device on a newly created stream. The CPU has no streams: its operations are synchronous.
  [[nodiscard]] Device new_stream() const;

  /// Waits for all work on this stream.
  void synchronize() const;

  /// Returns to the driver the freed memory that Sparsa keeps for reuse.
  void release_cached_memory() const;

  [[nodiscard]] const DeviceInfo& info() const;
  [[nodiscard]] const std::string& name() const { return info().name; }
  [[nodiscard]] Backend backend() const { return info().backend; }

  /// The `CUstream` or `cl_command_queue`.
  [[nodiscard]] void* native_stream() const { return stream_.get(); }

  /// The `CUcontext` (always the primary one, shared with the CUDA runtime) or `cl_context`.
  [[nodiscard]] void* native_context() const;

  /// Whether arrays of one device can be used on the other. The streams may differ.
  [[nodiscard]] bool shares_memory_with(const Device& other) const { return context_ == other.context_; }

  /// Internal: the back end's state for this device.
  [[nodiscard]] detail::Context& context() const { return *context_; }

 private:
  explicit Device(detail::Context& context);
  Device(detail::Context& context, std::shared_ptr<void> stream);

  detail::Context* context_;
  std::shared_ptr<void> stream_;
};

/// Every device that can be used on this machine, the CPU first.
std::vector<DeviceInfo> devices();

}  // namespace sparsa
