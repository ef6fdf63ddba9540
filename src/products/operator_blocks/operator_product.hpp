// Internal interface of the product with an OperatorMatrix. Each entry of its graph stands for a block that maps inputs
// x_k to outputs y_i += Σ C_ijk f_j x_k, where C is the coefficient tensor and f holds the entry's factors.
#pragma once

#include "formats/operator_blocks/block_tensor.hpp"
#include "products/product.hpp"
#include "products/row_work.hpp"
#include "sparsa/formats/operator_matrix.hpp"

namespace sparsa::detail::operator_products {

/// The validated arguments of the product. `factors` has the type of the vectors. Whole rows are stored in y, and the
/// segments of split rows in `segment_sums`.
struct OperatorProduct : Product {
  const BlockTensor& tensor;
  const RowWorkList& work;
  const Array& factors;
  const Array& segment_sums;
  bool uses_tensor_cores;
};

/// If `uses_tensor_cores` is true on a GPU without tensor cores, their slow, portable emulation runs.
void multiply_operator_blocks(const OperatorMatrix& a, const Product& product, bool uses_tensor_cores);

void multiply_operator_blocks_on_cpu(const OperatorProduct& product);
void multiply_operator_blocks_on_gpu(const OperatorProduct& product);

}  // namespace sparsa::detail::operator_products
