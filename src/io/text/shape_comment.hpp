// The shape comment of edge lists and vector tables, such as "# sparsa: 5 x 5 int64". It records what the rows alone
// cannot: the shape, including vertices without edges, and whether the values are integers.
#pragma once

#include <optional>
#include <string>

#include "io/text/numbers.hpp"
#include "sparsa/formats/matrix.hpp"

namespace sparsa::detail::io {

constexpr std::string_view shape_comment_prefix = "# sparsa:";

/// Returns the comment line for `shape`, with `type` reduced to int64, float64 or none.
inline std::string format_shape_comment(Shape shape, Type type) {
  return fmt::format("{} {} x {} {}\n", shape_comment_prefix, shape.rows, shape.columns,
                     name_of(type == Type::none ? type
                             : is_integer(type) ? Type::int64
                                                : Type::float64));
}

/// If the line at `cursor` is a shape comment, returns its shape and its type, which is nullopt for a pattern.
inline std::optional<std::pair<Shape, std::optional<Type>>> parse_shape_comment(TextCursor cursor) {
  if (!cursor.rest().starts_with(shape_comment_prefix)) return {};
  cursor.move_to(cursor.position() + shape_comment_prefix.size());
  const int64_t rows = parse_count(cursor, "number of rows");
  cursor.read_token();
  const Shape shape{rows, parse_count(cursor, "number of columns")};
  const std::string_view name = cursor.read_token();
  for (const Type type : {Type::int64, Type::float64}) {
    if (name.starts_with(name_of(type))) return std::pair(shape, type);
  }
  return std::pair(shape, std::nullopt);
}

}  // namespace sparsa::detail::io
