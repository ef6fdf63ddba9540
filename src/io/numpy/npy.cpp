#include "io/numpy/npy.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "core/dispatch.hpp"
#include "device/context.hpp"
#include "formats/checks.hpp"
#include "io/entry_list.hpp"
#include "io/text/text_cursor.hpp"

namespace sparsa::detail::io {
namespace {

static_assert(std::endian::native == std::endian::little);

/// NumPy applies the same limit.
constexpr std::size_t max_npy_header_bytes = 10000;

std::string read_exactly(ByteSource& source, std::size_t size) {
  std::string bytes(size, '\0');
  if (source.read(bytes.data(), size) != size) fail("the .npy data is truncated");
  return bytes;
}

std::string read_header(ByteSource& source) {
  std::string start(npy_magic.size() + 2, '\0');
  source.read(start.data(), start.size());
  if (!start.starts_with(npy_magic)) fail("the file is not in NumPy's .npy format");
  const int version = static_cast<unsigned char>(start[npy_magic.size()]);
  if (version < 1 || version > 3) fail("the .npy format version must be 1, 2 or 3, got {}", version);
  std::uint32_t size = 0;
  const std::string size_bytes = read_exactly(source, version == 1 ? 2 : 4);
  std::ranges::copy(size_bytes, reinterpret_cast<char*>(&size));
  if (size > max_npy_header_bytes)
    fail("the .npy header has {} bytes, and may have at most {}", size, max_npy_header_bytes);
  return read_exactly(source, size);
}

[[noreturn]] void throw_invalid_field(std::string_view header, std::string_view key) {
  fail("the .npy header has no {} that Sparsa can read: {}", key, quote_excerpt(header));
}

/// Returns the suffix of `header`, a Python dictionary literal, that starts at the value of `key`.
std::string_view find_field(std::string_view header, std::string_view key) {
  const std::size_t position = std::min(header.find(fmt::format("'{}'", key)), header.find(fmt::format("\"{}\"", key)));
  const std::size_t value =
      position == std::string_view::npos ? position : header.find_first_not_of(": ", position + key.size() + 2);
  if (value == std::string_view::npos) throw_invalid_field(header, key);
  return header.substr(value);
}

/// Returns the descr field: a byte order, a kind and a size of one or two digits, such as <f8.
std::string_view parse_descr(std::string_view header) {
  const std::string_view field = find_field(header, "descr");
  const std::size_t end = field.find_first_not_of("0123456789", 3);
  if ((end != 4 && end != 5) || field.find_first_of("'\"") != 0 || field[end] != field[0] ||
      field.find_first_of("<>|=") != 1 || field.find_first_of("biufcSU") != 2 || field[3] == '0') {
    throw_invalid_field(header, "descr");
  }
  return field.substr(1, end - 1);
}

std::vector<int64_t> parse_shape(std::string_view header) {
  const std::string_view field = find_field(header, "shape");
  const std::size_t closing_index = field.find_first_not_of("0123456789L, ", 1);
  if (field[0] != '(' || closing_index > 200 || field[closing_index] != ')') throw_invalid_field(header, "shape");
  const std::string_view text = field.substr(1, closing_index - 1);
  std::vector<int64_t> shape;
  for (const char *position = text.data(), *end = position + text.size(); position < end; ++position) {
    if (*position < '0' || *position > '9') continue;
    const auto [number_end, error] = std::from_chars(position, end, shape.emplace_back());
    if (error != std::errc()) fail("the shape ({}) is too large", text);
    position = number_end;
  }
  return shape;
}

/// Reads `size` bytes into a buffer that grows as they arrive, so that a false header cannot force a large allocation.
/// `preceding_bytes` and `declared_bytes` refer to the whole array, and serve only the error message.
Array read_bytes(ByteSource& source, int64_t size, int64_t preceding_bytes, int64_t declared_bytes) {
  constexpr int64_t chunk_bytes = 1 << 24;
  GrowingArray bytes(Type::int8);
  for (int64_t offset = 0; offset < size; offset += chunk_bytes) {
    const int64_t count = std::min(chunk_bytes, size - offset);
    bytes.resize(offset + count);
    const std::size_t read_count = source.read(static_cast<char*>(bytes.view().address().base) + offset, count);
    if (std::cmp_less(read_count, count))
      fail("the data ends after {} of the {} bytes that the header declares", preceding_bytes + offset + read_count,
           declared_bytes);
    source.report_progress();
  }
  return bytes.view();
}

Array reinterpret_bytes(const Array& bytes, Type type) {
  return Array::view({.address = bytes.address(),
                      .type = type,
                      .size = bytes.size() / size_of(type),
                      .owner = std::make_shared<Array>(bytes)},
                     {});
}

template <class Narrow, class Wide>
Array widen_elements(const Array& bytes) {
  Array wide = Array::uninitialized(type_of<Wide>, bytes.size() / static_cast<int64_t>(sizeof(Narrow)));
  std::copy_n(static_cast<const Narrow*>(bytes.address().base), wide.size(), wide.data<Wide>());
  return wide;
}

/// Interprets little-endian `bytes` as elements of NumPy's `type_code`, widened to a matrix value type.
Array decode_npy_elements(const Array& bytes, const std::string& type_code) {
  if (type_code == "b1" || type_code == "u1") return widen_elements<std::uint8_t, int32_t>(bytes);
  if (type_code == "u2") return widen_elements<std::uint16_t, int32_t>(bytes);
  if (type_code == "u4") return widen_elements<std::uint32_t, int64_t>(bytes);
  if (type_code == "f2") return reinterpret_bytes(bytes, Type::float16).converted(Type::float32);
  if (type_code == "u8" && find_first_out_of_range(reinterpret_bytes(bytes, Type::int64), INT64_MAX))
    fail("a uint64 element is out of range for int64");
  for (auto type = Type::int8; type <= Type::complex128; type = Type(std::to_underlying(type) + 1)) {
    if (format_npy_descr(type).substr(1) != (type_code == "u8" ? "i8" : type_code)) continue;
    return is_value(type) ? reinterpret_bytes(bytes, type) : reinterpret_bytes(bytes, type).converted(Type::int32);
  }
  fail("the element type {} is not supported", quote_excerpt(type_code));
}

}  // namespace

Shape NpyArray::matrix_shape() const {
  if (elements.type() == Type::none) fail("the array holds strings, not numbers");
  if (shape.empty() || shape.size() > 2) fail("the array has {} dimensions, expected 1 or 2", shape.size());
  return {shape[0], shape.size() == 2 ? shape[1] : 1};
}

NpyReader::NpyReader(ByteSource& source) : source_(source) {
  const std::string header = read_header(source);
  const std::string_view type = parse_descr(header);
  type_code_ = type.substr(1);
  is_big_endian_ = type[0] == '>';
  element_bytes_ = std::stoi(type_code_.substr(1)) * (type_code_[0] == 'U' ? 4 : 1);
  header_.shape = parse_shape(header);
  const std::string_view order = find_field(header, "fortran_order");
  header_.is_column_major = order.starts_with("True");
  if (!header_.is_column_major && !order.starts_with("False")) throw_invalid_field(header, "fortran_order");
  header_.is_boolean = type_code_[0] == 'b';
  int64_t size = element_bytes_;
  for (const int64_t extent : shape()) {
    if (__builtin_mul_overflow(size, extent, &size)) fail("the shape ({}) is too large", fmt::join(shape(), ", "));
  }
  remaining_count_ = size / element_bytes_;
  // Narrow elements are widened, so each takes at least 4 bytes of memory.
  source.credit_array(remaining_count_, std::max(element_bytes_, 4));
}

NpyArray NpyReader::read_next(int64_t count) {
  const int64_t size = std::min(count, remaining_count_) * element_bytes_;
  const Array bytes = read_bytes(source_, size, bytes_read_, bytes_read_ + remaining_count_ * element_bytes_);
  bytes_read_ += size;
  remaining_count_ -= size / element_bytes_;
  if (remaining_count_ == 0) source_.skip_rest_of_member();
  NpyArray array = header_;
  const char kind = type_code_[0];
  auto* const first = static_cast<char*>(bytes.address().base);
  if (kind == 'S' || kind == 'U') {
    std::remove_copy(first, first + size, std::back_inserter(array.text), '\0');
    return array;
  }
  const int part_bytes = kind == 'c' ? std::max(element_bytes_ / 2, 1) : element_bytes_;
  for (int64_t i = 0; is_big_endian_ && i + part_bytes <= size; i += part_bytes)
    std::reverse(first + i, first + i + part_bytes);
  array.elements = decode_npy_elements(bytes, type_code_);
  return array;
}

std::string format_npy_descr(Type type) {
  return fmt::format("<{}{}", is_integer(type) ? 'i' : is_complex(type) ? 'c' : 'f', size_of(type));
}

std::string format_npy_header(std::string_view type, const std::vector<int64_t>& shape) {
  std::string fields = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", type,
                                   fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  // The elements start at a multiple of 64 bytes.
  constexpr int64_t preceding_bytes = npy_magic.size() + 4;
  fields.resize(round_up(preceding_bytes + std::ssize(fields) + 1, 64) - preceding_bytes, ' ');
  fields.back() = '\n';
  return std::string(npy_magic) + '\1' + '\0' + static_cast<char>(fields.size()) +
         static_cast<char>(fields.size() >> 8) + fields;
}

std::string_view view_as_bytes(const Array& array) {
  return {static_cast<const char*>(to_pointer(array.address())), static_cast<std::size_t>(array.nbytes())};
}

void write_npy(const WriteCallback& output, const Array& elements, const std::vector<int64_t>& shape) {
  if (elements.type() == Type::none) fail("write: the array has no type");
  output(format_npy_header(format_npy_descr(elements.type()), shape));
  output(view_as_bytes(elements));
}

}  // namespace sparsa::detail::io
