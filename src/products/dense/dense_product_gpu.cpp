// Chooses the launch configurations of multiply_dense.cl (SpMM) and sample_products.cl (SDDMM), and launches them.
#include <numeric>

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "expressions/device_code.hpp"
#include "expressions/loop.hpp"
#include "products/dense/dense_product.hpp"
#include "products/dense/operands.hpp"

namespace sparsa::detail::dense_products {
namespace {

/// Returns the largest divisor of `packet_size` to which every row of `operand` is aligned, in elements, or 1 if its
/// rows are not contiguous.
int64_t limit_packet_size(int64_t packet_size, const DenseMatrix& operand) {
  if (!is_present(operand)) return packet_size;
  if (operand.column_stride() != 1) return 1;
  const int64_t misalignment = get_misalignment(operand.corner(), 16) / size_of(operand.type());
  return std::gcd(packet_size, std::gcd(operand.row_stride(), misalignment));
}

DeviceCode generate_combine_code(const std::optional<Expression>& term, Type type) {
  DeviceCode code;
  if (term) code.define("combine", {type, type}, {*term});
  return code;
}

void check_gpu_width(std::string_view operation, int64_t width) {
  if (width > 1 << 30) fail("{}: a dense operand on a GPU must have at most 2^30 columns, got {}", operation, width);
}

/// The execution order of the work items of a matrix with skewed row lengths: the segments first, and then the rows of
/// each window of 1024 by decreasing length. The teams of a warp and of a work-group then finish together, and nearby
/// rows still share cached rows of X.
struct SpmmWorkOrder {
  SpmmWorkOrder(const RowWorkList& work, const Device& device) {
    constexpr int64_t window = 1024;
    constexpr int64_t bucket_count = 256;
    const Expression row = max(item() - work.segment_count(), 0);
    const Expression length = cast<int64_t>(load(work.csr.offsets, row + 1) - load(work.csr.offsets, row));
    const Expression length_bucket = select(length > RowWorkList::segment_length, 0, (length + 3) / 4);
    const Expression key =
        select(item() < work.segment_count(), 0, (row / window + 2) * bucket_count - 1 - length_bucket);
    order = sort(tabulate(cast<int32_t>(key), work.work_item_count(), device),
                 ceil_log2((work.row_count() / window + 2) * bucket_count))
                .order;
    // Estimates locality from the distances between the columns of sampled entries and of those 1024 entries later.
    constexpr int64_t sample_count = 1024;
    const Array& columns = work.csr.columns;
    const Expression entry = item() * (columns.size() / sample_count);
    const Expression distance =
        abs(load(columns, entry) - load(columns, min(entry + sample_count, columns.size() - 1)));
    // Reading the count also waits for `order`, which products on other streams may use.
    is_scattered = Loop().filter(distance > 1 << 16).run(device, sample_count).get() > sample_count / 2;
  }

  Array order;
  bool is_scattered;  ///< Whether nearby rows share few rows of X, so that only the most used stay cached.
};

/// The thread layout of multiply_dense.cl. `tile_count` column tiles cover the width of X.
struct SpmmTeamShape {
  int64_t column_lanes;
  int64_t packets_per_lane;
  int64_t tile_count;
  int64_t entry_lanes;
};

/// Minimizes a cost model whose constants come from timings on an H100. A row of X has `packet_count` packets.
/// `work_order` is null unless the row lengths are skewed.
SpmmTeamShape choose_spmm_team_shape(int64_t packet_count, int64_t packet_bytes, int64_t typical_length,
                                     const SpmmWorkOrder* work_order) {
  const bool is_skewed = work_order != nullptr;
  // The narrower the tile, the more rows of X stay in the cache.
  const int64_t max_tile_bytes = is_skewed && work_order->is_scattered ? 256 : INT64_MAX;
  SpmmTeamShape best{};
  int64_t min_cost = INT64_MAX;
  for (int64_t column_lanes = 1; column_lanes <= warp_size; column_lanes *= 2) {
    for (int64_t packets_per_lane = 1;
         packets_per_lane <= 4 && column_lanes * packets_per_lane * packet_bytes <= max_tile_bytes;
         ++packets_per_lane) {
      // The cost is in bytes per entry. A short load costs half a cache line, every lane and every tile reads the entry
      // itself, and more packets per lane use registers that a skewed matrix needs for loads in flight.
      const int64_t load_cost =
          packets_per_lane * std::max<int64_t>(column_lanes * packet_bytes, 64) + 2 * column_lanes + 96;
      const int64_t register_cost =
          is_skewed ? 6 * packet_bytes * (packets_per_lane - 1) : 16 * std::max<int64_t>(packets_per_lane - 2, 0);
      const int64_t tile_count = divide_up(packet_count, column_lanes * packets_per_lane);
      if (tile_count * (load_cost + register_cost) >= min_cost) continue;
      min_cost = tile_count * (load_cost + register_cost);
      best = {column_lanes, packets_per_lane, tile_count, 1};
    }
  }
  const int64_t min_team_size = is_skewed && (best.column_lanes > 1 || typical_length > 20) ? 8 : 4;
  best.entry_lanes = std::min(std::max(min_team_size / best.column_lanes, ceil_power_of_two(typical_length / 32)),
                              warp_size / best.column_lanes);
  return best;
}

/// An OpenCL CPU driver runs the threads of a team sequentially, so splitting a sum among them only adds barriers.
bool benefits_from_shuffles(const Device& device) { return device.info().is_gpu; }

int get_dense_group_size(const Device& device) { return device.context().limits().has_native_warps ? 256 : 64; }

}  // namespace

void multiply_dense_on_gpu(const SpmmArguments& product) {
  const auto& [work, out, segments, x, weights, weights_are_indexed_by_id, conjugates, ids, arg_index_mask, term] =
      product;
  const auto& [offsets, columns, order] = work.csr;
  const Device& device = product.device();
  const Type stored_type = out.y.type();
  const int64_t width = product.width();
  check_gpu_width("spmm", width);
  const int64_t head_width = width / product.head_count();
  const int64_t packet_size = limit_packet_size(std::gcd(16 / size_of(stored_type), head_width), x);
  const int64_t packet_bytes = packet_size * size_of(stored_type);
  const int64_t typical_length = divide_up(columns.size(), work.row_count());
  const bool is_skewed =
      work.max_row_length > 8 * typical_length && work.row_count() > 256 && work.work_item_count() <= INT32_MAX;
  const SpmmWorkOrder* work_order = is_skewed ? &work.derived.get<SpmmWorkOrder>(work, device) : nullptr;
  const auto [column_lanes, packets_per_lane, tile_count, preferred_entry_lanes] =
      choose_spmm_team_shape(width / packet_size, packet_bytes, typical_length, work_order);
  const int64_t entry_lanes = benefits_from_shuffles(device) ? preferred_entry_lanes : 1;
  const int64_t batch_size = packets_per_lane * packet_bytes > 16 ? 2 : 4;
  const bool prefers_high_occupancy = !is_skewed && packets_per_lane * packet_size * size_of(product.type()) <= 32 &&
                                      packets_per_lane <= 2 && !term && out.reduction <= Reduction::mean &&
                                      !is_present(arg_index_mask) && product.head_count() == 1;
  const int group_size = get_dense_group_size(device);
  const DeviceCode code = generate_combine_code(term, product.type());
  const Kernel kernel =
      code.kernel(device, kernels::multiply_dense, "multiply_dense",
                  {{"GROUP_SIZE", group_size},
                   {"RESIDENT_GROUPS", prefers_high_occupancy ? 6 : 4},
                   {"SEGMENT_LENGTH", RowWorkList::segment_length},
                   {"HAS_SEGMENTS", work.segment_count() > 0},
                   {"PACKET_SIZE", packet_size},
                   {"COLUMN_LANES", column_lanes},
                   {"PACKETS_PER_LANE", packets_per_lane},
                   {"ENTRY_LANES", entry_lanes},
                   {"BATCH_SIZE", batch_size},
                   {"HAS_WORK_ORDER", is_skewed},
                   {"HAS_TILES", tile_count > 1},
                   {"HAS_FULL_TILES",
                    tile_count * column_lanes * packets_per_lane * packet_size == width && x.column_stride() == 1},
                   {"STORES_PACKETS", packet_size > 1 && limit_packet_size(packet_size, out.y) == packet_size},
                   {"USES_32_BIT_X_INDEXING", x.shape().rows <= UINT32_MAX &&
                                                  std::in_range<std::uint32_t>(x.row_stride() * size_of(stored_type))},
                   {"USES_X", is_present(x)},
                   {"HAS_VALUES", is_present(weights)},
                   {"HAS_HEADS", product.head_count() > 1},
                   {"HAS_SEQUENTIAL_WEIGHTS", product.has_sequential_weights() && product.head_count() == 1},
                   {"WEIGHTS_ARE_INDEXED_BY_ID", weights_are_indexed_by_id},
                   {"CONJUGATES", conjugates},
                   {"HAS_COMBINE", term.has_value()},
                   {"REDUCTION", static_cast<int64_t>(out.reduction)}},
                  {{"Stored", stored_type},
                   {"Scalar", product.type()},
                   {"Weight", weights.type()},
                   {"Value", get_compute_type(weights.type())},
                   {"Offset", offsets.type()},
                   {"Index", columns.type()},
                   {"Order", order.type()},
                   {"Id", ids.type()},
                   {"MaskId", arg_index_mask.type()},
                   {"ArgIndex", out.arg_indices.type()}});
  const int64_t groups_per_tile = divide_up(work.work_item_count(), group_size / (column_lanes * entry_lanes));
  kernel.launch_with(
      code.arguments(), device, {tile_count * groups_per_tile, group_size}, work.row_count(), offsets, columns, order,
      work.segment_count(), work.segment_rows, work.segment_offsets, is_skewed ? work_order->order : Array(), ids,
      weights.corner(), weights.row_stride(), weights.column_stride(), head_width, x.corner(), x.row_stride(),
      x.column_stride(), arg_index_mask.corner(), arg_index_mask.row_stride(), arg_index_mask.column_stride(), width,
      groups_per_tile, Argument(out.alpha, product.type()), Argument(out.beta, product.type()), out.y.corner(),
      out.y.row_stride(), out.y.column_stride(), out.arg_indices.corner(), out.arg_indices.row_stride(),
      out.arg_indices.column_stride(), segments.sums(), segments.arg_indices());
}

void sample_products_on_gpu(const SddmmArguments& product) {
  const auto& [rows, columns, ids, u, v, arg_index_mask, out, stored_type, width, term] = product;
  const Device& device = product.device();
  check_gpu_width("sddmm", width);
  const int64_t head_width = width / product.head_count();
  const int64_t packet_size =
      limit_packet_size(limit_packet_size(std::gcd(16 / size_of(stored_type), head_width), u), v);
  const int64_t team_size =
      std::min<int64_t>(ceil_power_of_two(head_width / packet_size), benefits_from_shuffles(device) ? 8 : 1);
  const int64_t batch_size = 4;
  const int group_size = get_dense_group_size(device);
  const DeviceCode code = generate_combine_code(term, product.type());
  const Kernel kernel = code.kernel(device, kernels::sample_products, "sample_products",
                                    {{"GROUP_SIZE", group_size},
                                     {"RESIDENT_GROUPS", 4},
                                     {"PACKET_SIZE", packet_size},
                                     {"TEAM_SIZE", team_size},
                                     {"BATCH_SIZE", batch_size},
                                     {"HAS_HEADS", product.head_count() > 1},
                                     {"USES_U", is_present(u)},
                                     {"USES_V", is_present(v)},
                                     {"HAS_COMBINE", term.has_value()}},
                                    {{"Stored", stored_type},
                                     {"Scalar", product.type()},
                                     {"Value", product.type()},
                                     {"Result", out.type()},
                                     {"Row", rows.type()},
                                     {"Column", columns.type()},
                                     {"Id", ids.type()},
                                     {"MaskId", arg_index_mask.type()}});
  const int64_t count = rows.size() * product.head_count();
  kernel.launch_with(code.arguments(), device, {divide_up(count, batch_size * group_size / team_size), group_size},
                     count, rows, columns, ids, u.corner(), u.row_stride(), u.column_stride(), v.corner(),
                     v.row_stride(), v.column_stride(), arg_index_mask.corner(), arg_index_mask.row_stride(),
                     arg_index_mask.column_stride(), product.head_count(), head_width, out.corner(), out.row_stride(),
                     out.column_stride());
}

}  // namespace sparsa::detail::dense_products
