#include "io/parsed_entries.hpp"

#include "core/fail.hpp"
#include "formats/host_indices.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa::detail::io {

std::optional<std::pair<int64_t, int64_t>> find_asymmetric_entry(const Matrix& a) {
  const Matrix edges = sorted(to_coo(a, EntryOrder::stored), Ids::drop);
  const Matrix transposed_edges = sorted(transposed(edges), Ids::drop);
  const HostIndices indices[] = {HostIndices(edges.rows()), HostIndices(edges.columns()),
                                 HostIndices(transposed_edges.rows()), HostIndices(transposed_edges.columns())};
  const auto values_differ = [&](int64_t i) {
    if (a.type() == Type::float64)
      return edges.values().data<double>()[i] != transposed_edges.values().data<double>()[i];
    return a.type() == Type::int64 && edges.values().data<int64_t>()[i] != transposed_edges.values().data<int64_t>()[i];
  };
  for (int64_t i = 0; i < a.nnz(); ++i) {
    const std::pair edge(indices[0][i], indices[1][i]);
    const std::pair transposed_edge(indices[2][i], indices[3][i]);
    if (transposed_edge < edge) return std::pair(transposed_edge.second, transposed_edge.first);
    if (edge < transposed_edge || values_differ(i)) return edge;
  }
  return {};
}

Matrix assemble_parsed_entries(ParsedEntries parsed) {
  auto& [entries, file_info] = parsed;
  const Symmetry symmetry = file_info.symmetry;
  if (symmetry == Symmetry::undirected) {
    entries.add_transposed_entries(EntryList::TransposedValue::same, [](int64_t from, int64_t to, bool are_equal) {
      if (!are_equal)
        fail("the edges {0} to {1} and {1} to {0} have different weights, so they are directed", from, to);
    });
  } else if (symmetry == Symmetry::both_listed) {
    // In a METIS file, a missing or extra blank line shifts every later vertex. Asymmetry is its only symptom.
    if (const auto edge = find_asymmetric_entry(entries.view_as_coo(file_info.shape))) {
      fail(
          "vertex {0} lists {1}, but {1} does not list {0} with the same weight and multiplicity; a blank line counts "
          "as a vertex",
          edge->first + 1, edge->second + 1);
    }
  } else if (symmetry != Symmetry::none) {
    const auto transposed_value = symmetry == Symmetry::symmetric   ? EntryList::TransposedValue::same
                                  : symmetry == Symmetry::hermitian ? EntryList::TransposedValue::conjugated
                                                                    : EntryList::TransposedValue::negated;
    entries.add_transposed_entries(transposed_value, [](int64_t row, int64_t column, bool /*are_equal*/) {
      fail(
          "both ({0}, {1}) and ({1}, {0}) are listed, but under a symmetry each implies the other; if the file lists "
          "the whole matrix, make its banner say general",
          row + 1, column + 1);
    });
  }
  const Matrix a = entries.view_as_coo(file_info.shape);
  return file_info.is_pattern ? with_value_type(a, Type::none) : a;
}

}  // namespace sparsa::detail::io
