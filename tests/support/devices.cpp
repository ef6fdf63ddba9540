#include "support/devices.hpp"

#include <cstdlib>
#include <sstream>

namespace sparsa::test {

std::vector<std::string> get_device_names() {
  std::vector<std::string> names;
  if (const char* variable = std::getenv("SPARSA_TEST_DEVICES")) {
    std::istringstream list(variable);
    for (std::string name; std::getline(list, name, ',');) names.push_back(name);
    return names;
  }
  for (const DeviceInfo& info : devices()) {
    if (info.name == "cpu" || info.name.ends_with(":0")) names.push_back(info.name);
  }
  return names;
}

bool is_quick() { return std::getenv("SPARSA_TEST_QUICK") != nullptr; }

}  // namespace sparsa::test
