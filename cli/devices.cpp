#include <algorithm>

#include "commands.hpp"
#include "report.hpp"

namespace sparsa::cli {

void run_devices(const Options& options) {
  const std::vector<DeviceInfo> device_infos = devices();
  Json list = Json::array();
  for (const DeviceInfo& info : device_infos) {
    list.push_back({{"name", info.name},
                    {"model", info.model},
                    {"is_gpu", info.is_gpu},
                    {"has_double", info.has_double},
                    {"compute_units", info.compute_units},
                    {"memory_bytes", info.memory_bytes}});
    if (options.json) continue;
    std::cout << fmt::format("{:10}{}; {} compute units, {}{}\n", info.name, info.model, info.compute_units,
                             format_bytes(info.memory_bytes), info.has_double ? "" : ", no double precision");
  }
  if (options.json) return print_json(list);

  // For each GPU back end without a device, print the reason.
  for (const auto& [backend, name] : {std::pair(Backend::cuda, "cuda"), {Backend::opencl, "opencl"}}) {
    if (std::ranges::contains(device_infos, backend, &DeviceInfo::backend)) continue;
    try {
      std::ignore = Device(name);
    } catch (const DeviceError& error) {
      std::cerr << error.what() << '\n';
    }
  }
}

}  // namespace sparsa::cli
