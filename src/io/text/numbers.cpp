#include "io/text/numbers.hpp"

#include <fast_float/fast_float.h>

#include <clocale>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "sparsa/core/type.hpp"

namespace sparsa::detail::io {

template <std::floating_point T>
[[gnu::flatten]] const char* try_parse_number(std::string_view text, T& value) {
  // Older releases of fast_float report an overflow as an infinity, without an error.
  const auto [end, error] = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && !std::isinf(value) ? end : nullptr;
}

template const char* try_parse_number(std::string_view, float&);
template const char* try_parse_number(std::string_view, double&);

template <class T>
T parse_number_fallback(std::string_view token, std::string_view field_name) {
  if (token.empty()) fail<LineParseError>("the {} is missing", field_name);
  std::string normalized(token);
  std::ranges::replace_if(normalized, [](char c) { return c == 'd' || c == 'D'; }, 'e');
  static const locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  char* end = nullptr;
  // A long double represents every 64-bit integer exactly, and its range distinguishes an overflow from an infinity.
  const long double wide = strtold_l(normalized.c_str(), &end, c_locale);
  if (end != normalized.data() + normalized.size() || normalized.find_first_of("xX") != std::string::npos) {
    const bool has_comma = token.contains(',');
    fail<LineParseError>("the {} {} is not a number{}", field_name, quote_excerpt(token),
                         has_comma ? "; separate numbers with spaces, and write decimals with a point" : "");
  }
  using Limits = std::numeric_limits<T>;
  if constexpr (std::integral<T>) {
    if (wide != std::trunc(wide)) {
      fail<LineParseError>("the {} {} is not an integer{}", field_name, quote_excerpt(token),
                           field_name.ends_with("weight") ? "; read the file with dtype=float (--type float64)" : "");
    }
    if (wide >= Limits::min() && wide <= Limits::max()) return static_cast<T>(wide);
  } else if constexpr (std::same_as<T, double>) {
    return strtod_l(normalized.c_str(), nullptr, c_locale);
  } else {
    const float value = strtof_l(normalized.c_str(), nullptr, c_locale);
    if (!std::isinf(value) || std::abs(wide) > std::numeric_limits<double>::max()) return value;
  }
  fail<LineParseError>("the {} {} is out of range for {}", field_name, quote_excerpt(token), name_of(type_of<T>));
}

template std::int32_t parse_number_fallback(std::string_view, std::string_view);
template std::int64_t parse_number_fallback(std::string_view, std::string_view);
template float parse_number_fallback(std::string_view, std::string_view);
template double parse_number_fallback(std::string_view, std::string_view);

}  // namespace sparsa::detail::io
