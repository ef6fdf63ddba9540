// The public SpGEMM functions: argument checks, format conversion and the sequence of the two phases.
#include "products/semirings/spgemm.hpp"

#include <algorithm>

#include "device/primitives/primitives.hpp"
#include "formats/entries.hpp"
#include "products/masked/entry_values.hpp"
#include "products/semirings/nonempty_columns.hpp"
#include "sparsa/products/semiring.hpp"

namespace sparsa {
namespace detail::semiring_products {
namespace {

Matrix to_spgemm_format(const Matrix& a, const Device& device) {
  return with_index_type(to_csr(a.to(device), Ids::drop), Type::int32, Type::int64);
}

void check_spgemm_operands(const Matrix& a, const Matrix& b, const Matrix* mask) {
  const Shape left = a.shape();
  const Shape right = b.shape();
  if (left.columns != right.rows) {
    fail("multiply: a {} x {} matrix cannot multiply a {} x {} matrix", left.rows, left.columns, right.rows,
         right.columns);
  }
  if (const int64_t max_dimension = std::max({left.rows, left.columns, right.columns}); max_dimension > INT32_MAX) {
    fail("multiply: the row and column counts of a and b must be < 2^31, got {}", max_dimension);
  }
  masked_operations::check_same_device("multiply", a.device(), b.device());
  if (mask == nullptr) return;
  masked_operations::check_same_device("multiply", a.device(), mask->device());
  if (mask->shape() != Shape{left.rows, right.columns}) {
    fail("multiply: the product is {} x {}, but the mask is {} x {}", left.rows, right.columns, mask->shape().rows,
         mask->shape().columns);
  }
}

/// Runs the symbolic and numeric phases. `mask` is null for an unmasked product.
Matrix run_spgemm_phases(const Matrix& a, const Matrix& b, const Semiring& semiring, const Matrix* mask) {
  using namespace masked_operations;
  const Device& device = a.device();
  const bool on_cpu = device.backend() == Backend::cpu;
  const auto prepare_operand = [&](const Matrix& factor, int position) {
    return to_spgemm_format(semiring.multiply.uses(position) ? factor : with_value_type(factor, Type::none), device);
  };
  const SpgemmOperands operands{prepare_operand(a, 0), sorted(prepare_operand(b, 1), Ids::drop)};
  const TypedSemiring typed_semiring(semiring, operands.a.type(), operands.b.type());
  const Type type = get_matrix_value_type(typed_semiring.type(), "multiply");
  const Expression term =
      typed_semiring.build_product(load_entry_value(operands.a.values(), parameter(0, Type::int64)),
                                   load_entry_value(operands.b.values(), parameter(1, Type::int64)));
  const TypedMonoid& monoid = typed_semiring.monoid();
  const bool is_pattern = monoid.is_idempotent() && is_pattern_result(monoid.add(monoid.zero_constant(), term), a, b);

  Matrix pattern = mask != nullptr ? merged(to_spgemm_format(with_value_type(*mask, Type::none), device), Ids::drop)
                   : on_cpu        ? run_spgemm_symbolic_on_cpu(operands)
                                   : run_spgemm_symbolic_on_gpu(operands);
  if (mask != nullptr || !is_pattern) {
    const int64_t nnz = pattern.nnz();
    const SpgemmNumericArguments arguments{operands,
                                           monoid,
                                           term,
                                           pattern,
                                           Array::uninitialized(typed_semiring.type(), nnz, device),
                                           mask != nullptr ? Array::uninitialized(Type::int32, nnz, device) : Array(),
                                           mask == nullptr && is_floating(type) && operands.a.type() == type &&
                                               operands.b.type() == type && typed_semiring.is_plus_times()};
    if (nnz > 0) (on_cpu ? run_spgemm_numeric_on_cpu : run_spgemm_numeric_on_gpu)(arguments);
    MatrixParts parts = pattern.parts();
    if (!is_pattern) parts.values = typed_semiring.type() == type ? arguments.sums : converted(arguments.sums, type);
    pattern = mask != nullptr ? select_flagged_entries(Matrix(std::move(parts)), arguments.term_flags, Ids::drop)
                              : Matrix(std::move(parts));
  }
  return with_index_type(pattern, Type::int32, index_type_for(pattern.nnz()));
}

/// The CPU code makes a pass over all rows of B, and each thread has a dense array over B's columns. For hypersparse
/// operands, the unused rows and columns of B are therefore removed first.
Matrix multiply_matrices(Matrix a, Matrix b, const Semiring& semiring, const Matrix* mask) {
  check_spgemm_operands(a, b, mask);
  if (a.device().backend() != Backend::cpu) return run_spgemm_phases(a, b, semiring, mask);
  if (NonemptyColumns::is_hypersparse({a})) {
    a = to_csr(a, Ids::drop);
    const NonemptyColumns inner_columns({a});
    a = inner_columns.compress(a);
    b = take_rows(b, inner_columns.indices(), Ids::drop);
  }
  auto column_operands = mask != nullptr ? std::vector{b, *mask} : std::vector{b};
  if (!NonemptyColumns::is_hypersparse(column_operands)) return run_spgemm_phases(a, b, semiring, mask);
  for (Matrix& matrix : column_operands) matrix = to_csr(matrix, Ids::drop);
  const NonemptyColumns outer_columns(column_operands);
  for (Matrix& matrix : column_operands) matrix = outer_columns.compress(matrix);
  return outer_columns.expand(
      run_spgemm_phases(a, column_operands[0], semiring, mask != nullptr ? &column_operands[1] : nullptr));
}

}  // namespace
}  // namespace detail::semiring_products

Matrix multiply(const Matrix& a, const Matrix& b, const Semiring& semiring) {
  return detail::semiring_products::multiply_matrices(a, b, semiring, nullptr);
}

Matrix multiply(const Matrix& a, const Matrix& b, const Semiring& semiring, const Matrix& mask) {
  return detail::semiring_products::multiply_matrices(a, b, semiring, &mask);
}

}  // namespace sparsa
