#include "device/context.hpp"

#include "core/fail.hpp"

namespace sparsa::detail {

Context::Context(DeviceInfo info, GroupLimits limits)
    : info_(std::move(info)), limits_(limits), pool_(*this, info_.memory_bytes / MemoryPool::cache_divisor) {}

const Module& Context::module(const KernelFile& file, const Specialization& specialization) {
  LazyModule& lazy = [&]() -> LazyModule& {
    const std::lock_guard lock(modules_mutex_);
    return modules_[&file][specialization];
  }();
  const std::lock_guard lock(lazy.mutex);
  if (lazy.built) return *lazy.built;
  for (const auto& [alias, type] : specialization.types) {
    if (!info_.has_double && (type == Type::float64 || type == Type::complex128)) {
      fail<DeviceError>("{} ({}) has no double precision, so it cannot compute in {}: use float32 or complex64",
                        info_.name, info_.model, name_of(type));
    }
  }
  return lazy.built.emplace(build(file, specialization));
}

std::vector<std::string> Context::get_built_sources() {
  const std::lock_guard lock(modules_mutex_);
  std::vector<std::string> sources;
  for (auto& [file, variants] : modules_) {
    for (auto& [specialization, lazy] : variants) {
      const std::lock_guard built(lazy.mutex);
      if (lazy.built) sources.push_back(generate_source(*file, specialization));
    }
  }
  return sources;
}

Array allocate_pinned_array(Type type, int64_t size, const Device& device) {
  const std::shared_ptr<void> memory = size > 0 ? device.context().allocate_pinned(size * size_of(type)) : nullptr;
  return Array::view({.address = {memory.get()}, .type = type, .size = size, .owner = memory}, Device());
}

}  // namespace sparsa::detail
