#include "products/operator_blocks/operator_product.hpp"

namespace sparsa::detail::operator_products {

void multiply_operator_blocks(const OperatorMatrix& a, const Product& product, bool uses_tensor_cores) {
  const Device& device = product.device();
  const RowWorkList& work = RowWorkList::get_cached(a.graph(), device);
  const int64_t output_count = a.block_tensor().shape.rows;
  const Array factors = a.type() == product.type() ? a.factors() : a.factors().to(device).converted(product.type());
  const RowOutput out{DenseMatrix::row_major(product.y, {work.row_count(), output_count}), product.alpha, product.beta};
  const RowSegmentSums segments(work, out);
  const auto multiply = product.on_cpu() ? multiply_operator_blocks_on_cpu : multiply_operator_blocks_on_gpu;
  multiply({product, a.block_tensor(), work, factors, segments.sums(), uses_tensor_cores});
  segments.reduce_and_store();
}

}  // namespace sparsa::detail::operator_products
