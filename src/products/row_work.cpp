#include "products/row_work.hpp"

#include "device/primitives/primitives.hpp"
#include "device/program.hpp"
#include "expressions/loop.hpp"
#include "formats/derived_cache.hpp"

namespace sparsa::detail {

const RowWorkList& RowWorkList::get_cached(const Matrix& a, const Device& device) {
  return a.derived().get<RowWorkList>(a, device);
}

RowWorkList::RowWorkList(const Matrix& a, const Device& device)
    : csr(row_major(a.to(device))),
      max_row_length(find_max_segment_length(csr.offsets)),
      segment_rows(Array::uninitialized(Type::int64, 0, device)),
      segment_offsets(segment_rows) {
  if (max_row_length > segment_length) {
    const auto get_row_length = [&](const Expression& row) {
      return cast<int64_t>(load(csr.offsets, row + 1) - load(csr.offsets, row));
    };
    const Expression length = get_row_length(min(item(), row_count() - 1));
    segment_offsets =
        tabulate(select(length > segment_length, (length - 1) / segment_length + 1, 0), row_count() + 1, device);
    segment_rows = expand_offsets(segment_offsets, counts_to_offsets(segment_offsets), Type::int64);
    segment_row_lengths = tabulate(get_row_length(load(segment_rows, item())), segment_count(), device);
  }
  device.synchronize();  // Products on other streams may follow.
}

RowSegmentSums::RowSegmentSums(const RowWorkList& work, const RowOutput& out) : work_(work), out_(out) {
  // Rounding the width up lets products of similar widths reuse the scratch memory.
  const int64_t size = work.segment_count() * ceil_power_of_two(out.y.shape().columns);
  sums_ = work.scratch[0].lease(out.y.device(), get_compute_type(out.y.type()), size);
  if (out.arg_indices.type() != Type::none) arg_indices_ = work.scratch[1].lease(out.y.device(), Type::int64, size);
}

void RowSegmentSums::reduce_and_store() const {
  if (work_.segment_count() == 0) return;
  const auto& [y, alpha, beta, reduction, arg_indices] = out_;
  const Type type = get_compute_type(y.type());
  const bool has_arg_indices = arg_indices.type() != Type::none;
  Program(y.device(), kernels::reduce_row_segments,
          {{{"Stored", y.type()}, {"Scalar", type}, {"ArgIndex", has_arg_indices ? arg_indices.type() : Type::int64}}})
      .for_each("reduce_row_segments", work_.segment_count() * y.shape().columns, y.shape().columns, work_.segment_rows,
                work_.segment_offsets, work_.segment_row_lengths, sums(), arg_indices_.memory,
                static_cast<int64_t>(reduction), Argument(alpha, type), Argument(beta, type), y.corner(),
                y.row_stride(), y.column_stride(), has_arg_indices, arg_indices.corner(), arg_indices.row_stride(),
                arg_indices.column_stride());
}

Specialization RowWorkList::specialize(Specialization specialization) const {
  specialization.types.insert(
      {{"Offset", csr.offsets.type()}, {"Index", csr.columns.type()}, {"Order", csr.order.type()}});
  specialization.constants.insert({{"SEGMENT_LENGTH", segment_length}, {"HAS_SEGMENTS", segment_count() > 0}});
  return specialization;
}

}  // namespace sparsa::detail
