#pragma once

#include <optional>
#include <vector>

#include "device/workspace.hpp"
#include "products/blocks/block_product.hpp"

namespace sparsa::detail::block_products {

/// Deterministic reduction for output elements that several threads contribute to. Each thread writes its partial sums
/// to scratch memory. An SpMV with a pattern matrix (output elements x partial sums) then adds them in a fixed order,
/// and balances the load however unevenly they are distributed.
class PartialSumReducer {
 public:
  /// Maps each partial sum in scratch memory to the index of its output element.
  struct IndexMap {
    /// Appends partial sums for the `count` consecutive outputs from `first_output`, and returns the scratch offset of
    /// the first.
    int32_t append(int32_t first_output, int32_t count);

    std::vector<int32_t> output_indices;
  };

  PartialSumReducer() = default;

  /// `targets` lists the output elements to store, in ascending order, and must include every index in `partials`. A
  /// target without partial sums gets a sum of zero.
  PartialSumReducer(const IndexMap& partials, const std::vector<int32_t>& targets, const Device& device);

  /// Leases scratch memory. The caller writes the partial sums at the start of it.
  [[nodiscard]] Workspace::Lease lease_scratch(const Product& product) const;

  /// Adds up the partial sums, and stores y[t] = alpha (sum + D² x[t]) + beta y[t] for each target t.
  void reduce_and_store(const Workspace::Lease& lease, const BlockProduct& product) const;

 private:
  std::optional<Matrix> pattern_;
  Array targets_;
  std::unique_ptr<Workspace> workspace_ = std::make_unique<Workspace>();
  std::unique_ptr<KernelMemo<Type>> kernels_ = std::make_unique<KernelMemo<Type>>();
};

}  // namespace sparsa::detail::block_products
