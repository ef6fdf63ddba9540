#include "products/plan/packed_matrix.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa::detail::planning {

PackedMatrix::PackedMatrix(const IndirectValues& a, const Tuning& tuning)
    : shape_(a.pattern.shape()), nnz_(a.pattern.nnz()), value_count_(a.values.size()), type_(a.values.type()) {
  if (shape_.columns > max_columns) {
    fail("plan: the matrix has {} columns, but a plan supports at most {}; multiply without a plan", shape_.columns,
         max_columns);
  }
  const Type packed_type = find_narrowest_type(a.values);
  for_each_row_partition(a.row_major(), shape_, tuning.max_partition_size, [&](const RowPartition& partition) {
    std::unique_ptr<Layout> layout = try_diagonal_layout(partition, tuning);
    if (!layout)
      layout =
          tuning.on_cpu ? plan_host_tiles(partition, tuning) : plan_gpu_layout(partition, tuning, type_, packed_type);
    partitions_.push_back({partition.first_row, partition.shape.rows, partition.continues_rows, std::move(layout)});
  });
  PackedValues::update(values(), a.values, packed_type, a.pattern.device());
  a.pattern.device().synchronize();
}

void PackedMatrix::multiply(const Product& product) const {
  if (product.on_cpu() && product.x.stride() != 1) {
    const auto lease = contiguous_x_.lease_copy(product.x);
    return multiply(product.with_operands(product.alpha, lease.memory, product.beta, product.y));
  }
  if (partitions_.size() == 1) return partitions_[0].layout->multiply(product);
  for (const PackedPartition& part : partitions_) {
    part.layout->multiply(product.with_operands(product.alpha, product.x, part.continues_rows ? 1 : product.beta,
                                                product.y.slice(part.first_row, part.rows)));
  }
}

std::vector<PackedValues*> PackedMatrix::values() {
  std::vector<PackedValues*> all_values;
  for (const PackedPartition& part : partitions_) all_values.append_range(part.layout->values());
  return all_values;
}

IndirectValues PackedMatrix::unpack(const Device& device) const {
  const int64_t capacity = std::max(nnz_, value_count_);
  const UnpackedEntries entries{make_filled_array(index_type_for(shape_.rows), capacity, 0xff, device),
                                Array::zeros(Type::int32, capacity, device), Array::zeros(type_, value_count_, device)};
  for (const PackedPartition& part : partitions_) part.layout->unpack(entries);
  if (capacity == nnz_) return {Matrix({Format::coo, shape_, entries.rows, entries.columns}), entries.values};
  // Values that belong to no entry still have row -1. With every column set to 0, exactly those lie above the diagonal,
  // so the lower triangle selects the values in use.
  const Matrix row_pattern({Format::coo, shape_, entries.rows, Array::zeros(Type::int32, capacity, device)});
  const Array used = lower_triangle(row_pattern).ids();
  return {
      Matrix(
          {Format::coo, shape_, gather_elements(entries.rows, used), gather_elements(entries.columns, used), {}, used}),
      entries.values};
}

int64_t PackedMatrix::nbytes() const {
  int64_t bytes = contiguous_x_.nbytes();
  for (const PackedPartition& part : partitions_) bytes += part.layout->nbytes();
  return bytes;
}

std::string PackedMatrix::describe() const {
  if (partitions_.empty()) return "no rows";
  const std::string first = partitions_[0].layout->describe();
  return partitions_.size() == 1 ? first : fmt::format("{} bands, the first with {}", partitions_.size(), first);
}

}  // namespace sparsa::detail::planning
