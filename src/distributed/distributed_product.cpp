// Distributed SpMV. y = A x multiplies the diagonal block while the halo is fetched, then adds the off-diagonal block
// times the halo. y = A'x reverses the data flow: the transposed off-diagonal block fills the halo, which the owners
// add to their parts of y.
#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "distributed/distributed_state.hpp"
#include "distributed/serial_scope.hpp"
#include "formats/blocks/block_structure.hpp"
#include "products/product.hpp"
#include "sparsa/products/blocks.hpp"
#include "sparsa/products/multiply.hpp"
#include "sparsa/products/operator_blocks.hpp"

namespace sparsa {
namespace detail::distributed {
namespace {

void multiply_rank_blocks(const DistributedMatrix& a, Scalar alpha, const Array& x, Scalar beta, const Array& y) {
  const auto multiply_block = [&](const RankBlock& block, const Array& operand, Scalar result_scale,
                                  const Array& result) {
    std::visit([&](const auto& matrix) { sparsa::multiply(alpha, matrix, operand, result_scale, result); },
               orient_block(block, a));
  };
  const DistributedState& state = a.state();
  Distribution& distribution = *state.distribution;
  const auto multiply_diagonal = [&] { multiply_block(state.diagonal, x, beta, y); };
  if (const Shape local_shape = a.own_shape(); x.size() != local_shape.columns || y.size() != local_shape.rows) {
    fail("multiply: this rank's parts of x and y must have {} and {} elements, got {} and {}", local_shape.columns,
         local_shape.rows, x.size(), y.size());
  }
  if (distribution.halo.pattern().peer_count() == 0) return multiply_diagonal();

  check_operands(a.own_shape(), a.device(), x, y);
  check_vector_types(x, y);
  const std::optional<VectorIndexSet>& boundary = distribution.boundary;
  const Array halo = distribution.halo.get_buffer(y.type(), y.device());
  const Workspace::Lease lease =
      distribution.boundary_elements.lease(y.device(), y.type(), boundary ? boundary->size() : 0);
  const Array boundary_buffer = lease.memory.size() > 0 ? lease.memory.to(y.device()) : Array();
  if (a.is_transposed()) {
    if (boundary) boundary->pack(x, boundary_buffer);
    if (halo.size() > 0) multiply_block(state.off_diagonal, boundary ? boundary_buffer : x, 0, halo);
    return distribution.halo.add_to_owners(halo, y, std::cref(multiply_diagonal));
  }
  distribution.halo.fetch(x, halo, std::cref(multiply_diagonal));
  if (halo.size() == 0) return;
  if (!boundary) return multiply_block(state.off_diagonal, halo, 1, y);
  multiply_block(state.off_diagonal, halo, 0, boundary_buffer);
  boundary->scatter_add(boundary_buffer, y);
}

}  // namespace

RankBlock orient_block(const RankBlock& block, const DistributedMatrix& a) {
  return std::visit(
      [&](const auto& stored) -> RankBlock {
        const auto conjugated = a.is_conjugated() ? transposed(adjoint(stored)) : stored;
        return a.is_transposed() ? transposed(conjugated) : conjugated;
      },
      block);
}

Array sum_over_blocks(const DistributedMatrix& a, const std::function<Array(const RankBlock&)>& reduce_block) {
  Distribution& distribution = *a.state().distribution;
  Array sums = reduce_block(orient_block(a.state().diagonal, a));
  const Array off_diagonal_sums = reduce_block(orient_block(a.state().off_diagonal, a));
  if (a.is_transposed()) {
    const Array halo = distribution.halo.get_buffer(sums.type(), sums.device());
    convert(off_diagonal_sums, halo);
    distribution.halo.add_to_owners(halo, sums);
  } else if (distribution.boundary) {
    distribution.boundary->scatter_add(off_diagonal_sums, sums);
  } else {
    const auto single_block_offset = [&](int64_t block) { return block * sums.size(); };
    VectorIndexSet({0}, single_block_offset, sums.size(), sums.device()).scatter_add(off_diagonal_sums, sums);
  }
  return sums;
}

BlockMatrix compute_local_normal_blocks(const DistributedMatrix& j, const Array& damping, const Device& device) {
  BlockMatrix result = normal_block_diagonal(std::get<BlockMatrix>(j.state().diagonal).to(device), damping);
  const std::vector<int64_t> starts = download_indices(result.structure().positions());
  const auto get_block_offset = [&](int64_t block) {
    return block < std::ssize(starts) ? starts[block] : result.nnz();
  };
  Halo(j.state().distribution->halo_blocks, get_block_offset, device)
      .add_to_owners(normal_block_diagonal(std::get<BlockMatrix>(j.state().off_diagonal).to(device)).values(),
                     result.values());
  return result;
}

DistributedMatrix convert_for_vector_type(const DistributedMatrix& a, Type type) {
  if (type == a.type() || std::holds_alternative<Plan>(a.state().diagonal)) return a;
  auto state = std::make_shared<DistributedState>(a.state());
  if (auto* const block_matrix = std::get_if<BlockMatrix>(&state->diagonal)) {
    *block_matrix = with_value_type(*block_matrix, type);
    state->off_diagonal = std::get<BlockMatrix>(state->off_diagonal).with_values(block_matrix->values());
  } else {
    for (RankBlock* block : {&state->diagonal, &state->off_diagonal})
      *block = with_value_type(std::get<OperatorMatrix>(*block), type);
  }
  return a.with_state(std::move(state));
}

}  // namespace detail::distributed

void multiply(Scalar alpha, const DistributedMatrix& a, const Array& x, Scalar beta, const Array& y) {
  using namespace detail::distributed;
  a.communicator().together([&] {
    if (a.communicator().size() > 1) SerialScope::check_allows_distributed_product();
    multiply_rank_blocks(a, alpha, x, beta, y);
  });
}

}  // namespace sparsa
