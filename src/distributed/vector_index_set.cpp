#include "distributed/vector_index_set.hpp"

#include "device/primitives/primitives.hpp"
#include "expressions/loop.hpp"

namespace sparsa::detail::distributed {

UniqueKeys::UniqueKeys(const Array& input_keys, int64_t bound) {
  const int64_t count = input_keys.size();
  const Device& device = input_keys.device();
  const Sorted sorted = sort(input_keys, ceil_log2(bound));
  const Type type = index_type_for(count + 1);
  // Flags the last key of each run of equal keys. The exclusive prefix sum of the flags is then each key's run index.
  const Array flags = Array::uninitialized(type, count + 1, device);
  const Expression i = item();
  const Expression ends_run = i + 1 == count || load(sorted.keys, i) != load(sorted.keys, min(i + 1, count - 1));
  Loop().store(flags, i, cast(ends_run, type)).run(device, count);
  const auto [run_ends, run_indices] = compact(flags);
  keys = gather_elements(sorted.keys, run_ends);
  order = sorted.order;
  inverse = Array::uninitialized(type, count, device);
  Loop().store(inverse, load(order, i), load(run_indices, i)).run(device, count);
  offsets = compress_sorted_keys(run_indices.slice(0, count), keys.size(), type);
}

VectorIndexSet::VectorIndexSet(const std::vector<int64_t>& blocks, const BlockOffsetFunction& get_block_offset,
                               int64_t vector_size, const Device& device) {
  std::vector<int64_t> element_indices;
  for (const int64_t block : blocks) {
    for (int64_t i = get_block_offset(block), end = get_block_offset(block + 1); i < end; ++i)
      element_indices.push_back(i);
  }
  const Type type = index_type_for(std::max<int64_t>(vector_size, std::ssize(element_indices) + 1));
  const Array host_indices = converted(element_indices, type);
  indices_ = host_indices.to(device);
  if (std::ranges::adjacent_find(element_indices, std::greater_equal()) == element_indices.end()) return;
  UniqueKeys& duplicates = duplicates_.emplace(host_indices, vector_size);
  duplicates.inverse = {};
  for (Array* array : {&duplicates.keys, &duplicates.order, &duplicates.offsets})
    *array = converted(*array, type).to(device);
}

int64_t VectorIndexSet::nbytes() const {
  return indices_.nbytes() +
         (duplicates_ ? duplicates_->keys.nbytes() + duplicates_->order.nbytes() + duplicates_->offsets.nbytes() : 0);
}

const VectorIndexSet::Kernels& VectorIndexSet::get_kernels(const Array& vector) const {
  return kernels_.get(vector.type(), [&] {
    const Program program(vector.device(), kernels::pack_elements,
                          {{{"Scalar", vector.type()}, {"Position", indices_.type()}}});
    return Kernels{program.kernel("pack"), program.kernel("scatter_add_unique"),
                   program.kernel("scatter_add_duplicates")};
  });
}

void VectorIndexSet::pack(const Array& vector, const Array& packed) const {
  if (size() > 0) get_kernels(vector).pack.for_each(packed.device(), size(), indices_, vector, vector.stride(), packed);
}

void VectorIndexSet::scatter_add(const Array& packed, const Array& vector) const {
  if (size() == 0) return;
  const Kernels& kernels = get_kernels(vector);
  if (!duplicates_)
    return kernels.scatter_add_unique.for_each(vector.device(), size(), indices_, packed, vector, vector.stride());
  kernels.scatter_add_duplicates.for_each(vector.device(), duplicates_->keys.size(), duplicates_->keys,
                                          duplicates_->offsets, duplicates_->order, packed, vector, vector.stride());
}

}  // namespace sparsa::detail::distributed
