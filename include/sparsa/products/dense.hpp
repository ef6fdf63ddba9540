// Products of a sparse matrix with dense matrices: SpMM and SDDMM. See docs/dense_products.md.
//
// Each product is queued on the stream of its output, and is bitwise reproducible. The first call with a matrix may
// compile kernels and allocate; later calls with similar operands neither allocate nor synchronize. Half and BFloat16
// are accumulated in float.
#pragma once

#include <cstdint>
#include <optional>

#include "sparsa/formats/convert.hpp"
#include "sparsa/formats/dense_matrix.hpp"
#include "sparsa/operators/function.hpp"
#include "sparsa/products/plan.hpp"

namespace sparsa {

/// Computes Y = alpha A X + beta Y.
/// @param x, y Dense matrices of one type, to which the values of `a` must promote. They may overlap.
/// @throws InvalidArgument if the shapes, types or devices do not match, or if `y` overlaps the arrays of `a`.
void multiply(Scalar alpha, const Matrix& a, const DenseMatrix& x, Scalar beta, const DenseMatrix& y);
inline void multiply(const Matrix& a, const DenseMatrix& x, const DenseMatrix& y) { multiply(1, a, x, 0, y); }

/// Computes Y = alpha A X + beta Y for a plan. The first such call stores a CSR copy of the matrix in the plan.
void multiply(Scalar alpha, const Plan& a, const DenseMatrix& x, Scalar beta, const DenseMatrix& y);
inline void multiply(const Plan& a, const DenseMatrix& x, const DenseMatrix& y) { multiply(1, a, x, 0, y); }

/// How `spmm` reduces the terms of a row. An empty row gives 0. `max` and `min` propagate NaN, and select the first
/// entry in a tie.
enum class Reduction : std::uint8_t { sum, mean, max, min };

struct SpmmOptions {
  /// The term of an entry is combine(x, weight); the default is the product. X may be omitted if `combine` ignores it.
  std::optional<Function> combine = {};
  Reduction reduction = Reduction::sum;

  /// Replaces the matrix's values, with one row per entry. Each column is a head: with h columns, the columns of X are
  /// divided into h equal ranges, and each range uses the weights of its head.
  DenseMatrix weights = {};

  /// Optional output of `max` and `min` (argmax or argmin): int32 or int64, with the shape of Y. Each element receives
  /// the id of the selected entry, or -1 for an empty row.
  DenseMatrix winners = {};

  /// Optional mask for the gradients of `max` and `min`: the `winners` of the forward pass, with the shape of X. An
  /// entry contributes to column c only if gate[its column, c] equals its id. Requires `sum` and distinct ids.
  DenseMatrix gate = {};

  /// `id` if row k of `weights` belongs to the entry with id k, or `stored` if the rows are ordered like `values()`.
  /// Required if the matrix has both values and ids, because either order is then plausible. Otherwise the default is
  /// `id`.
  std::optional<EntryOrder> weight_order = {};
};

/// Computes Y[row] = the reduction of combine(X[column], weight) over the entries of each row.
/// @param x, y Dense matrices of one type. If it is floating-point, real weights of any type are rounded to it.
/// @throws InvalidArgument if the shapes, types or devices do not match, if the options are inconsistent, if the type
///   does not support the reduction, or if an output overlaps the matrix, `weights` or `gate`.
void spmm(const Matrix& a, const DenseMatrix& x, const DenseMatrix& y, const SpmmOptions& options = {});

/// Computes `spmm` with a plan, which has no entry ids.
/// @throws InvalidArgument as for a Matrix, or if `options` has `weights`, `winners` or `gate`.
void spmm(const Plan& a, const DenseMatrix& x, const DenseMatrix& y, const SpmmOptions& options = {});

struct SddmmOptions {
  /// The term of a column is combine(u, v); the default is the product. U or V may be omitted if `combine` ignores it.
  std::optional<Function> combine = {};

  /// Optional mask of entry ids with the shape of U. An entry includes column c only if gate[its row, c] equals its id.
  DenseMatrix gate = {};
};

/// Computes out[id, head] = the sum of combine(U[row, c], V[column, c]) over the columns c of the head, for each entry.
/// @param a The sparsity pattern. Its values are not used, and its ids must be distinct.
/// @param out One row per id and one column per head; the columns of U and V are divided equally among the heads. One
///   column gives dot products, and as many columns as U give the individual terms. Rows that match no id are not
///   modified. The type is that of U and V, or optionally float if they have 16 bits.
/// @throws InvalidArgument if the shapes, types or devices do not match, if ids repeat, or if `out` overlaps the
///   indices of `a` or `gate`.
void sddmm(const Matrix& a, const DenseMatrix& u, const DenseMatrix& v, const DenseMatrix& out,
           const SddmmOptions& options = {});

/// Returns the number of rows of an array indexed by entry id: the maximum id plus one, or nnz if `a` has no ids.
/// @throws InvalidArgument if an id is INT64_MAX.
std::int64_t id_count(const Matrix& a);

/// Returns whether no two entries of `a` have the same id.
bool has_distinct_ids(const Matrix& a);

}  // namespace sparsa
