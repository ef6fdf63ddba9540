#include "products/blocks/partial_sum_reducer.hpp"

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "sparsa/formats/convert.hpp"
#include "sparsa/products/multiply.hpp"

namespace sparsa::detail::block_products {

void add_damping(const Array& damping, const Array& x, const Array& y) {
  if (damping.size() == 0) return;
  Program(y.device(), kernels::store_sums, {{{"Scalar", y.type()}}})
      .for_each("add_damping", y.size(), x, x.stride(), damping, y, y.stride());
}

int32_t PartialSumReducer::IndexMap::append(int32_t first_output, int32_t count) {
  const int64_t first = std::ssize(output_indices);
  if (first + count >= INT32_MAX) {
    fail("multiply: the blocks need at least {} partial sums, but the limit is 2^31 - 2; multiply by plan(J) instead",
         first + count);
  }
  for (int32_t i = 0; i < count; ++i) output_indices.push_back(first_output + i);
  return static_cast<int32_t>(first);
}

PartialSumReducer::PartialSumReducer(const IndexMap& partials, const std::vector<int32_t>& targets,
                                     const Device& device)
    : targets_(Array::copy_of(targets, device)) {
  if (targets.empty()) return;
  // The row of the pattern for each output element.
  std::vector<int32_t> pattern_rows(targets.back() + 1);
  for (std::size_t i = 0; i < targets.size(); ++i) pattern_rows[targets[i]] = static_cast<int32_t>(i);
  const int64_t count = std::ssize(partials.output_indices);
  pattern_ = to_csr(Matrix({Format::coo,
                            {targets_.size(), count},
                            gather_elements(pattern_rows, partials.output_indices).to(device),
                            make_sequence(count, 1, Type::int32, device)}),
                    Ids::drop);
  device.synchronize();
}

Workspace::Lease PartialSumReducer::lease_scratch(const Product& product) const {
  return workspace_->lease(product.device(), product.type(), pattern_ ? pattern_->nnz() + targets_.size() : 0);
}

void PartialSumReducer::reduce_and_store(const Workspace::Lease& lease, const BlockProduct& product) const {
  if (!pattern_) return;
  const Device& device = product.device();
  const Array memory = lease.memory.to(device);
  const Array sums = memory.slice(pattern_->nnz(), targets_.size());
  multiply(*pattern_, memory.slice(0, pattern_->nnz()), sums);
  const Kernel& store = kernels_->get(product.type(), [&] {
    return Program(device, kernels::store_sums, {{{"Scalar", product.type()}}}).kernel("store_sums");
  });
  store.for_each(device, targets_.size(), targets_, sums, product.alpha_argument(), product.x, product.x.stride(),
                 product.is_damped(), product.damping, product.beta_argument(), product.y, product.y.stride());
}

}  // namespace sparsa::detail::block_products
