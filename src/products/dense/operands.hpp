// Validation and preparation of the operands of SpMM and SDDMM. The checks throw InvalidArgument, and `label` names the
// operation and the argument in the message, as in "spmm: X".
#pragma once

#include <optional>
#include <string_view>

#include "device/workspace.hpp"
#include "sparsa/products/dense.hpp"

namespace sparsa::detail::dense_products {

inline bool is_present(const DenseMatrix& operand) { return operand.type() != Type::none; }

/// Checks that `operand` is present, has `shape` and `type`, and is on the device of `a`.
void check_dense_operand(std::string_view label, const DenseMatrix& operand, Shape shape, Type type, const Matrix& a);

/// Checks the `winners` or `gate` option, if present: it must have `shape`, and an index type that holds every id of
/// `a`.
void check_id_matrix(std::string_view label, const DenseMatrix& ids, Shape shape, const Matrix& a);

/// Checks that `operand` has a row for each id of `a`, or exactly one row per entry if `a` has no ids.
void check_rows_by_id(std::string_view label, const DenseMatrix& operand, const Matrix& a);

void check_distinct_ids(std::string_view label, const Matrix& a);

/// Returns the expression combine(parameter 0, parameter 1) in `type`, or nothing if it is the plain product.
std::optional<Expression> trace_combine_function(const std::optional<Function>& combine, Type type,
                                                 std::string_view operation);

/// A dense input, replaced by a row-major copy if its rows are strided and read often enough to justify one, or if it
/// overlaps the output. The copy uses scratch memory that is cached in the sparse matrix.
class RowMajorOperand {
 public:
  /// `workspace_index` is 0 or 1, and must differ between the operands of one call.
  RowMajorOperand(const DenseMatrix& operand, const Matrix& a, const DenseMatrix& output, int workspace_index);

  [[nodiscard]] const DenseMatrix& matrix() const { return matrix_; }

 private:
  Workspace::Lease lease_;
  DenseMatrix matrix_;
};

}  // namespace sparsa::detail::dense_products
