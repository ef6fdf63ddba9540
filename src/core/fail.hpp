#pragma once

#include <fmt/format.h>

#include <utility>

#include "sparsa/core/error.hpp"

namespace sparsa::detail {

/// Throws an Exception with a formatted message. It is cold and not inlined, to keep the callers' success paths small.
template <class Exception = InvalidArgument, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Exception(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace sparsa::detail
