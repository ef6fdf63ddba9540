// Format conversions and sorting. The general method is a stable sort of COO entries by one index at a time.
#include <algorithm>
#include <optional>

#include "device/primitives/primitives.hpp"
#include "device/primitives/sort.hpp"
#include "formats/checks.hpp"
#include "formats/entries.hpp"
#include "formats/row_major.hpp"

namespace sparsa {
namespace detail {
namespace formats {
namespace {

/// Converts `a` to COO without reordering its entries.
Matrix expand_to_coo(const Matrix& a) {
  if (a.format() == Format::coo) return a;
  if (a.format() == Format::csc) return transposed(expand_to_coo(transposed(a)));
  MatrixParts parts = a.parts();
  parts.format = Format::coo;
  parts.rows = expand_offsets(a.offsets(), a.nnz(), std::max(a.columns().type(), index_type_for(a.shape().rows)));
  return Matrix(std::move(parts));
}

/// Returns `coo` with `by_rows` set to the order that its entries actually have. Synchronizes the stream.
Matrix with_detected_sortedness(const Matrix& coo) {
  MatrixParts parts = coo.parts();
  parts.by_rows = detect_sortedness(coo.rows(), coo.columns());
  return Matrix(std::move(parts));
}

/// The representation of the rows that a sort by row outputs.
enum class RowEncoding : std::uint8_t { indices, offsets, omitted };

/// Sorts COO entries stably by row, unless they are already grouped by row.
MatrixParts group_by_rows(const Matrix& coo, RowEncoding encoding, Ids policy) {
  MatrixParts parts = coo.parts();
  const Type offset_type = std::max(coo.rows().type(), index_type_for(coo.nnz()));
  if (encoding == RowEncoding::offsets) parts.format = Format::csr;
  if (parts.by_rows == Sortedness::unknown) parts.by_rows = detect_sortedness(coo.rows(), coo.columns());
  if (parts.by_rows != Sortedness::unknown) {
    if (encoding == RowEncoding::offsets) parts.rows = compress_sorted_keys(coo.rows(), coo.shape().rows, offset_type);
    return parts;
  }
  const bool generates_ids = policy == Ids::keep && coo.ids().type() == Type::none;
  const SortResult result = sort({.keys = coo.rows(),
                                  .max_key = coo.shape().rows - 1,
                                  .payloads = {coo.ids(), coo.columns(), coo.values()},
                                  .order_type = generates_ids ? get_entry_id_type(coo) : Type::none,
                                  .returns_keys = encoding == RowEncoding::indices,
                                  .offset_type = encoding == RowEncoding::offsets ? offset_type : Type::none});
  parts.rows = encoding == RowEncoding::offsets ? result.offsets : result.keys;
  parts.ids = result.payloads[0];
  parts.columns = result.payloads[1];
  parts.values = result.payloads[2];
  // The sort is stable, so input that was ordered by column is now sorted within each row.
  parts.by_rows =
      parts.by_columns == Sortedness::unknown ? Sortedness::grouped : std::max(parts.by_columns, Sortedness::sorted);
  parts.by_columns = Sortedness::unknown;
  return parts;
}

/// Converts CSC to CSR with a gather instead of a sort, if the pattern is symmetric and transposed entries are close in
/// memory, as for a mesh. A sample is tested first. Returns nothing if the method does not apply.
std::optional<Matrix> transpose_symmetric_pattern(const Matrix& csc, const Matrix& coo, Ids policy) {
  constexpr int64_t sample_count = 1024;
  const Array& offsets = csc.offsets();
  // On the CPU a counting sort is faster, and sorting a small matrix is cheaper than testing its symmetry.
  if (csc.device().backend() == Backend::cpu || csc.shape().rows != csc.shape().columns ||
      csc.nnz() < 64 * sample_count || coo.columns().type() != csc.rows().type()) {
    return {};
  }
  const Device& device = csc.device();
  const Program program(device, kernels::symmetric_transpose,
                        {{{"Offset", offsets.type()}, {"Index", csc.rows().type()}}});
  const Array transposed_entries = Array::uninitialized(offsets.type(), csc.nnz(), device);
  const Array counts = Array::zeros(Type::int32, 2, device);  // The failure flag, and the distant entry count.
  const int64_t sample_stride = csc.nnz() / sample_count;
  program.for_each("find_transposed_entries", sample_count, sample_stride, offsets, coo.columns(), csc.rows(),
                   transposed_entries, counts);
  program.for_each("count_distant_entries", sample_count, sample_stride, transposed_entries, 1 << 20,
                   counts.slice(1, 1));
  const std::vector<int32_t> host_counts = counts.to_vector<int32_t>();
  if (host_counts[0] != 0 || host_counts[1] > sample_count / 8) return {};
  program.for_each("find_transposed_entries", csc.nnz(), 1, offsets, coo.columns(), csc.rows(), transposed_entries,
                   counts);
  if (read_index(counts, 0) != 0) return {};

  const auto gather_transposed = [&](const Array& array) {
    return array.type() == Type::none ? array : gather_elements(array, transposed_entries);
  };
  const bool generates_ids = policy == Ids::keep && csc.ids().type() == Type::none;
  return Matrix({Format::csr, csc.shape(), offsets, csc.rows(), gather_transposed(csc.values()),
                 generates_ids ? transposed_entries : gather_transposed(csc.ids()), csc.is_conjugated(),
                 Sortedness::unique});
}

/// Sorts each CSR row separately, in cache. Returns nothing if the segmented sort does not support the matrix.
std::optional<Matrix> sort_within_rows(const Matrix& a, Ids policy) {
  if (a.format() != Format::csr || a.shape().columns > INT32_MAX) return {};
  const std::optional<Array> order = argsort_segments(a.offsets(), a.columns(), get_entry_id_type(a));
  if (!order) return {};
  MatrixParts parts = gather_entries(a, *order, policy);
  parts.by_rows = Sortedness::sorted;
  return Matrix(std::move(parts));
}

Matrix sort_by_id(const Matrix& coo) {
  const Array& ids = coo.ids();
  if (ids.type() == Type::none || coo.nnz() == 0) return coo.with_ids({});
  const int64_t max_id = !find_first_out_of_range(ids, coo.nnz()) ? coo.nnz() - 1 : INT64_MAX;
  const auto [rows, columns, values] = sort({.keys = ids,
                                             .max_key = max_id,
                                             .payloads = {coo.rows(), coo.columns(), coo.values()},
                                             .returns_keys = false})
                                           .payloads;
  return Matrix({Format::coo, coo.shape(), rows, columns, values, {}, coo.is_conjugated()});
}

}  // namespace
}  // namespace formats

SortedEntries sort_with_row_indices(const Matrix& a, Ids policy) {
  using namespace formats;
  Matrix coo = to_coo(a, EntryOrder::stored, policy);
  if (coo.by_rows() < Sortedness::sorted) coo = with_detected_sortedness(coo);
  if (coo.by_rows() == Sortedness::grouped) {
    if (auto sorted_matrix = sort_within_rows(a, policy)) return {std::move(*sorted_matrix), coo.rows()};
  }
  const bool is_csr = a.format() == Format::csr;
  MatrixParts parts = coo.by_rows() >= Sortedness::sorted
                          ? coo.parts()
                          : group_by_rows(to_coo(coo, EntryOrder::column, policy),
                                          is_csr ? RowEncoding::omitted : RowEncoding::indices, policy);
  const Array rows = is_csr ? coo.rows() : parts.rows;
  parts.format = a.format();
  if (is_csr) parts.rows = a.offsets();
  return {Matrix(std::move(parts)), rows};
}

RowMajor row_major(const Matrix& a) { return IndirectValues::from_matrix(a).row_major(); }

IndirectValues IndirectValues::from_matrix(const Matrix& a) {
  return {with_value_type(a.with_ids({}), Type::none), a.values()};
}

RowMajor IndirectValues::row_major() const {
  const Matrix csr = to_csr(pattern);
  return {csr.offsets(), csr.columns(), csr.ids()};
}

}  // namespace detail

Matrix to_csr(const Matrix& a, Ids policy) {
  using namespace detail::formats;
  Matrix source = detail::apply_id_policy(policy, a);
  if (a.format() == Format::csr) return source;
  const Matrix coo = expand_to_coo(source);
  if (a.format() == Format::csc) {
    if (auto csr = transpose_symmetric_pattern(source, coo, policy)) return std::move(*csr);
  }
  return Matrix(group_by_rows(coo, RowEncoding::offsets, policy));
}

Matrix to_csc(const Matrix& a, Ids policy) { return transposed(to_csr(transposed(a), policy)); }

Matrix to_coo(const Matrix& a, EntryOrder order, Ids policy) {
  using namespace detail::formats;
  if (order == EntryOrder::id) return sort_by_id(expand_to_coo(a));
  if (order == EntryOrder::column) return transposed(to_coo(transposed(a), EntryOrder::row, policy));
  const Matrix coo = expand_to_coo(detail::apply_id_policy(policy, a));
  return order == EntryOrder::stored ? coo : Matrix(group_by_rows(coo, RowEncoding::indices, policy));
}

Matrix sorted(const Matrix& a, Ids policy) {
  if (a.format() == Format::csc) return transposed(sorted(transposed(a), policy));
  if (a.by_rows() >= Sortedness::sorted) return detail::apply_id_policy(policy, a);
  return detail::sort_with_row_indices(a, policy).matrix;
}

}  // namespace sparsa
