#pragma once

#include "products/semirings/typed_semiring.hpp"
#include "sparsa/products/masked.hpp"

namespace sparsa::detail::semiring_products {

/// The state of a masked sparse matrix-sparse vector product (SpMSpV) that does not depend on the elements of x.
///
/// A graph traversal repeats the same product at every step, and building its expressions takes as long as a small step
/// on a GPU. Each matrix therefore caches its most recent descriptor.
struct SpmspvDescriptor {
  /// Returns the descriptor cached in `a` if it matches the arguments. Otherwise it creates one and caches that.
  static std::shared_ptr<const SpmspvDescriptor> get_or_create(const Matrix& a, Type operand_type,
                                                               const Semiring& semiring,
                                                               const std::optional<Mask>& mask);

  struct PushKernel {
    DeviceCode code;
    Kernel kernel;
  };

  Semiring semiring;
  Type operand_type;
  std::optional<Mask> mask;  ///< Refers to the storage that the mask had when the descriptor was created.
  TypedSemiring typed_semiring;
  KernelMemo<bool, PushKernel> push_kernels = {};  ///< Keyed by Frontier::has_edge_offsets().
};

}  // namespace sparsa::detail::semiring_products
