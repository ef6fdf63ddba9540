#include "sparsa/device/device.hpp"

#include <algorithm>
#include <charconv>
#include <functional>

#include "core/fail.hpp"
#include "device/context.hpp"

namespace sparsa {
namespace detail::backends {
namespace {

/// Wraps `stream` in a shared_ptr that does not own it.
std::shared_ptr<void> borrow_stream(void* stream) { return {std::shared_ptr<void>(), stream}; }

Context& find_context(std::string_view name) {
  const std::string_view backend = name.substr(0, name.find(':'));
  int index = 0;
  bool well_formed = true;
  if (backend.size() < name.size()) {
    const auto [end, error] = std::from_chars(name.data() + backend.size() + 1, name.data() + name.size(), index);
    well_formed = error == std::errc() && end == name.data() + name.size() && index >= 0;
  }
  if (well_formed && backend == "cpu" && index == 0) return get_cpu_context();
  if (well_formed && backend == "cuda") return get_cuda_context(index);
  if (well_formed && backend == "opencl") return get_opencl_context(index);
  fail(R"(unknown device "{}": use "cpu", "cuda[:n]" or "opencl[:n]")", name);
}

std::vector<DeviceInfo> list_or_empty(std::vector<DeviceInfo> (*list)()) {
  try {
    return list();
  } catch (const DeviceError&) {
    return {};
  }
}

bool runs_every_kernel(const DeviceInfo& info) { return info.has_double && info.max_group_size >= portable_group_size; }

}  // namespace
}  // namespace detail::backends

Device::Device() : context_(&detail::get_cpu_context()) {}
Device::Device(std::string_view name) : Device(detail::backends::find_context(name)) {}
Device::Device(detail::Context& context) : Device(context, detail::backends::borrow_stream(context.default_stream())) {}
Device::Device(detail::Context& context, std::shared_ptr<void> stream)
    : context_(&context), stream_(std::move(stream)) {}

Device detail::select_device(std::string_view name, int n) {
  for (const auto& [backend, list] : {std::pair("cuda", &list_cuda_devices), {"opencl", &list_opencl_devices}}) {
    if (!name.empty() && name != backend) continue;
    std::vector<DeviceInfo> listed = detail::backends::list_or_empty(list);
    // If `name` requests this back end, a criterion that none of its devices meets is ignored.
    for (const auto criterion :
         {&detail::backends::runs_every_kernel, +[](const DeviceInfo& info) { return info.is_gpu; }}) {
      if (name.empty() || std::ranges::any_of(listed, criterion)) std::erase_if(listed, std::not_fn(criterion));
    }
    if (!listed.empty()) return Device(listed[n % listed.size()].name);
  }
  return name.empty() ? Device() : Device(name);
}

Device Device::best() { return detail::select_device({}, 0); }

Device Device::from_opencl_queue(void* queue) {
  return {detail::get_opencl_queue_context(queue), detail::backends::borrow_stream(queue)};
}

Device Device::on_stream(void* stream) const {
  if (backend() == Backend::cpu && stream != nullptr) detail::fail("on_stream: the CPU has no streams");
  if (backend() == Backend::opencl && &detail::get_opencl_queue_context(stream) != context_) {
    detail::fail("on_stream: the queue does not belong to {} and its context; use Device::from_opencl_queue", name());
  }
  return {*context_, detail::backends::borrow_stream(stream)};
}

Device Device::new_stream() const { return {*context_, context_->create_stream()}; }
void Device::synchronize() const { context_->synchronize(native_stream()); }
void Device::release_cached_memory() const { context_->pool().release(); }
const DeviceInfo& Device::info() const { return context_->info(); }
void* Device::native_context() const { return context_->native(); }

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> all{Device().info()};
  for (const auto list : {detail::list_cuda_devices, detail::list_opencl_devices}) {
    for (DeviceInfo& info : detail::backends::list_or_empty(list)) all.push_back(std::move(info));
  }
  return all;
}

}  // namespace sparsa
