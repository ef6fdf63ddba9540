#pragma once

#include <bit>
#include <cstdint>

namespace sparsa::detail {

using std::int32_t;
using std::int64_t;

constexpr int64_t divide_up(int64_t count, int64_t step) { return (count + step - 1) / step; }
constexpr int64_t round_up(int64_t count, int64_t step) { return divide_up(count, step) * step; }

/// The number of bits needed to represent every integer in [0, count).
constexpr int ceil_log2(int64_t count) {
  return count <= 1 ? 0 : static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count - 1)));
}

/// The smallest power of two that is >= `count`.
constexpr int64_t ceil_power_of_two(int64_t count) { return int64_t{1} << ceil_log2(count); }

}  // namespace sparsa::detail
