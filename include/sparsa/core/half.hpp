// The two 16-bit storage types. They convert to and from float, rounding to nearest and ties to even.
#pragma once

#include <bit>
#include <cstdint>

namespace sparsa {

/// IEEE binary16, bit-compatible with CUDA's `__half`.
struct Half {
  Half() = default;
  constexpr Half(float value) {
    const auto float_bits = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = float_bits & 0x7fffffff;
    // Adding 0.5 shifts the mantissa of a subnormal result into the float's low bits, and rounds it.
    const std::uint32_t subnormal = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000;
    const std::uint32_t normal = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
    const std::uint32_t unsigned_bits = magnitude > 0x7f800000    ? 0x7e00
                                        : magnitude >= 0x477ff000 ? 0x7c00
                                        : magnitude < 0x38800000  ? subnormal
                                                                  : normal;
    bits = static_cast<std::uint16_t>((float_bits >> 16 & 0x8000) | unsigned_bits);
  }

  constexpr operator float() const {
    const std::uint32_t magnitude = bits & 0x7fffU;
    const std::uint32_t unsigned_bits = magnitude < 0x400
                                            ? std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F)
                                            : (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000 : 0x38000000);
    return std::bit_cast<float>((bits & 0x8000U) << 16 | unsigned_bits);
  }

  std::uint16_t bits;
};

/// bfloat16: the upper 16 bits of a float.
struct BFloat16 {
  BFloat16() = default;
  constexpr BFloat16(float value) {
    const auto float_bits = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (float_bits & 0x7fffffff) > 0x7f800000;
    bits = static_cast<std::uint16_t>(is_nan ? 0x7fc0 : (float_bits + 0x7fff + (float_bits >> 16 & 1)) >> 16);
  }

  constexpr operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

  std::uint16_t bits;
};

}  // namespace sparsa
