// DistributedMatrix as a LinearOperator. Diagonals come from the block of the rank's own rows and columns.
#include "distributed/distributed_state.hpp"
#include "linalg/matrix_adapter.hpp"
#include "linalg/normal_operator.hpp"

namespace sparsa {
namespace detail::linalg {
namespace {

/// Returns a diagonal or off-diagonal block of a DistributedMatrix, prepared for vectors of `type` on `device`.
LinearOperator prepare_rank_block(const distributed::RankBlock& block, Type type, const Device& device) {
  return std::visit([&](const auto& matrix) { return LinearOperator(matrix)->prepare(type, device); }, block);
}

/// A'A + D² for a DistributedMatrix. The norm of a column has a term from each rank that has entries in it.
class DistributedNormalOperator final : public NormalOperator {
 public:
  DistributedNormalOperator(const LinearOperator& a, const DistributedMatrix& matrix, const Array& damping)
      : NormalOperator(a, damping, has_stored_blocks(matrix) && damping.type() != Type::none), matrix_(matrix) {}

  [[nodiscard]] std::optional<Array> compute_squared_column_norms() const override {
    return distributed::sum_over_blocks(transposed(matrix_), [&](const distributed::RankBlock& transposed_block) {
      const LinearOperator block = adjoint(prepare_rank_block(transposed_block, a_.type(), *properties().device));
      return *block->make_normal_operator({})->extract_diagonal();
    });
  }

  [[nodiscard]] std::optional<BlockMatrix> extract_block_diagonal(int64_t block_size) const override {
    if (block_size != 0 || !has_stored_blocks(matrix_)) return {};
    return distributed::compute_local_normal_blocks(matrix_, damping_, *properties().device);
  }

 private:
  static bool has_stored_blocks(const DistributedMatrix& a) {
    return std::holds_alternative<BlockMatrix>(a.state().diagonal) && !a.is_transposed() && !a.is_conjugated();
  }

  DistributedMatrix matrix_;
};

class DistributedAdapter final : public MatrixAdapter<DistributedMatrix, DistributedAdapter> {
 public:
  using MatrixAdapter::MatrixAdapter;

  static LinearOperator::Properties describe(const DistributedMatrix& a) {
    const auto has_diagonal = [](const auto& block) { return LinearOperator(block).properties().has_diagonal; };
    return {.shape = a.own_shape(),
            .communicator = a.communicator(),
            .first_row = a.own_rows().first,
            .has_diagonal = std::visit(has_diagonal, a.state().diagonal)};
  }

  [[nodiscard]] LinearOperator prepare(Type type, const Device& device) const override {
    if (matrix().communicator().size() == 1) return prepare_rank_block(get_diagonal_block(), type, device);
    return wrap(distributed::convert_for_vector_type(matrix(), type), type, device);
  }

  [[nodiscard]] LinearOperator make_normal_operator(const Array& damping) const override {
    return LinearOperator(std::make_shared<DistributedNormalOperator>(rewrap(matrix()), matrix(), damping));
  }

  [[nodiscard]] LinearOperator get_local_block() const override {
    return prepare_rank_block(get_diagonal_block(), vector_type(), device());
  }

  [[nodiscard]] std::optional<Array> extract_diagonal() const override { return get_local_block()->extract_diagonal(); }
  [[nodiscard]] std::optional<Matrix> assemble_csr() const override { return get_local_block()->assemble_csr(); }

  [[nodiscard]] std::optional<BlockMatrix> extract_block_diagonal(int64_t block_size) const override {
    return get_local_block()->extract_block_diagonal(block_size);
  }

  [[nodiscard]] bool overlaps(const Array& array) const override {
    return std::visit([&](const auto& block) { return LinearOperator(block)->overlaps(array); }, get_diagonal_block());
  }

 private:
  [[nodiscard]] distributed::RankBlock get_diagonal_block() const {
    return distributed::orient_block(matrix().state().diagonal, matrix());
  }
};

}  // namespace
}  // namespace detail::linalg

LinearOperator::LinearOperator(const DistributedMatrix& a)
    : LinearOperator(detail::linalg::DistributedAdapter::wrap(a, a.type(), a.device())) {}

}  // namespace sparsa
