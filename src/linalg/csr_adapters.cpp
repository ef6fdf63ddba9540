// Matrix and Plan as LinearOperators.
#include <algorithm>

#include "linalg/matrix_adapter.hpp"
#include "products/plan/plan_state.hpp"
#include "sparsa/core/error.hpp"
#include "sparsa/products/dense.hpp"

namespace sparsa {
namespace detail::linalg {
namespace {

/// A smaller matrix gains too little from a plan to repay the compilation of its kernels.
constexpr int64_t min_nnz_for_plan = 1 << 20;

/// The capabilities of a matrix that stores scalar entries. `Adapter::get_entries` returns them in any format.
template <class Stored, class Adapter>
class EntryAdapter : public MatrixAdapter<Stored, Adapter> {  // NOLINT(bugprone-crtp-constructor-accessibility)
 public:
  using MatrixAdapter<Stored, Adapter>::MatrixAdapter;

  static LinearOperator::Properties describe(const Stored& a) {
    return {.shape = a.shape(), .has_dense_product = true, .has_entries = true, .has_diagonal = true};
  }

  void multiply_dense(const DenseMatrix& x, const DenseMatrix& y) const final {
    sparsa::multiply(this->matrix(), x, y);
  }

  [[nodiscard]] LinearOperator prepare(Type type, const Device& device) const final {
    return this->wrap(this->matrix(), type, device);
  }

  [[nodiscard]] std::optional<Array> extract_diagonal() const final { return diagonal(convert_entries()); }
  [[nodiscard]] std::optional<Matrix> assemble_csr() const final { return to_csr(convert_entries(), Ids::drop); }

 private:
  [[nodiscard]] Matrix convert_entries() const {
    return with_value_type(static_cast<const Adapter&>(*this).get_entries(), this->vector_type());
  }
};

class PlanAdapter final : public EntryAdapter<Plan, PlanAdapter> {
 public:
  using EntryAdapter::EntryAdapter;

  [[nodiscard]] Matrix get_entries() const { return planning::unpack_plan(matrix(), device()); }
};

class SparseMatrixAdapter final : public EntryAdapter<Matrix, SparseMatrixAdapter> {
 public:
  using EntryAdapter::EntryAdapter;

  [[nodiscard]] Matrix get_entries() const { return matrix().to(device()); }

  [[nodiscard]] std::optional<LinearOperator> make_plan(bool includes_adjoint) const override {
    const auto [rows, columns] = matrix().shape();
    if (matrix().nnz() < min_nnz_for_plan || std::max(rows, columns) > planning::PackedMatrix::max_columns) return {};
    try {
      // Without a conjugation flag, the plan takes new values as `replace_values` defines them.
      const Plan packed = plan(resolved(get_entries()), vector_type());
      if (includes_adjoint) std::ignore = packed.state().get_transpose(device());
      return PlanAdapter::wrap(packed, properties().type, device());
    } catch (const OutOfMemory&) {
      return {};  // The matrix gives the same products, only more slowly.
    }
  }

  [[nodiscard]] LinearOperator make_snapshot() const override {
    MatrixParts parts = matrix().with_ids({}).parts();
    for (Array* array : {&parts.rows, &parts.columns, &parts.values}) {
      if (array->type() != Type::none) *array = array->copy(device());
    }
    return rewrap(Matrix(std::move(parts)));
  }

  [[nodiscard]] bool overlaps(const Array& array) const override { return array.overlaps(matrix().values()); }
};

}  // namespace
}  // namespace detail::linalg

LinearOperator::LinearOperator(const Matrix& a)
    : LinearOperator(detail::linalg::SparseMatrixAdapter::wrap(a, a.type(), a.device())) {}

LinearOperator::LinearOperator(const Plan& a)
    : LinearOperator(detail::linalg::PlanAdapter::wrap(a, a.type(), a.device())) {}

}  // namespace sparsa
