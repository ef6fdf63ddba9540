// The entries that a file lists, and their expansion to the full matrix that the file's symmetry implies.
#pragma once

#include <optional>

#include "io/entry_list.hpp"
#include "sparsa/io/files.hpp"

namespace sparsa::detail::io {

/// How the entry (i, j) relates to the transposed entry (j, i). Each rule involves only that pair, so a rank can apply
/// it to any subset of the entries that keeps pairs together.
enum class Symmetry : std::uint8_t {
  none,            ///< The entries are independent.
  symmetric,       ///< The file lists one of the two, and a(j, i) = a(i, j).
  skew_symmetric,  ///< The file lists one of the two, and a(j, i) = -a(i, j).
  hermitian,       ///< The file lists one of the two, and a(j, i) = conj(a(i, j)).
  undirected,      ///< The file lists one of the two, or both with equal values.
  both_listed,     ///< The file must list both, with equal values.
};

/// The properties of a file's matrix, other than its entries.
struct MatrixFileInfo {
  Shape shape;
  Symmetry symmetry = Symmetry::none;
  bool is_pattern = false;  ///< The values carry no information (all are true, or the default 1), and are dropped.
  FileMetadata metadata = {};
};

struct ParsedEntries {
  EntryList entries;  ///< The entries that were not passed to a BatchConsumer.
  MatrixFileInfo file_info;
};

/// Receives a batch of entries as a host COO matrix, so that the reader need not store them. The shape of the batch is
/// not that of the file's matrix, and its arrays are valid only during the call.
using BatchConsumer = std::function<void(const Matrix&)>;

/// The approximate number of entries in a batch for a BatchConsumer.
constexpr int64_t entries_per_batch = 1 << 18;

/// Returns the full matrix in COO, with the transposed entries that the symmetry implies. Throws InvalidArgument if the
/// listed entries contradict the symmetry.
Matrix assemble_parsed_entries(ParsedEntries parsed);

/// Returns the row and column of the first entry, in sorted order, that has no transposed entry of equal value. The
/// value type of `a` must be int64, float64 or none.
std::optional<std::pair<int64_t, int64_t>> find_asymmetric_entry(const Matrix& a);

}  // namespace sparsa::detail::io
