// The host side of SpGEMM on a GPU. The kernels are in spgemm_symbolic.cl and spgemm_numeric.cl.
#include <algorithm>

#include "device/primitives/primitives.hpp"
#include "expressions/loop.hpp"
#include "formats/entries.hpp"
#include "products/semirings/spgemm.hpp"

namespace sparsa::detail::semiring_products {
namespace {

/// The pattern of a subset of the product's rows, with their row indices in the product.
struct PatternRowBatch {
  Array row_indices;
  Matrix pattern;
};

Expression load_row_length(const Matrix& csr, const Expression& row) {
  return load(csr.offsets(), cast<int64_t>(row) + 1) - load(csr.offsets(), row);
}

/// Returns the TermIndex type of spgemm_term_iterator.cl: int32 if that can index both B's entries and the terms of one
/// warp's batch of B's rows.
Type select_term_index_type(const Matrix& b) {
  constexpr int64_t max_row_length = INT32_MAX / (2 * warp_size);
  return b.nnz() <= max_row_length || (b.nnz() <= INT32_MAX && find_max_segment_length(b.offsets()) <= max_row_length)
             ? Type::int32
             : Type::int64;
}

/// Computes the pattern of the rows that overflow a warp's hash table, by expand-sort-compress: it writes out the
/// column of every term, then sorts and deduplicates them. Batches of about `batch_terms` terms bound the memory.
std::vector<PatternRowBatch> expand_long_rows(const SpgemmOperands& operands, const Array& row_indices) {
  constexpr int64_t batch_terms = int64_t{1} << 27;
  if (row_indices.size() == 0) return {};
  const Device& device = row_indices.device();
  const Matrix a = take_rows(with_value_type(operands.a, Type::none), row_indices, Ids::drop);
  const Matrix b = with_value_type(operands.b, Type::none);
  const Array term_offsets = Array::uninitialized(Type::int64, a.nnz() + 1, device);
  Loop().store(term_offsets, item(), load_row_length(b, load(a.columns(), item()))).run(device, a.nnz());
  exclusive_scan(term_offsets);
  const Array row_term_offsets = gather_elements(term_offsets, a.offsets());
  const std::vector<int64_t> host_term_offsets = row_term_offsets.to_vector<int64_t>();
  const std::vector<int64_t> host_entry_offsets = a.offsets().to_vector<int64_t>();

  std::vector<PatternRowBatch> batches;
  for (int64_t first = 0, end = 0; first < row_indices.size(); first = end) {
    end = std::max<int64_t>(first + 1,
                            std::ranges::upper_bound(host_term_offsets, host_term_offsets[first] + batch_terms) -
                                host_term_offsets.begin() - 1);
    const Array columns =
        take_rows(b, a.columns().slice(host_entry_offsets[first], host_entry_offsets[end] - host_entry_offsets[first]),
                  Ids::drop)
            .columns();
    const Array offsets =
        tabulate(load(row_term_offsets, item() + first) - host_term_offsets[first], end - first + 1, device);
    batches.push_back({row_indices.slice(first, end - first),
                       merged(Matrix({Format::csr, {end - first, b.shape().columns}, offsets, columns}), Ids::drop)});
  }
  return batches;
}

}  // namespace

Matrix run_spgemm_symbolic_on_gpu(const SpgemmOperands& operands) {
  const auto& [a, b] = operands;
  const Device& device = a.device();
  const int64_t row_count = a.shape().rows;
  const int warps_per_group = limit_independent_warps(device, 4);
  const Program program(device, kernels::spgemm_symbolic,
                        {{{"TermIndex", select_term_index_type(b)}},
                         {{"GROUP_SIZE", warps_per_group * warp_size},
                          {"RESIDENT_GROUPS", 12},
                          {"TABLE_BITS", 9},
                          {"MAX_COLUMNS", 384},
                          {"SEARCHES_ROWS", 0}}});
  const Array offsets = Array::uninitialized(Type::int64, row_count + 1, device);
  const auto launch_pass = [&, &a = a, &b = b](bool is_fill_pass, const Array& columns) {
    program.launch("find_row_patterns", {divide_up(row_count, warps_per_group), warps_per_group * warp_size}, row_count,
                   a.offsets(), a.columns(), b.offsets(), b.columns(), is_fill_pass, offsets, columns);
  };
  launch_pass(false, {});
  const Array has_overflowed = tabulate(cast<int32_t>(load(offsets, item()) < 0), row_count, device);
  const std::vector<PatternRowBatch> batches = expand_long_rows(operands, find_nonzero_indices(has_overflowed));
  for (const auto& [row_indices, pattern] : batches) {
    Loop().store(offsets, load(row_indices, item()), load_row_length(pattern, item())).run(device, row_indices.size());
  }
  const Array columns = Array::uninitialized(Type::int32, counts_to_offsets(offsets), device);
  launch_pass(true, columns);
  for (const auto& [row_indices, pattern] : batches) {
    const Expression row = load(to_coo(pattern, EntryOrder::stored).rows(), item());
    const Expression output_index = load(offsets, load(row_indices, row)) + item() - load(pattern.offsets(), row);
    Loop().store(columns, output_index, load(pattern.columns(), item())).run(device, pattern.nnz());
  }
  return Matrix({Format::csr,
                 {row_count, b.shape().columns},
                 offsets,
                 columns,
                 Array().to(device),
                 {},
                 false,
                 Sortedness::unique});
}

void run_spgemm_numeric_on_gpu(const SpgemmNumericArguments& arguments) {
  constexpr int64_t window_size = 256;
  const auto& [a, b] = arguments.operands;
  const Matrix& pattern = arguments.pattern;
  const Device& device = a.device();
  // A row is split into at most as many windows as the device runs concurrently.
  const int64_t max_windows = int64_t{16} * device.info().compute_units;
  // SEARCHES_ROWS slows every term by a few percent, so it is enabled only if B has very long rows.
  constexpr int64_t max_scanned_length = 2048;
  const bool is_masked = arguments.term_flags.type() != Type::none;
  const bool searches_rows =
      is_masked && b.nnz() > max_scanned_length && find_max_segment_length(b.offsets()) > max_scanned_length;
  DeviceCode code;
  arguments.monoid.define_device_functions(code, arguments.monoid.type());
  code.define("term", {Type::int64, Type::int64}, {arguments.term});
  const int warps_per_group = limit_independent_warps(device, 4);

  for (const bool is_wide : {false, true}) {
    if (is_wide && std::min(pattern.nnz(), pattern.shape().columns) <= max_windows * window_size) break;
    const Expression required_windows = (load_row_length(pattern, item()) + (window_size - 1)) / window_size;
    const Expression row_windows = is_wide ? select(required_windows > max_windows, max_windows, 0)
                                           : select(required_windows > max_windows, 0, required_windows);
    const Array window_offsets = Array::uninitialized(Type::int64, a.shape().rows + 1, device);
    Loop().store(window_offsets, item(), cast<int64_t>(row_windows)).run(device, a.shape().rows);
    const int64_t window_count = counts_to_offsets(window_offsets);
    if (window_count == 0) continue;
    code.kernel(device, kernels::spgemm_numeric, "accumulate_terms",
                {{"GROUP_SIZE", warps_per_group * warp_size},
                 {"RESIDENT_GROUPS", 12},
                 {"WINDOW_SIZE", window_size},
                 {"IS_WIDE", is_wide},
                 {"IS_MASKED", is_masked},
                 {"SEARCHES_ROWS", searches_rows}},
                {{"Scalar", arguments.monoid.type()}, {"TermIndex", select_term_index_type(b)}})
        .launch_with(code.arguments(), device, {divide_up(window_count, warps_per_group), warps_per_group * warp_size},
                     window_count, expand_offsets(window_offsets, window_count, Type::int32), window_offsets,
                     a.offsets(), a.columns(), b.offsets(), b.columns(), pattern.offsets(), pattern.columns(),
                     arguments.sums, arguments.term_flags);
  }
}

}  // namespace sparsa::detail::semiring_products
