#include "products/semirings/spmspv_descriptor.hpp"

#include "formats/derived_cache.hpp"
#include "formats/vector_storage.hpp"

namespace sparsa::detail::semiring_products {
namespace {

struct SpmspvDescriptorCache {
  mutable std::mutex mutex;
  mutable std::shared_ptr<const SpmspvDescriptor> descriptor;
};

/// Sparse masks never match: their arrays are replaced on every write, so a cached kernel would read stale data.
bool is_same_mask(const std::optional<Mask>& a, const std::optional<Mask>& b) {
  if (!a || !b) return !a && !b;
  return a->where == b->where && !a->vector.is_sparse() && !b->vector.is_sparse() &&
         is_same_view(a->vector.storage().values, b->vector.storage().values);
}

}  // namespace

std::shared_ptr<const SpmspvDescriptor> SpmspvDescriptor::get_or_create(const Matrix& a, Type operand_type,
                                                                        const Semiring& semiring,
                                                                        const std::optional<Mask>& mask) {
  const auto& cache = a.derived().get<SpmspvDescriptorCache>();
  // Declared before the lock, so it is destroyed after unlocking: freeing its mask may call the array owner's deleter.
  std::shared_ptr<const SpmspvDescriptor> replaced;
  const std::lock_guard lock(cache.mutex);
  const SpmspvDescriptor* cached = cache.descriptor.get();
  if (cached == nullptr || cached->operand_type != operand_type || cached->semiring != semiring ||
      !is_same_mask(cached->mask, mask)) {
    std::optional<Mask> mask_snapshot;
    if (mask) mask_snapshot.emplace(Vector(mask->vector.storage()), mask->where);
    std::shared_ptr<const SpmspvDescriptor> created(
        new SpmspvDescriptor{semiring, operand_type, mask_snapshot, {semiring, a.type(), operand_type}});
    replaced = std::exchange(cache.descriptor, std::move(created));
  }
  return cache.descriptor;
}

}  // namespace sparsa::detail::semiring_products
