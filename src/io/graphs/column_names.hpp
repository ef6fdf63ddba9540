// Infers the roles of an edge list's columns (source, target, weight) from the names in its header.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/text/cells.hpp"

namespace sparsa::detail::io {

class ColumnNames {
 public:
  ColumnNames() = default;
  explicit ColumnNames(const std::vector<Cell>& header);

  [[nodiscard]] int size() const { return static_cast<int>(names_.size()); }

  /// Adds an unnamed first column, for R's row names.
  void prepend_row_names();

  /// Returns the index of the only column called `name`, or -1. Ignores case and punctuation if there is no exact
  /// match.
  [[nodiscard]] int find(std::string_view name) const;

  /// Returns the indices of the source and target columns, if the names identify them unambiguously.
  [[nodiscard]] std::optional<std::pair<int, int>> find_endpoints() const;

  /// Returns the candidates for the weight column. A column named "weight" takes precedence over synonyms such as
  /// "cost".
  [[nodiscard]] std::vector<int> find_weights() const;

  /// Whether the column is named like a row number, a time or a label, and so is not a weight.
  [[nodiscard]] bool is_annotation(int column) const;

  /// Formats the indices and names for an error message.
  [[nodiscard]] std::string to_string() const;

  /// Returns the columns of a numbered series, such as V1, V2 and V3, that starts at the first non-annotation column.
  [[nodiscard]] std::vector<int> find_series() const;

 private:
  std::vector<std::string> names_;
  std::vector<std::string> keys_;  // The normalized names: lower case, without ASCII punctuation and blanks.
};

}  // namespace sparsa::detail::io
