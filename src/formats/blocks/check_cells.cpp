// Validates the block sizes and cells that a caller passes to BlockMatrix, and builds the BlockStructure.
#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "formats/blocks/block_structure.hpp"
#include "formats/checks.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa::detail {
namespace formats {
namespace {

/// Validates the block sizes of `axis` ("row" or "column"), and returns their int32 prefix sums.
Array compute_block_starts(const Array& block_sizes, const Device& device, std::string_view axis) {
  const Array sizes = validate_indices(block_sizes, device, INT32_MAX, fmt::format("BlockMatrix: {}_sizes", axis));
  const Array starts = Array::uninitialized(Type::int64, sizes.size() + 1, device);
  convert(sizes, starts.slice(0, sizes.size()));
  if (const int64_t total = counts_to_offsets(starts); total >= INT32_MAX || sizes.size() >= INT32_MAX) {
    fail("BlockMatrix: {} {}s are too many; the limit is {}", std::max(total, sizes.size()), axis, INT32_MAX - 1);
  }
  // Subtracting 1 turns a size of 0 into a negative number, which the range check detects.
  const Array decremented = converted(sizes, Type::int32);
  Program(device, kernels::cells).for_each("add_scalar", sizes.size(), converted(sizes, Type::int32), -1, decremented);
  if (const auto index = find_first_out_of_range(decremented, INT32_MAX))
    fail("BlockMatrix: {} block {} has size 0", axis, *index);
  return converted(starts, Type::int32);
}

/// Validates that one array of Cells has `cell_count` elements in [0, bound), and converts it to `type`. Error messages
/// call an element `element_name`, and what `bound` counts `bound_name`.
Array validate_cell_array(const Array& array, int64_t cell_count, int64_t bound, Type type, const Device& device,
                          std::string_view element_name, std::string_view bound_name) {
  if (!is_index(array.type()))
    fail("BlockMatrix: a {} must be int32 or int64, not {}", element_name, name_of(array.type()));
  if (array.size() != cell_count)
    fail("BlockMatrix: there are {} {}s for {} cells", array.size(), element_name, cell_count);
  const Array wide = converted(array.to(device), Type::int64);
  if (const auto index = find_first_out_of_range(wide, bound)) {
    fail("BlockMatrix: cell {} has {} {}, but there are {} {}", *index, element_name, read_index(wide, *index), bound,
         bound_name);
  }
  return type == Type::int64 ? wide : converted(wide, type);
}

std::string describe_cell(const Cells& cells, int64_t cell) {
  return fmt::format("cell {} (row block {}, column block {}, position {})", cell, read_index(cells.rows, cell),
                     read_index(cells.columns, cell), read_index(cells.positions, cell));
}

struct CellOverlap {
  int64_t cell;
  std::optional<int64_t> next;  ///< The cell that it overlaps, or none if it overruns the value array.
};

std::optional<CellOverlap> find_first_overlap(const Array& positions, const Array& sizes, int64_t value_count) {
  const int64_t count = positions.size();
  if (count == 0) return {};
  const auto [sorted_positions, order] = sort(positions, ceil_log2(value_count));
  const Array gaps = Array::uninitialized(Type::int64, count, sizes.device());
  Program(sizes.device(), kernels::cells)
      .for_each("compute_cell_gaps", count, sorted_positions, gather_elements(sizes, order), count, value_count, gaps);
  const auto index = find_first_out_of_range(gaps, INT64_MAX);
  if (!index) return {};
  return CellOverlap{read_index(order, *index),
                     *index + 1 < count ? std::optional(read_index(order, *index + 1)) : std::nullopt};
}

void check_cell_values_disjoint(const Cells& cells, const Array& sizes, int64_t value_count) {
  const auto overlap = find_first_overlap(cells.positions, sizes, value_count);
  if (!overlap) return;
  const auto [cell, next] = *overlap;
  fail("BlockMatrix: the {} values of {} {}", read_index(sizes, cell), describe_cell(cells, cell),
       next ? "overlap " + describe_cell(cells, *next) : fmt::format("run past the end of all {}", value_count));
}

/// Returns the cells in the form of BlockStructure::cells. Throws InvalidArgument for a duplicate cell.
Matrix sort_cells(const Cells& cells, Shape grid) {
  const Device& device = cells.rows.device();
  const int64_t count = cells.rows.size();
  const Matrix coo = Matrix({Format::coo, grid, cells.rows, cells.columns});
  const Matrix csr = sorted(to_csr(coo.with_ids(make_sequence(count, 1, Type::int32, device), Validation::skip)));
  const Array flags = Array::uninitialized(Type::int32, std::max<int64_t>(count - 1, 0), device);
  Program(device, kernels::cells)
      .for_each("flag_duplicate_cells", flags.size(), to_coo(csr).rows(), csr.columns(), flags);
  if (const auto index = find_first_out_of_range(flags, 1)) {
    fail("BlockMatrix: {} overlaps {}: they are the same block", describe_cell(cells, read_index(csr.ids(), *index)),
         describe_cell(cells, read_index(csr.ids(), *index + 1)));
  }
  return csr.with_ids(gather_elements(cells.positions, csr.ids()), Validation::skip);
}

}  // namespace
}  // namespace formats

std::shared_ptr<const BlockStructure> BlockStructure::from_cells(const Array& row_sizes, const Array& column_sizes,
                                                                 const Cells& input_cells, const Array& values) {
  using namespace formats;
  const Device& device = values.device();
  if (!is_floating(values.type())) {
    fail("BlockMatrix: the values must be floating-point or complex, not {}", name_of(values.type()));
  }
  if (values.stride() != 1) fail("BlockMatrix: the values must be contiguous, but have stride {}", values.stride());
  const int64_t count = input_cells.rows.size();
  if (count >= INT32_MAX) fail("BlockMatrix: {} cells are too many; the limit is {}", count, INT32_MAX - 1);
  const Array row_starts = compute_block_starts(row_sizes, device, "row");
  const Array column_starts = compute_block_starts(column_sizes, device, "column");
  const Shape grid{row_sizes.size(), column_sizes.size()};
  const Cells cells{
      validate_cell_array(input_cells.rows, count, grid.rows, Type::int32, device, "row block", "row blocks"),
      validate_cell_array(input_cells.columns, count, grid.columns, Type::int32, device, "column block",
                          "column blocks"),
      validate_cell_array(input_cells.positions, count, values.size(), Type::int64, device, "position", "values")};
  const Matrix sorted_pattern = sort_cells(cells, grid);
  check_cell_values_disjoint(cells, compute_cell_sizes(cells.rows, cells.columns, row_starts, column_starts),
                             values.size());
  return std::make_shared<BlockStructure>(row_starts, column_starts, sorted_pattern);
}

void check_values_disjoint(const BlockMatrix& a, const BlockMatrix& b, std::string_view operation) {
  const int64_t count = a.structure().cells.nnz() + b.structure().cells.nnz();
  const Array positions = Array::uninitialized(Type::int64, count, a.device());
  const Array sizes = Array::uninitialized(Type::int64, count, a.device());
  for (int64_t first = 0; const BlockStructure* structure : {&a.structure(), &b.structure()}) {
    const int64_t cell_count = structure->cells.nnz();
    convert(structure->positions(), positions.slice(first, cell_count));
    convert(compute_cell_sizes(structure->cell_rows(), structure->cells.columns(), structure->row_starts,
                               structure->column_starts)
                .slice(0, cell_count),
            sizes.slice(first, cell_count));
    first += cell_count;
  }
  if (const auto overlap = formats::find_first_overlap(positions, sizes, a.values().size())) {
    fail("{}: the {} values of the cell at position {} overlap those of another cell", operation,
         read_index(sizes, overlap->cell), read_index(positions, overlap->cell));
  }
}

}  // namespace sparsa::detail
