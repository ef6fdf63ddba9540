#pragma once

#include <string_view>

#include "sparsa/formats/dense_matrix.hpp"

namespace sparsa::detail {

/// Enqueues a copy on the stream of `destination`. Both matrices have the same shape, type and device, and do not
/// overlap.
void copy_dense(const DenseMatrix& source, const DenseMatrix& destination);

/// Throws InvalidArgument, naming `description`, if `matrix` is read-only or two of its elements share an address.
void check_writable(const DenseMatrix& matrix, std::string_view description);

}  // namespace sparsa::detail
