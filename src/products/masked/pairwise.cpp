// Operations on the entries of two matrices: union, intersection and the Kronecker product.
#include "device/primitives/primitives.hpp"
#include "expressions/typed_monoid.hpp"
#include "formats/entries.hpp"
#include "products/masked/entry_values.hpp"
#include "sparsa/products/entrywise.hpp"

namespace sparsa {
namespace detail::masked_operations {
namespace {

/// Returns `a` as CSR with sorted rows and summed duplicates.
Matrix to_canonical_csr(const Matrix& a, const Device& device) {
  return merged(to_csr(a.to(device), Ids::drop), Ids::drop);
}

void check_same_shape(std::string_view operation, const Matrix& a, const Matrix& b) {
  check_same_device(operation, a.device(), b.device());
  if (a.shape() != b.shape()) {
    fail("{}: the matrices must have the same shape, got {} x {} and {} x {}", operation, a.shape().rows,
         a.shape().columns, b.shape().rows, b.shape().columns);
  }
}

/// The merge path of two matrices, partitioned into equal segments, with the result's entries counted per segment. The
/// result is the union of the patterns if `is_union`, and otherwise their intersection. See merge_rows.cl.
class MergePath {
 public:
  MergePath(const Matrix& a, const Matrix& b, bool is_union)
      : left(to_canonical_csr(a, a.device())), right(to_canonical_csr(b, a.device())), is_union(is_union) {
    const Device& device = a.device();
    const Type index_type = std::max(left.columns().type(), right.columns().type());
    const Type offset_type =
        std::max({left.offsets().type(), right.offsets().type(), index_type_for(left.nnz() + right.nnz())});
    const auto convert_if_needed = [](const Array& array, Type type) {
      return array.type() == type ? array : converted(array, type);
    };
    indices_ = {convert_if_needed(left.offsets(), offset_type), convert_if_needed(left.columns(), index_type),
                convert_if_needed(right.offsets(), offset_type), convert_if_needed(right.columns(), index_type)};

    const int64_t rows = a.shape().rows;
    const int64_t segment_length = device.backend() == Backend::cpu ? 8192 : 8;
    const int64_t segment_count = (rows + left.nnz() + right.nnz()) / segment_length + 1;
    segment_starts_ = Array::uninitialized(Type::int64, 3 * (segment_count + 1), device);
    output_offsets_ = Array::uninitialized(offset_type, segment_count + 1, device);
    const Program program = compile(kernels::merge_rows);
    program.for_each("partition_merge_path", segment_count + 1, segment_length, rows, indices_[0], indices_[1],
                     indices_[2], indices_[3], segment_starts_);
    launch_over_segments(program.kernel("count_merged_entries"));
    const int64_t entry_count = counts_to_offsets(output_offsets_);
    has_same_pattern = entry_count == left.nnz() && entry_count == right.nnz();
    offsets = has_same_pattern ? indices_[0].copy(device) : Array::uninitialized(offset_type, rows + 1, device);
    columns = has_same_pattern ? indices_[1].copy(device) : Array::uninitialized(index_type, entry_count, device);
  }

  /// Compiles `file` for the offset and index types of this path.
  [[nodiscard]] Program compile(const KernelFile& file, Specialization specialization = {}) const {
    specialization.types.insert({{"Offset", indices_[0].type()}, {"Index", indices_[1].type()}});
    return {left.device(), file, specialization};
  }

  /// Launches `kernel` with one item per segment. `arrays` follow the arguments that all merge kernels share.
  template <class... Arrays>
  void launch_over_segments(const Kernel& kernel, const Arrays&... arrays) const {
    kernel.for_each_task(left.device(), output_offsets_.size() - 1, segment_starts_, indices_[0], indices_[1],
                         indices_[2], indices_[3], is_union, output_offsets_, arrays...);
  }

  [[nodiscard]] Matrix with_values(const Array& values) const {
    return Matrix({Format::csr, left.shape(), offsets, columns, values, {}, false, Sortedness::unique});
  }

  Matrix left;
  Matrix right;
  bool is_union;
  bool has_same_pattern = false;  ///< Whether both patterns are equal, as for matrices from one mesh or graph.
  /// The result's CSR structure. Unless `has_same_pattern`, a merge kernel must fill both arrays.
  Array offsets;
  Array columns;

 private:
  std::array<Array, 4> indices_;  // The left offsets and columns, then the right ones, in common types.
  Array segment_starts_;          // (row, left entry, right entry) at the start of each segment, and at the end.
  Array output_offsets_;          // The first result entry of each segment.
};

/// The fast path for A + B, which merges and adds in one kernel.
Matrix add_along_merge_path(const MergePath& path) {
  const Array sums = Array::uninitialized(path.left.type(), path.columns.size(), path.left.device());
  path.launch_over_segments(path.compile(kernels::add_rows, {{{"Value", sums.type()}}}).kernel("add_merged_entries"),
                            path.offsets, path.columns, path.left.values(), path.right.values(), sums);
  return path.with_values(sums);
}

/// The left and right values of result entry `item()`, as expressions.
class MergedValues {
 public:
  explicit MergedValues(const MergePath& path) : path_(path) {
    const Array left_entries =
        Array::uninitialized(path.offsets.type(), path.has_same_pattern ? 0 : path.columns.size(), path.left.device());
    const Array right_entries = Array::uninitialized(left_entries.type(), left_entries.size(), path.left.device());
    if (!path.has_same_pattern) {
      path.launch_over_segments(path.compile(kernels::merge_rows).kernel("list_merged_entries"), path.offsets,
                                path.columns, left_entries, right_entries);
    }
    const auto make_operand = [&](const Matrix& matrix, const Array& source_entries) -> Operand {
      const Expression entry = path.has_same_pattern ? item() : load(source_entries, item());
      if (path.has_same_pattern || !path.is_union) return {load_entry_value(matrix.values(), entry)};
      return {load_entry_value(matrix.values(), max(entry, 0)), entry >= 0};
    };
    left_ = make_operand(path.left, left_entries);
    right_ = make_operand(path.right, right_entries);
  }

  [[nodiscard]] Expression apply(const Function& op) const { return op(left_.value, right_.value); }

  /// Returns `matched_value` where both matrices have an entry, and otherwise the value of the one that does, in a type
  /// that holds all three.
  [[nodiscard]] Expression select_union_value(const Expression& matched_value) const {
    const Type type = select(true, select(true, matched_value, left_.value), right_.value).type();
    if (!left_.is_present || !right_.is_present) return cast(matched_value, type);
    return select(*left_.is_present, select(*right_.is_present, matched_value, left_.value), right_.value);
  }

  [[nodiscard]] Matrix build_result(const Expression& value, bool is_pattern, std::string_view operation) const {
    const Device& device = path_.left.device();
    if (is_pattern) return path_.with_values(Array().to(device));
    return path_.with_values(
        tabulate(cast(value, get_matrix_value_type(value.type(), operation)), path_.columns.size(), device));
  }

 private:
  struct Operand {
    Expression value = 0;
    std::optional<Expression> is_present = {};  ///< nullopt if the entry is always present.
  };

  const MergePath& path_;
  Operand left_;
  Operand right_;
};

}  // namespace
}  // namespace detail::masked_operations

using detail::item;
using detail::load;

Matrix union_of(const Matrix& a, const Matrix& b, const Function& op) {
  using namespace detail::masked_operations;
  check_same_shape("union", a, b);
  const MergePath path(a, b, true);
  const Type type = a.type();
  if (!path.has_same_pattern && type == b.type() && (type == Type::float32 || type == Type::float64) &&
      detail::get_single_operation(op, type) == Operation::add) {
    return add_along_merge_path(path);
  }
  const MergedValues merge(path);
  const Expression matched_value = merge.apply(op);
  return merge.build_result(merge.select_union_value(matched_value), is_pattern_result(matched_value, a, b), "union");
}

Matrix intersection_of(const Matrix& a, const Matrix& b, const Function& op) {
  using namespace detail::masked_operations;
  check_same_shape("intersection", a, b);
  const MergePath path(a, b, false);
  const MergedValues merge(path);
  const Expression matched_value = detail::resolve_literal(merge.apply(op));
  return merge.build_result(matched_value, is_pattern_result(matched_value, a, b), "intersection");
}

Matrix kronecker(const Matrix& a, const Matrix& b, const Function& op) {
  using namespace detail::masked_operations;
  check_same_device("kronecker", a.device(), b.device());
  const auto multiply_checked = [](std::int64_t first, std::int64_t second, std::string_view quantity) {
    if (first > 0 && second > INT64_MAX / first)
      detail::fail("kronecker: the result would have {} * {} {}, which overflows int64", first, second, quantity);
    return first * second;
  };
  const Device& device = a.device();
  const Shape shape{multiply_checked(a.shape().rows, b.shape().rows, "rows"),
                    multiply_checked(a.shape().columns, b.shape().columns, "columns")};
  const std::int64_t entry_count = multiply_checked(a.nnz(), b.nnz(), "entries");
  const Matrix outer = to_coo(a, EntryOrder::stored);
  const Matrix inner = to_coo(b.to(device), EntryOrder::stored);
  const Expression outer_entry = item() / b.nnz();
  const Expression inner_entry = item() % b.nnz();
  const auto combine_indices = [&](const Array& outer_indices, const Array& inner_indices, std::int64_t extent) {
    const Expression index =
        cast<std::int64_t>(load(outer_indices, outer_entry)) * extent + load(inner_indices, inner_entry);
    return detail::tabulate(cast(index, index_type_for(std::max(shape.rows, shape.columns))), entry_count, device);
  };
  const Expression value =
      detail::resolve_literal(op(load_entry_value(a.values(), outer_entry), load_entry_value(b.values(), inner_entry)));
  const Array values =
      is_pattern_result(value, a, b)
          ? Array().to(device)
          : detail::tabulate(cast(value, get_matrix_value_type(value.type(), "kronecker")), entry_count, device);
  return to_csr(Matrix({Format::coo, shape, combine_indices(outer.rows(), inner.rows(), b.shape().rows),
                        combine_indices(outer.columns(), inner.columns(), b.shape().columns), values}),
                Ids::drop);
}

}  // namespace sparsa
