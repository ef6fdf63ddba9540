// BlockMatrix and OperatorMatrix as LinearOperators.
#include "formats/operator_blocks/assemble.hpp"
#include "linalg/matrix_adapter.hpp"
#include "linalg/normal_operator.hpp"

namespace sparsa {
namespace detail::linalg {
namespace {

/// J'J + D² for a BlockMatrix that is neither transposed nor conjugated. A product takes one pass over J's values.
class BlockNormalOperator final : public NormalOperator {
 public:
  /// Without damping, a diagonal block of J'J may be singular.
  BlockNormalOperator(const BlockMatrix& j, const Array& damping)
      : NormalOperator(j, damping, damping.type() != Type::none), j_(j) {}

  void multiply(const Array& x, const Array& y) const override { multiply_normal(j_, damping_, x, y); }

  [[nodiscard]] std::optional<Array> compute_squared_column_norms() const override { return squared_column_norms(j_); }

  [[nodiscard]] std::optional<BlockMatrix> extract_block_diagonal(int64_t block_size) const override {
    return block_size == 0 ? std::optional(normal_block_diagonal(j_, damping_)) : std::nullopt;
  }

 private:
  BlockMatrix j_;
};

/// The capabilities of a matrix whose products need values in the type of the vectors.
template <class Stored, class Adapter>
class BlockAdapter : public MatrixAdapter<Stored, Adapter> {  // NOLINT(bugprone-crtp-constructor-accessibility)
 public:
  using MatrixAdapter<Stored, Adapter>::MatrixAdapter;

  [[nodiscard]] LinearOperator prepare(Type type, const Device& device) const final {
    return this->wrap(with_value_type(this->matrix().to(device), type), type, device);
  }

  [[nodiscard]] std::optional<Matrix> assemble_csr() const final { return to_csr(this->matrix()); }
  [[nodiscard]] bool overlaps(const Array& array) const final { return array.overlaps(this->matrix().values()); }
};

class BlockMatrixAdapter final : public BlockAdapter<BlockMatrix, BlockMatrixAdapter> {
 public:
  using BlockAdapter::BlockAdapter;

  static LinearOperator::Properties describe(const BlockMatrix& a) {
    return {.shape = a.shape(), .has_entries = true, .has_diagonal = true};
  }

  [[nodiscard]] LinearOperator make_normal_operator(const Array& damping) const override {
    if (matrix().is_transposed() || matrix().is_conjugated()) return Implementation::make_normal_operator(damping);
    return LinearOperator(std::make_shared<BlockNormalOperator>(matrix(), damping));
  }

  [[nodiscard]] std::optional<Array> extract_diagonal() const override { return diagonal(matrix()); }

  [[nodiscard]] std::optional<BlockMatrix> extract_block_diagonal(int64_t block_size) const override {
    return block_size == 0 ? matrix() : Implementation::extract_block_diagonal(block_size);
  }
};

/// With square blocks, the diagonal is available without assembling the whole matrix.
class OperatorMatrixAdapter final : public BlockAdapter<OperatorMatrix, OperatorMatrixAdapter> {
 public:
  using BlockAdapter::BlockAdapter;

  static LinearOperator::Properties describe(const OperatorMatrix& a) {
    return {.shape = a.shape(), .has_diagonal = a.block().shape().rows == a.block().shape().columns};
  }

  [[nodiscard]] std::optional<Array> extract_diagonal() const override {
    return properties().has_diagonal ? diagonal(matrix()) : Implementation::extract_diagonal();
  }

  [[nodiscard]] std::optional<BlockMatrix> extract_block_diagonal(int64_t block_size) const override {
    if (block_size != 0 || !properties().has_diagonal) return Implementation::extract_block_diagonal(block_size);
    return block_diagonal(assemble_diagonal_blocks(matrix()), matrix().block().shape().rows);
  }
};

}  // namespace

const OperatorMatrix* find_operator_matrix(const LinearOperator& a) {
  const auto* adapter = a.target<OperatorMatrixAdapter>();
  return adapter != nullptr ? &adapter->matrix() : nullptr;
}

}  // namespace detail::linalg

LinearOperator::LinearOperator(const BlockMatrix& a)
    : LinearOperator(detail::linalg::BlockMatrixAdapter::wrap(a, a.type(), a.device())) {}

LinearOperator::LinearOperator(const OperatorMatrix& a)
    : LinearOperator(detail::linalg::OperatorMatrixAdapter::wrap(a, a.type(), a.device())) {}

}  // namespace sparsa
