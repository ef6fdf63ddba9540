// The constructors of all preconditioners, in the form that the solvers' registry takes.
#pragma once

#include <functional>
#include <string_view>

#include "core/integers.hpp"
#include "sparsa/preconditioners/preconditioners.hpp"

namespace sparsa::detail::preconditioning {

using PreconditionerBase = preconditioners::Preconditioner::Implementation;

struct PreconditionerOptions {
  std::string_view operation;  ///< What error messages start with, such as "cg". It must be a static string.
  int64_t block_size = 0;
  bool must_be_definite = false;  ///< Whether the method needs a definite preconditioner for an indefinite matrix too.

  /// Returns the iterations in which CG with Jacobi scaling reduces the residual of `a` and `b` by `reduction`, or
  /// nothing if it breaks down. The layer of the solvers supplies it.
  std::function<std::optional<int64_t>(const Matrix& a, const Array& b, double reduction)> count_cg_iterations = {};
};

/// `a` is square, and prepared for the vectors' type and device.
using PreconditionerFactory = std::shared_ptr<PreconditionerBase>(const LinearOperator& a,
                                                                  const PreconditionerOptions& options);

PreconditionerFactory make_jacobi;
PreconditionerFactory make_block_jacobi;
PreconditionerFactory make_mean_inverse;

/// Returns the properties of a self-contained preconditioner for `a`, which acts on this rank's rows.
inline LinearOperator::Properties describe_preconditioner(const LinearOperator& a) {
  return {.shape = a.shape(), .type = a.type(), .device = a.properties().device};
}

}  // namespace sparsa::detail::preconditioning
