#include "solvers/argument_checks.hpp"

#include "core/fail.hpp"
#include "formats/dense_copy.hpp"
#include "linalg/operator_checks.hpp"

namespace sparsa::detail::solvers {
namespace {

/// GMRES keeps two dense matrices of this many rows and columns.
constexpr std::int64_t max_restart = 10'000;

void check_square(std::string_view name, const LinearOperator& a) {
  const auto [rows, columns] = a.shape();
  std::array<double, 2> global_shape = {static_cast<double>(rows), static_cast<double>(columns)};
  a.communicator().sum(global_shape);
  if (global_shape[0] != global_shape[1]) {
    fail("{}: the matrix must be square, not {:.0f} x {:.0f}; cgnr takes any shape", name, global_shape[0],
         global_shape[1]);
  }
  if (rows != columns) fail("{}: a rank must own as many columns as rows, not {} and {}", name, columns, rows);
}

void check_custom_preconditioner(std::string_view name, const LinearOperator& a, const LinearOperator& m) {
  const std::int64_t size = a.shape().columns;
  if (m.shape() != Shape{size, size}) {
    fail("{}: the preconditioner is {} x {}, but there are {} unknowns", name, m.shape().rows, m.shape().columns, size);
  }
  if (m.communicator().size() > 1 && m.communicator() != a.communicator()) {
    fail("{}: a distributed preconditioner must have the matrix's communicator", name);
  }
}

}  // namespace

std::string_view get_preconditioner_name(const solve::Options& options) {
  constexpr std::string_view enumerator_names[] = {"auto", "none", "jacobi", "block_jacobi", "mean"};
  if (const auto* name = std::get_if<std::string>(&options.preconditioner)) return *name;
  const auto* enumerator = std::get_if<solve::Preconditioner>(&options.preconditioner);
  return enumerator != nullptr ? enumerator_names[std::to_underlying(*enumerator)] : "custom";
}

void check_options(std::string_view name, bool is_normal, const LinearOperator& a, const solve::Options& options) {
  if (!is_normal) check_square(name, a);
  if (!(options.rtol.value_or(0) >= 0)) fail("{}: rtol must be >= 0, got {}", name, *options.rtol);
  if (!(options.atol >= 0)) fail("{}: atol must be >= 0, got {}", name, options.atol);
  if (options.max_iterations.value_or(0) < 0)
    fail("{}: max_iterations must be >= 0, got {}", name, *options.max_iterations);
  if (options.restart < 1 || options.restart > max_restart) {
    fail("{}: restart must be from 1 to {}, got {}", name, max_restart, options.restart);
  }
  if (options.damping.type() != Type::none && !is_normal) fail("{}: only cgnr takes damping", name);
  const std::string_view preconditioner = get_preconditioner_name(options);
  if (options.block_size != 0 && (is_normal || (preconditioner != "auto" && preconditioner != "block_jacobi"))) {
    fail("{}: block_size is only for block Jacobi, and not for cgnr, but it is {} and the preconditioner is {}", name,
         options.block_size, preconditioner);
  }
  if (const auto* custom = std::get_if<LinearOperator>(&options.preconditioner))
    check_custom_preconditioner(name, a, *custom);
}

void check_solve_operands(std::string_view name, const LinearOperator& a, const DenseMatrix& b, const DenseMatrix& x) {
  const auto [rows, columns] = a.shape();
  if (b.shape().rows != rows || x.shape().rows != columns) {
    const bool is_part = a.communicator().size() > 1;
    fail("{}: {} {} x {} {} needs b of {} and x of {} elements, not {} and {}", name, is_part ? "this rank's" : "a",
         rows, columns, is_part ? "part" : "matrix", rows, columns, b.shape().rows, x.shape().rows);
  }
  if (b.shape().columns != x.shape().columns) {
    fail("{}: b and x must have equally many columns, not {} and {}", name, b.shape().columns, x.shape().columns);
  }
  if (b.type() != x.type() || !is_floating(x.type())) {
    fail("{}: b and x must have one floating-point type, not {} and {}", name, name_of(b.type()), name_of(x.type()));
  }
  if (!b.device().shares_memory_with(x.device())) {
    fail("{}: b is on {} and x on {}; they must share one device", name, b.device().name(), x.device().name());
  }
  linalg::check_vector_compatibility(name, "matrix", a, x.type(), x.device());
  check_writable(x, fmt::format("{}: x", name));
  if (x.elements().overlaps(b.elements())) fail("{}: x overlaps b", name);
  if (a->overlaps(x.elements())) fail("{}: x overlaps the matrix's values", name);
}

void check_same_call(const Communicator& communicator, std::string_view name, const DenseMatrix& x, bool uses_guess,
                     const solve::Options& options) {
  if (communicator.size() == 1) return;
  const auto* custom = std::get_if<LinearOperator>(&options.preconditioner);
  const std::string call = fmt::format(
      "{} {} {} {} {} {} {} {} {} {} {} {}", name, name_of(x.type()), x.shape().columns,
      options.rtol.value_or(solve::default_rtol(x.type())), options.atol, options.max_iterations.value_or(-1),
      options.block_size, options.restart, uses_guess, options.damping.type() != Type::none,
      get_preconditioner_name(options), custom != nullptr ? custom->communicator().size() : 0);
  const std::size_t hash = std::hash<std::string>()(call);
  if (communicator.all(hash)[0] != hash)
    fail("{}: the method, the vectors' type or the options differ from rank 0's", name);
}

}  // namespace sparsa::detail::solvers
