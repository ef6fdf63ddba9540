#include "io/text/write_lines.hpp"

namespace sparsa::detail::io {
namespace {

std::string_view get_matrix_market_field(Type type) {
  return type == Type::none ? "pattern" : is_integer(type) ? "integer" : is_complex(type) ? "complex" : "real";
}

}  // namespace

void write_matrix_market(const WriteCallback& output, const Matrix& a) {
  output(fmt::format("%%MatrixMarket matrix coordinate {} general\n{} {} {}\n", get_matrix_market_field(a.type()),
                     a.shape().rows, a.shape().columns, a.nnz()));
  write_entries(output, a, 1, ' ');
}

void write_matrix_market(const WriteCallback& output, const Array& vector) {
  dispatch(ValueTypes{}, vector.type(), [&]<class T>() {
    output(fmt::format("%%MatrixMarket matrix array {} general\n{} 1\n", get_matrix_market_field(vector.type()),
                       vector.size()));
    const T* values = vector.data<T>();
    write_lines(output, vector.size(),
                [&](fmt::memory_buffer& text, int64_t i) { append_number(text, values[i * vector.stride()]); });
  });
}

}  // namespace sparsa::detail::io
