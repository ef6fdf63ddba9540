#pragma once

#include "sparsa/formats/operator_matrix.hpp"

namespace sparsa::detail {

/// Assembles only the blocks on the diagonal of a's graph into scalar CSR.
Matrix assemble_diagonal_blocks(const OperatorMatrix& a);

}  // namespace sparsa::detail
