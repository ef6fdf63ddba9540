// Conversions that select a subset of the entries: triangles, removal of zeros, and merging of duplicates.
#include "device/primitives/primitives.hpp"
#include "formats/derived_cache.hpp"
#include "formats/entries.hpp"

namespace sparsa {
namespace detail {
namespace formats {
namespace {

Program get_value_selection_program(const Array& values, Type position_type) {
  return {values.device(), kernels::select_values, {{{"Value", values.type()}, {"Position", position_type}}}};
}

/// Replaces each per-entry array of `a` by `gather(array)`. `generate_ids()` supplies the ids if `a` has implicit ones.
template <class Gather, class GenerateIds>
MatrixParts transform_entry_arrays(const Matrix& a, Ids policy, const Gather& gather, const GenerateIds& generate_ids) {
  MatrixParts parts = apply_id_policy(policy, a).parts();
  const auto replace = [&](Array& array) {
    if (array.type() != Type::none) array = gather(array);
  };
  if (a.format() != Format::csr) replace(parts.rows);
  if (a.format() != Format::csc) replace(parts.columns);
  replace(parts.values);
  replace(parts.ids);
  if (policy == Ids::keep && a.ids().type() == Type::none) parts.ids = generate_ids();
  return parts;
}

/// A subset of `size` entries, stored as the bit mask and prefix counts that select.cl describes.
class EntrySelection {
 public:
  /// Launches `kernel` with one work item per mask word, and with `args` followed by the mask to write.
  template <class... Args>
  EntrySelection(int64_t size, Type position_type, const Program& program, const char* kernel, const Args&... args)
      : device_(program.device()),
        size_(size),
        mask_(Array::uninitialized(Type::int32, divide_up(size, 32), device_)),
        prefix_counts_(Array::uninitialized(position_type, mask_.size() + 1, device_)) {
    program.for_each(kernel, mask_.size(), args..., mask_);
    get_program(position_type).for_each("count_selected", mask_.size(), mask_, prefix_counts_);
    count_ = counts_to_offsets(prefix_counts_);
  }

  [[nodiscard]] bool selects_all() const { return count_ == size_; }

  [[nodiscard]] Array compute_indices() const {
    Array result = Array::uninitialized(prefix_counts_.type(), count_, device_);
    get_program(result.type()).for_each("write_selected_indices", mask_.size(), mask_, prefix_counts_, result);
    return result;
  }

  /// Returns the arrays of the selected entries of `a`, with updated offsets.
  [[nodiscard]] MatrixParts extract_parts(const Matrix& a, Ids policy) const {
    const auto gather = [&](const Array& values) {
      Array selected = Array::uninitialized(values.type(), count_, device_);
      get_value_selection_program(values, prefix_counts_.type())
          .for_each("compact_values", mask_.size(), mask_, prefix_counts_, values, selected);
      return selected;
    };
    // A GPU gathers through an index list, for coalesced access. The CPU is faster when it reads the mask directly.
    MatrixParts parts = device_.backend() == Backend::cpu
                            ? transform_entry_arrays(a, policy, gather, [&] { return compute_indices(); })
                            : gather_entries(a, compute_indices(), policy);
    if (a.format() == Format::coo) return parts;
    const Array& offsets = a.offsets();
    Array& new_offsets = a.format() == Format::csr ? parts.rows : parts.columns;
    new_offsets = Array::uninitialized(offsets.type(), offsets.size(), device_);
    get_program(offsets.type())
        .for_each("compact_offsets", offsets.size(), mask_, prefix_counts_, offsets, new_offsets);
    return parts;
  }

  [[nodiscard]] Matrix apply(const Matrix& a, Ids policy) const {
    return selects_all() ? apply_id_policy(policy, a) : Matrix(extract_parts(a, policy));
  }

  /// Adds to each element of `selected` the unselected elements of `values` that follow it. `has_long_runs` enables
  /// precomputed block sums.
  void sum_duplicates(const Array& values, bool has_long_runs, const Array& selected) const {
    const Program program = get_value_selection_program(values, prefix_counts_.type());
    const auto compute_block_sums = [&](const Array& terms) {
      Array sums = Array::uninitialized(values.type(), terms.size() / 256, device_);
      program.for_each("sum_blocks", sums.size(), terms, sums);
      return sums;
    };
    const Array small_block_sums = has_long_runs ? compute_block_sums(values) : Array();
    program.for_each("sum_duplicates", mask_.size(), mask_, prefix_counts_, size_, values, has_long_runs,
                     small_block_sums, compute_block_sums(small_block_sums), selected);
  }

 private:
  [[nodiscard]] Program get_program(Type offset_type) const {
    return {device_, kernels::select, {{{"Offset", offset_type}, {"Position", prefix_counts_.type()}}}};
  }

  Device device_;
  int64_t size_;
  int64_t count_ = 0;
  Array mask_;
  Array prefix_counts_;
};

EntrySelection select_nonzeros(const Array& values, Type position_type) {
  return {values.size(),  position_type, get_value_selection_program(values, position_type),
          "mask_nonzero", values,        values.size()};
}

/// Selects the first entry of each run of equal coordinates in a CSR or COO matrix. The selection is valid only if the
/// entries turn out to be sorted.
struct DuplicateRunHeads {
  DuplicateRunHeads(const Matrix& a, const Array& rows)
      : device_status(Array::zeros(Type::int32, 1, a.device())),
        selection(a.nnz(), get_entry_id_type(a), get_coordinate_program(rows, a.columns()), "mask_run_heads", rows,
                  a.columns(), a.nnz(), device_status),
        status(read_index(device_status, 0)) {}

  [[nodiscard]] bool is_sorted() const { return (status & 1) == 0; }
  [[nodiscard]] bool has_long_runs() const { return (status & 2) != 0; }

  Array device_status;
  EntrySelection selection;
  int64_t status;
};

/// A tag in a matrix's DerivedCache, which records that the entries are sorted and have no duplicates.
struct UniqueEntriesTag {};

Matrix mark_unique(MatrixParts parts) {
  parts.by_rows = Sortedness::unique;
  return Matrix(std::move(parts));
}

}  // namespace
}  // namespace formats

MatrixParts gather_entries(const Matrix& a, const Array& entry_indices, Ids policy) {
  return formats::transform_entry_arrays(
      a, policy, [&](const Array& array) { return gather_elements(array, entry_indices); },
      [&] { return entry_indices; });
}

Matrix extract_band(const Matrix& a, int64_t min_diagonal, int64_t max_diagonal, Ids policy) {
  const Matrix coo = to_coo(a, EntryOrder::stored);
  return formats::EntrySelection(a.nnz(), get_entry_id_type(a), get_coordinate_program(coo.rows(), coo.columns()),
                                 "mask_band", coo.rows(), coo.columns(), a.nnz(), min_diagonal, max_diagonal)
      .apply(a, policy);
}

Matrix select_flagged_entries(const Matrix& a, const Array& flags, Ids policy) {
  return formats::select_nonzeros(flags, get_entry_id_type(a)).apply(a, policy);
}

Array find_nonzero_indices(const Array& values) {
  return formats::select_nonzeros(values, index_type_for(values.size())).compute_indices();
}

}  // namespace detail

Matrix without_zeros(const Matrix& a, Ids policy) {
  return a.type() == Type::none ? detail::apply_id_policy(policy, a)
                                : detail::select_flagged_entries(a, a.values(), policy);
}

Matrix lower_triangle(const Matrix& a, std::int64_t k, Ids policy) {
  return detail::extract_band(a, INT64_MIN, k, policy);
}
Matrix upper_triangle(const Matrix& a, std::int64_t k, Ids policy) {
  return detail::extract_band(a, k, INT64_MAX, policy);
}

Matrix merged(const Matrix& a, Ids policy) {
  using namespace detail::formats;
  if (a.format() == Format::csc) return transposed(merged(transposed(a), policy));
  if (a.by_rows() == Sortedness::unique) return detail::apply_id_policy(policy, a);
  if (a.derived().has<UniqueEntriesTag>()) return mark_unique(detail::apply_id_policy(policy, a).parts());
  if (is_half(a.type())) return with_value_type(merged(with_value_type(a, Type::float32), policy), a.type());
  // Most matrices are already sorted, so search for duplicates first: that pass also checks the order.
  Matrix sorted_matrix = detail::apply_id_policy(policy, a);
  DuplicateRunHeads heads(sorted_matrix, to_coo(a, EntryOrder::stored).rows());
  if (heads.is_sorted() && heads.selection.selects_all()) a.derived().get<UniqueEntriesTag>();
  if (!heads.is_sorted()) {
    const auto [matrix, rows] = detail::sort_with_row_indices(a, policy);
    sorted_matrix = matrix;
    heads = DuplicateRunHeads(matrix, rows);
  }
  detail::MatrixParts parts = sorted_matrix.parts();
  if (!heads.selection.selects_all()) {
    parts = heads.selection.extract_parts(sorted_matrix, policy);
    if (a.type() != Type::none)
      heads.selection.sum_duplicates(sorted_matrix.values(), heads.has_long_runs(), parts.values);
  }
  return mark_unique(std::move(parts));
}

}  // namespace sparsa
