#pragma once

#include <string_view>

namespace sparsa {

/// The build and the Python package read the version from this line.
inline constexpr std::string_view version = "0.1.0";

}  // namespace sparsa
