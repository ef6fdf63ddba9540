#include "solvers/automatic_choice.hpp"

#include "device/primitives/primitives.hpp"
#include "linalg/vector_space.hpp"
#include "solvers/linear_system.hpp"

namespace sparsa::detail::solvers {
namespace {

/// Returns whether A and its adjoint agree in every row, on random vectors. A row's sum may cancel for one of the
/// vectors, but not for all.
bool is_hermitian(const LinearOperator& a, Type type, const Device& device) {
  constexpr int probe_count = 4;
  const double tolerance = is_single(type) ? 1e-3 : 1e-8;
  const LinearOperator a_adjoint = adjoint(a);
  linalg::VectorSpace space(type, device, a.shape().rows, 1, a.communicator());
  const linalg::DeviceVector probe = space.make_vector();
  const linalg::DeviceVector product = space.make_vector();
  const linalg::DeviceVector adjoint_product = space.make_vector();
  linalg::DeviceVector excess = space.make_vector();
  const linalg::DeviceScalar mismatch_count = space.make_scalar();
  fill(excess.array(), 0);
  for (int seed = 1; seed <= probe_count; ++seed) {
    fill_pseudorandom(probe.array(), seed, a.communicator());
    space.multiply(a, probe, product);
    space.multiply(a_adjoint, probe, adjoint_product);
    space.run(excess += abs1(product - adjoint_product) - tolerance * abs1(product),
              mismatch_count = sum_over_rows(!(excess <= 0)));
  }
  return space.read(mismatch_count)[0] == 0;
}

}  // namespace

std::string_view choose_method(const LinearOperator& a, Type type, const Device& device) {
  const auto [rows, columns] = a.shape();
  if (a.communicator().sum(rows != columns ? 1 : 0) > 0) return "cgnr";
  if (a.properties().may_vary || !a.properties().has_adjoint) return "bicgstab";
  // A product with the adjoint of a plan would double the plan's memory for good.
  const LinearOperator prepared = a->prepare(type, device);
  const LinearOperator probed =
      a.properties().has_dense_product && a.properties().has_entries ? *prepared->assemble_csr() : prepared;
  return is_hermitian(probed, type, device) ? "cg" : "bicgstab";
}

std::string_view choose_preconditioner(const LinearOperator& a) {
  return !a.properties().has_diagonal ? "none" : a.properties().has_definite_blocks ? "block_jacobi" : "jacobi";
}

}  // namespace sparsa::detail::solvers
