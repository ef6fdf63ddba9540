// Text and JSON output helpers for the subcommands.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <complex>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sparsa/sparsa.hpp>

namespace sparsa::cli {

using Json = nlohmann::ordered_json;

/// Prints `json` on one line. Invalid UTF-8, as in a file name, is replaced.
inline void print_json(const Json& json) {
  std::cout << json.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}

/// JSON has no infinity or NaN, so those are strings. A complex number is [real, imaginary].
inline Json to_json(double value) { return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value)); }
inline Json to_json(std::complex<double> value) { return Json::array({to_json(value.real()), to_json(value.imag())}); }

Json describe_as_json(const auto& a) {
  return {{"rows", a.shape().rows}, {"columns", a.shape().columns}, {"entries", a.nnz()}, {"type", name_of(a.type())}};
}

std::string format_summary(const auto& a) {
  return fmt::format("{} x {}, {} entries, {}", a.shape().rows, a.shape().columns, a.nnz(), name_of(a.type()));
}

inline std::string format_location(const Device& device, const Communicator& communicator) {
  return communicator.size() == 1 ? device.name()
                                  : fmt::format("{} ranks, the first on {}", communicator.size(), device.name());
}

inline std::string format_bytes(std::int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  return size < 1e6   ? fmt::format("{:.1f} kB", size / 1e3)
         : size < 1e9 ? fmt::format("{:.1f} MB", size / 1e6)
                      : fmt::format("{:.1f} GB", size / 1e9);
}

/// Copies an array on any device to a host vector. The array's type must be promotable to `T`.
template <class T>
std::vector<T> copy_to_host(const Array& array) {
  return array.to(Device()).converted(type_of<T>).template to_vector<T>();
}

inline Json elements_as_json(const Array& y) {
  Json list = Json::array();
  if (is_integer(y.type())) {
    list = copy_to_host<std::int64_t>(y);
  } else {
    for (const std::complex<double> value : copy_to_host<std::complex<double>>(y)) {
      list.push_back(is_complex(y.type()) ? to_json(value) : to_json(value.real()));
    }
  }
  return list;
}

}  // namespace sparsa::cli
