#include "sparsa/preconditioners/preconditioners.hpp"

#include "core/fail.hpp"
#include "linalg/operator_checks.hpp"
#include "preconditioners/factories.hpp"

namespace sparsa {
namespace detail::preconditioning {
namespace {

/// Prepares `a` for vectors of its own type on its own stream.
LinearOperator prepare_with_defaults(const LinearOperator& a) {
  return a->prepare(linalg::get_default_vector_type(a.type()), a.properties().device.value_or(Device()));
}

preconditioners::Preconditioner build_preconditioner(PreconditionerFactory& make, const LinearOperator& a,
                                                     const PreconditionerOptions& options) {
  return a.communicator().together([&] {
    if (const auto [rows, columns] = a.shape(); rows != columns) {
      fail("{}: the matrix must be square, not {} x {}", options.operation, rows, columns);
    }
    preconditioners::Preconditioner built(a, make(prepare_with_defaults(a), options));
    built.properties().device->synchronize();  // Solves on other streams may follow.
    return built;
  });
}

}  // namespace
}  // namespace detail::preconditioning

namespace preconditioners {

using namespace detail::preconditioning;

void Preconditioner::update_values(const Array& values) {
  a_.communicator().together([&] { update(a_->replace_values(values)); });
}

void Preconditioner::refresh() {
  a_.communicator().together([&] { update(a_); });
}

void Preconditioner::update(const LinearOperator& a) {
  state_->update(prepare_with_defaults(a));
  if (properties().device) properties().device->synchronize();
}

Jacobi::Jacobi(const LinearOperator& a) : Preconditioner(build_preconditioner(make_jacobi, a, {"Jacobi"})) {}

BlockJacobi::BlockJacobi(const LinearOperator& a, std::int64_t block_size)
    : Preconditioner(build_preconditioner(make_block_jacobi, a, {"BlockJacobi", block_size})) {}

}  // namespace preconditioners
}  // namespace sparsa
