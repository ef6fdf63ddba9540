// The host interface for compiling and launching kernels.
#pragma once

#include <map>
#include <mutex>
#include <string_view>

#include "core/fail.hpp"
#include "device/context.hpp"
#include "kernels.hpp"

namespace sparsa::detail {

/// WARP_SIZE in the kernel dialect.
constexpr int warp_size = 32;

/// The number of warps per group for a kernel whose warps diverge from each other: `requested` with native warps, and
/// otherwise 1, because emulated warps share the group's barriers.
inline int limit_independent_warps(const Device& device, int requested) {
  return device.context().limits().has_native_warps ? requested : 1;
}

/// A handle to a compiled kernel. Each launch throws an Error if its arguments do not match the kernel's parameters.
class Kernel {
 public:
  explicit Kernel(CompiledKernel& compiled) : compiled_(&compiled) {}

  /// Queues an item kernel over `items` items, which become its first argument.
  template <class... Args>
  void for_each(const Device& device, int64_t items, const Args&... args) const {
    launch(device, {divide_up(items, item_group_size), item_group_size}, items, args...);
  }

  /// Queues an item kernel whose items are expensive enough for the CPU to parallelize over as few as two per task.
  template <class... Args>
  void for_each_task(const Device& device, int64_t items, const Args&... args) const {
    launch(device, {.groups = divide_up(items, item_group_size), .group_size = item_group_size, .host_grain = 2}, items,
           args...);
  }

  /// Queues a group kernel.
  template <class... Args>
  void launch(const Device& device, const Grid& grid, const Args&... args) const {
    static_assert(sizeof...(args) <= max_kernel_arguments);
    const Argument arguments[] = {Argument(args)...};
    compiled_->launch(device, grid, arguments);
  }

  /// Queues a kernel with `args` followed by `extra`, such as the arguments for its EXTRA_PARAMETERS.
  template <class... Args>
  void launch_with(std::span<const Argument> extra, const Device& device, const Grid& grid, const Args&... args) const {
    if (extra.empty()) return launch(device, grid, args...);
    std::vector<Argument> arguments;
    arguments.reserve(sizeof...(args) + extra.size());
    (arguments.emplace_back(args), ...);
    arguments.append_range(extra);
    compiled_->launch(device, grid, arguments);
  }

 private:
  static constexpr int item_group_size = portable_group_size;

  CompiledKernel* compiled_;
};

/// A specialized kernel file, bound to a stream.
class Program {
 public:
  Program(const Device& device, const KernelFile& file, const Specialization& specialization = {})
      : device_(device), file_(&file), module_(&device.context().module(file, specialization)) {}

  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] Kernel kernel(std::string_view name) const {
    const auto found = module_->find(name);
    if (found == module_->end()) fail<Error>("{} has no kernel named {}", file_->path, name);
    return Kernel(*found->second);
  }

  template <class... Args>
  void for_each(std::string_view name, int64_t items, const Args&... args) const {
    kernel(name).for_each(device_, items, args...);
  }

  template <class... Args>
  void launch(std::string_view name, const Grid& grid, const Args&... args) const {
    kernel(name).launch(device_, grid, args...);
  }

 private:
  Device device_;
  const KernelFile* file_;
  const Module* module_;
};

/// A thread-safe cache of kernels under a small key. Looking one up by its Specialization takes about as long as a
/// launch.
template <class Key, class Value = Kernel>
class KernelMemo {
 public:
  template <class Create>
  const Value& get(const Key& key, const Create& create) const {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(key);
    return found != entries_.end() ? found->second : entries_.emplace(key, create()).first->second;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::map<Key, Value> entries_;
};

}  // namespace sparsa::detail
