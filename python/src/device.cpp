// Binds Device and the list of devices.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"

namespace sparsa::python {

using namespace nb::literals;

void bind_device(nb::module_& module) {
  nb::class_<DeviceInfo>(module, "DeviceInfo", "A device that Sparsa can use.")
      .def_ro("name", &DeviceInfo::name, "The name to pass as `device=`, such as 'cuda:0'.")
      .def_ro("model", &DeviceInfo::model)
      .def_ro("is_gpu", &DeviceInfo::is_gpu)
      .def_ro("has_double", &DeviceInfo::has_double)
      .def_ro("compute_units", &DeviceInfo::compute_units)
      .def_ro("memory_bytes", &DeviceInfo::memory_bytes)
      .def("__str__", [](const DeviceInfo& info) { return info.name; })
      .def("__repr__", [](const DeviceInfo& info) { return "<" + info.name + ": " + info.model + ">"; });
  module.def("devices", &devices, WithoutGil(), "Lists the usable devices of this machine, the CPU first.");

  nb::class_<Device>(module, "Device")
      .def(nb::init<std::string_view>(), "name"_a, WithoutGil())
      .def_prop_ro("name", &Device::name)
      .def(
          "on_stream",
          [](const Device& device, std::uintptr_t stream) {
            return device.on_stream(reinterpret_cast<void*>(stream));  // NOLINT(performance-no-int-to-ptr)
          },
          "stream"_a)
      .def("synchronize", &Device::synchronize, WithoutGil())
      .def("release_cached_memory", &Device::release_cached_memory, WithoutGil());
}

}  // namespace sparsa::python
