// Formats the lines of any text format in parallel.
#pragma once

#include <fmt/compile.h>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"
#include "formats/host_indices.hpp"
#include "io/formats.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa::detail::io {

/// Appends the shortest text that parses back to `value` exactly. A float is widened first, so that it is also exact
/// when read as a double. `separator` goes between the real and imaginary parts.
template <class T>
void append_number(fmt::memory_buffer& text, T value, char separator = ' ') {
  if constexpr (is_complex(type_of<T>)) {
    append_number(text, value.real());
    text.push_back(separator);
    append_number(text, value.imag());
  } else {
    using Wide = std::conditional_t<std::integral<T>, int64_t, double>;
    fmt::format_to(fmt::appender(text), FMT_COMPILE("{}"), Wide{value});
  }
}

/// Writes `line_count` lines in order. `append_line(text, i)` appends line i without its line end, and is called
/// concurrently.
template <class AppendLine>
void write_lines(const WriteCallback& output, int64_t line_count, const AppendLine& append_line) {
  constexpr int64_t lines_per_chunk = 1 << 13;
  constexpr int64_t chunks_per_batch = 64;
  std::vector<fmt::memory_buffer> texts(chunks_per_batch);
  for (int64_t first = 0; first < line_count; first += lines_per_chunk * chunks_per_batch) {
    const int64_t chunk_count = std::min(divide_up(line_count - first, lines_per_chunk), chunks_per_batch);
    parallel_for(chunk_count, [&](int64_t chunk) {
      fmt::memory_buffer& text = texts[chunk];
      text.clear();
      for (int64_t i = first + chunk * lines_per_chunk, end = std::min(line_count, i + lines_per_chunk); i < end; ++i) {
        append_line(text, i);
        text.push_back('\n');
      }
    });
    for (int64_t chunk = 0; chunk < chunk_count; ++chunk) output({texts[chunk].data(), texts[chunk].size()});
  }
}

/// Writes one line per entry: `prefix`, the row and column indices plus `index_base`, and the value unless `a` is a
/// pattern.
inline void write_entries(const WriteCallback& output, const Matrix& a, int index_base, char separator,
                          std::string_view prefix = {}) {
  const Matrix coo = to_coo(resolved(a), EntryOrder::stored);
  dispatch(ValueTypes{}, a.type() == Type::none ? Type::int32 : a.type(), [&]<class T>() {
    const T* values = a.type() == Type::none ? nullptr : coo.values().data<T>();
    write_lines(
        output, a.nnz(),
        [&, rows = HostIndices(coo.rows()), columns = HostIndices(coo.columns())](fmt::memory_buffer& text, int64_t i) {
          text.append(prefix);
          append_number(text, rows[i] + index_base);
          text.push_back(separator);
          append_number(text, columns[i] + index_base);
          if (values == nullptr) return;
          text.push_back(separator);
          append_number(text, values[i]);
        });
  });
}

}  // namespace sparsa::detail::io
