// Parsers for numbers in text. A function with a `field_name` parameter throws LineParseError if the token is not a
// valid number of the requested type, and calls the number `field_name` in the message.
#pragma once

#include <bit>
#include <charconv>
#include <concepts>
#include <cstring>

#include "io/text/text_cursor.hpp"

namespace sparsa::detail::io {

/// The slow path, for rare notations: a plus sign, Fortran's 1D3, integers written as 2.0 or 1e3, and magnitudes beyond
/// double precision, which become infinity or zero.
template <class T>
T parse_number_fallback(std::string_view token, std::string_view field_name);

/// Returns the value and the digit count of up to eight leading digits of `text`. The count is 0 if `text` has at most
/// eight characters. The digits are converted within one 64-bit word (SWAR), because a loop over them mispredicts its
/// exit branch.
inline std::pair<int64_t, int> parse_leading_digits(std::string_view text) {
  if (text.size() <= 8 || std::endian::native != std::endian::little) return {};
  constexpr std::uint64_t each_byte = 0x0101010101010101;
  std::uint64_t word = 0;
  std::memcpy(&word, text.data(), 8);
  word ^= '0' * each_byte;
  const int count = std::countr_zero((word | (word + 6 * each_byte)) & 0xf0 * each_byte) / 8;
  word <<= (64 - 8 * count) % 64;
  word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
  word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
  return {(word * 10000 + (word >> 32)) & 0xffffffff, count};
}

/// The fast path: parses the std::from_chars notation at the start of `text` into `value`. Returns the end of the
/// number, or null if there is none or it is out of range for T.
template <std::integral T>
const char* try_parse_number(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() ? end : nullptr;
}

/// The fast path for floating-point numbers. Not inlined, because its code is too large for each parser's loop.
template <std::floating_point T>
[[gnu::noinline]] const char* try_parse_number(std::string_view text, T& value);

/// Consumes the next token of `cursor` as a number.
template <class T>
T parse_number(TextCursor& cursor, std::string_view field_name) {
  cursor.peek();
  const std::string_view rest = cursor.rest();
  if constexpr (std::same_as<T, int64_t>) {
    // Indices are most of the numbers in a file.
    const auto [number, digit_count] = parse_leading_digits(rest);
    if (digit_count > 0 && TextCursor::is_token_end(rest[digit_count])) {
      cursor.move_to(rest.data() + digit_count);
      return number;
    }
  }
  T value{};
  const char* end = try_parse_number(rest, value);
  if (end == nullptr || !TextCursor::is_token_end(*end))
    return parse_number_fallback<T>(cursor.read_token(), field_name);
  cursor.move_to(end);
  return value;
}

/// Parses all of `token` as a number.
template <class T>
T parse_token(std::string_view token, std::string_view field_name) {
  T value{};
  const char* end = try_parse_number(token, value);
  return end != nullptr && end == token.data() + token.size() ? value : parse_number_fallback<T>(token, field_name);
}

/// Consumes the next token of `cursor` as a non-negative integer.
inline int64_t parse_count(TextCursor& cursor, std::string_view field_name) {
  const auto count = parse_number<int64_t>(cursor, field_name);
  if (count < 0) fail<LineParseError>("the {} must be >= 0, got {}", field_name, count);
  return count;
}

/// Consumes a one-based index in [1, extent], and returns it zero-based.
inline int64_t parse_one_based_index(TextCursor& cursor, std::string_view field_name, int64_t extent) {
  const auto index = parse_number<int64_t>(cursor, field_name);
  if (index < 1 || index > extent) {
    fail<LineParseError>("the {} {} is outside 1 to {}{}", field_name, index, extent,
                         index == 0 ? ": indices count from 1" : "");
  }
  return index - 1;
}

}  // namespace sparsa::detail::io
