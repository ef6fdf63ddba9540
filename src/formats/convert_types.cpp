// Checked conversions of value types and index types.
#include <fmt/format.h>

#include "core/dispatch.hpp"
#include "device/primitives/primitives.hpp"
#include "device/program.hpp"
#include "formats/checks.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa {
namespace detail::formats {
namespace {

std::string format_element(const Array& array, int64_t index) {
  return dispatch(ValueTypes{}, array.type(), [&]<class T>() {
    const T value = array.slice(index, 1).to_vector<T>()[0];
    if constexpr (is_complex(type_of<T>)) {
      return fmt::format("{}{:+}i", value.real(), value.imag());
    } else {
      return fmt::format("{}", value);
    }
  });
}

/// Converts `array` to `type`. Throws InvalidArgument for the first element that `type` cannot represent, which the
/// message calls "<description> <index>".
Array convert_checked(const Array& array, Type type, std::string_view description) {
  if (array.type() == type) return array;
  if (array.type() == Type::uint64)
    fail("{}s of uint64 have no checked conversion; map them through cast", description);
  const Type check_type = is_value(array.type())  ? array.type()
                          : is_half(array.type()) ? Type::float32
                                                  : promote(array.type(), Type::int32);
  const Array contiguous = array.stride() == 1 && array.type() == check_type ? array : converted(array, check_type);
  if (const auto index = find_first_unrepresentable(contiguous, type)) {
    fail("{} {} is {}, which {} cannot hold", description, *index, format_element(contiguous, *index), name_of(type));
  }
  return converted(contiguous, type);
}

}  // namespace
}  // namespace detail::formats

Array with_value_type(const Array& vector, Type type) {
  if (!is_value(get_compute_type(type))) detail::fail("with_value_type: a matrix cannot hold {}", name_of(type));
  return detail::formats::convert_checked(vector, type, "with_value_type: value");
}

Matrix with_value_type(const Matrix& a, Type type) {
  if (a.type() == type) return a;
  detail::MatrixParts parts = a.parts();
  if (a.type() == Type::none)
    parts.values = detail::make_filled_array(Type::int8, 1, 1, a.device()).slice(0, a.nnz(), 0);
  parts.values = type == Type::none ? Array().to(a.device()) : with_value_type(parts.values, type);
  parts.is_conjugated = a.is_conjugated() && is_complex(type);
  return Matrix(std::move(parts));
}

Matrix resolved(const Matrix& a) {
  if (!a.is_conjugated()) return a;
  detail::MatrixParts parts = a.parts();
  parts.values = Array::uninitialized(a.type(), a.nnz(), a.device());
  parts.is_conjugated = false;
  detail::Program(a.device(), detail::kernels::convert_types, {{{"Value", a.type()}}})
      .for_each("conjugate", a.nnz(), a.values(), parts.values);
  return Matrix(std::move(parts));
}

Array arrange_values(const Matrix& a, const Array& values, EntryOrder order) {
  if (order != EntryOrder::stored && order != EntryOrder::id)
    detail::fail("update_values: order must be stored or id, got {}", order == EntryOrder::row ? "row" : "column");
  const bool is_by_id = order == EntryOrder::id && a.ids().type() != Type::none;
  if (const auto entry = is_by_id ? detail::find_first_out_of_range(a.ids(), values.size()) : std::nullopt) {
    detail::fail("update_values: there are {} values, but an entry has the id {}", values.size(),
                 detail::read_index(a.ids(), *entry));
  }
  Array arranged =
      with_value_type(is_by_id ? detail::gather_elements(values.to(a.device()), a.ids()) : values, a.type());
  detail::check_new_values(arranged, a.type(), a.nnz());
  return a.is_conjugated() ? resolved(a.with_values(arranged.copy(a.device()))).values() : arranged;
}

Matrix with_index_type(const Matrix& a, Type index_type, Type offset_type) {
  using namespace detail::formats;
  if (offset_type == Type::none) offset_type = index_type;
  for (const Type type : {index_type, offset_type}) {
    if (!is_index(type)) detail::fail("with_index_type: the type must be int32 or int64, not {}", name_of(type));
  }
  const auto convert = [&](const Array& array, Format compressed, std::string_view description) {
    return a.format() == compressed ? convert_checked(array, offset_type, "with_index_type: offset")
                                    : convert_checked(array, index_type, description);
  };
  detail::MatrixParts parts = a.parts();
  parts.rows = convert(parts.rows, Format::csr, "with_index_type: the row of entry");
  parts.columns = convert(parts.columns, Format::csc, "with_index_type: the column of entry");
  if (a.ids().type() != Type::none)
    parts.ids = convert_checked(a.ids(), offset_type, "with_index_type: the id of entry");
  return Matrix(std::move(parts));
}

}  // namespace sparsa
