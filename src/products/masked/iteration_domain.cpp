#include "products/masked/iteration_domain.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "device/primitives/sort.hpp"
#include "products/masked/entry_values.hpp"

namespace sparsa::detail::masked_operations {

IterationDomain IterationDomain::cover(std::span<const Vector> vectors) {
  const Vector& first = vectors[0];
  const VectorStorage& first_storage = first.storage();
  if (!std::ranges::all_of(vectors, &Vector::is_sparse)) return all(first);
  if (std::ranges::all_of(vectors,
                          [&](const Vector& v) { return is_same_view(v.storage().indices, first_storage.indices); })) {
    return {first, first_storage.indices, first_storage.count, first_storage.is_sorted};
  }
  int64_t total_count = 0;
  for (const Vector& vector : vectors) total_count += vector.storage().count.get();
  if (!prefers_sparse_storage(total_count, first.size())) return all(first);

  // The union of the index lists: concatenate, sort, and remove duplicates.
  const Device& device = first.device();
  const Array all_indices = Array::uninitialized(first_storage.indices.type(), total_count, device);
  if (total_count == 0) return {first, all_indices, 0};
  int64_t offset = 0;
  for (const Vector& vector : vectors) {
    const Array indices = vector.storage().trimmed().indices.to(device);
    convert(indices, all_indices.slice(offset, indices.size()));
    offset += indices.size();
  }
  const Array sorted = sort({.keys = all_indices, .max_key = first.size() - 1}).keys;
  const Expression sorted_index = load(sorted, item());
  const Expression is_first_occurrence = item() == 0 || sorted_index != load(sorted, max(item() - 1, 0));
  return {first, all_indices,
          Loop().filter(is_first_occurrence).compact_into(all_indices, sorted_index).run(device, total_count)};
}

Expression IterationDomain::element(const Vector& vector) const {
  const VectorStorage& storage = vector.storage();
  if (!is_sparse()) return load(storage.elements(), item());
  return storage.is_sparse() && is_same_view(storage.indices, indices_) ? load(storage.values, item())
                                                                        : storage.at(index());
}

VectorStorage IterationDomain::tabulate_vector(const Expression& value, Scalar fill, const Device& device) const {
  const Array values = tabulate(value, count_.get(), device);
  if (!is_sparse()) return {size_, fill, values};
  return {size_, fill, values, indices_.slice(0, values.size()), values.size(), false, is_sorted_};
}

void check_same_size_and_device(std::string_view operation, const Vector& first, const Vector& second) {
  if (first.size() != second.size()) {
    fail("{}: the vectors must have the same size, got {} and {}", operation, first.size(), second.size());
  }
  check_same_device(operation, first.device(), second.device());
}

}  // namespace sparsa::detail::masked_operations
