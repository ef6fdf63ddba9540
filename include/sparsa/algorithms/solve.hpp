// Krylov solvers that run on the vectors' device and stream. docs/solvers.md describes them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "sparsa/linalg/linear_operator.hpp"
#include "sparsa/preconditioners/preconditioners.hpp"

namespace sparsa {

namespace detail::solvers {
class SolverState;
}

namespace solve {

/// A linear map that the caller gives as functions. Each overwrites y, and queues its work on y's stream or finishes
/// it.
struct Functions {
  using Apply = std::function<void(const Array& x, const Array& y)>;

  Shape shape;
  Apply apply;
  Apply apply_adjoint = {};  ///< Only CGNR needs it.

  /// The communicator of a map that is distributed. `shape` is then that of this rank's parts.
  Communicator ranks = {};

  operator LinearOperator() const;
};

/// What a solver takes: any kind of matrix, Functions, or another LinearOperator.
///
/// With a DistributedMatrix a solve is collective. Vectors are then this rank's parts, and a preconditioner is either
/// distributed too or acts on such a part. All ranks give the same options, and get the same Result.
using Operator = LinearOperator;

enum class Preconditioner : std::uint8_t {
  /// Block Jacobi with a `block_size`, or with damping on a BlockMatrix. None for Functions, for an OperatorMatrix in
  /// CGNR, and for one whose blocks are not square. Otherwise Jacobi.
  automatic,
  none,
  jacobi,        ///< Rows with a zero on the diagonal are left unscaled. MINRES takes the diagonal's magnitudes.
  block_jacobi,  ///< Over the matrix's own blocks, or else over those of `block_size`.
  mean,  ///< For Galerkin blocks: the inverse of the mean, which must be symmetric and definite, on each coefficient.
};

constexpr double default_rtol(Type type) { return is_single(type) ? 1e-5 : 1e-8; }

struct Options {
  /// A solve has converged once |b - Ax| <= max(rtol |b|, atol), and the relative residual with each row divided by its
  /// norm is at most 1e-5, clamped to between 10 and 1000 times that tolerance. `default_rtol` gives the default.
  std::optional<double> rtol = {};
  double atol = 0;

  /// The default is ten times the unknowns, and at least 100. For GMRES it counts products, and not restarts.
  std::optional<std::int64_t> max_iterations = {};

  /// A preconditioner for the solver to build, by enumerator or by name, or else an approximate inverse to use as it
  /// is.
  std::variant<Preconditioner, Operator, std::string> preconditioner = Preconditioner::automatic;

  /// For block Jacobi on a matrix without blocks: the rows in each block.
  std::int64_t block_size = 0;

  /// For CGNR: the diagonal of D.
  Array damping = {};

  /// Whether to start from x. If not, x is only written.
  bool uses_guess = false;

  /// Whether a large Matrix is planned, which takes a plan's memory. A Solver plans it at once. The functions below do
  /// so when their iterations have cost as much as planning does.
  bool plans = true;

  /// Called on the calling thread, at most once a millisecond, with the iterations so far and the estimated residual
  /// over |b|. An exception that it throws ends the solve.
  std::function<void(std::int64_t, double)> progress = {};

  /// For GMRES: the iterations between restarts, each of which keeps one vector. At most 10,000.
  std::int64_t restart = 30;
};

enum class Reason : std::uint8_t {
  converged,
  iteration_limit,
  breakdown,   ///< A division by zero, or a number that is not finite, and restarting did not help.
  stagnation,  ///< Rounding, or too small a `restart`, keeps the true residual above the tolerance.
  divergence,  ///< The residual grew far beyond its minimum, and restarting did not help.
};

std::string_view name_of(Reason reason);

/// Without convergence, x is an iterate close to the best one, and its residual is never above that of the initial x.
struct Result {
  Reason reason = Reason::converged;
  std::int64_t iterations = 0;

  /// |b - Ax| / |b|, computed from the x that is returned. For CGNR it is that of the normal equations.
  double residual = 0;

  /// The method's estimate of `residual`: at the start, and after each iteration.
  std::vector<double> history = {};

  /// The names of what the solve used. The preconditioner is "custom" if the caller gave an operator.
  std::string_view method = {};
  std::string_view preconditioner = {};

  [[nodiscard]] bool converged() const { return reason == Reason::converged; }
};

/// Returns the names that `Solver` and `solve_system` take as a method, beside "auto".
std::vector<std::string_view> list_methods();

/// Returns the names that `Options::preconditioner` takes, beside "auto".
std::vector<std::string_view> list_preconditioners();

/// Solves many systems with one matrix. It builds the plan, the preconditioner and the workspace once.
///
/// Like a plan, it takes a snapshot of a Matrix, which may then be changed or freed. It refers to every other kind of
/// operator. Copies are cheap and share their state. Calls from several threads run one after another.
class Solver {
 public:
  /// @param method a name from `list_methods`, or "auto": CG for a Hermitian matrix, with BiCGStab if CG breaks down;
  ///     BiCGStab for another square operator; and otherwise CGNR.
  /// @throws InvalidArgument for an unknown name, or options that do not fit the method or the operator.
  explicit Solver(const Operator& a, std::string_view method = "auto", const Options& options = {});

  /// Solves A x = b. A second call with vectors of the same type and stream does no setup and allocates no arrays.
  /// @param b, x vectors of one floating-point type, on the operator's device. They must not overlap.
  /// @param uses_guess whether to start from x. The default is `Options::uses_guess`.
  /// @throws InvalidArgument if the vectors do not fit, or an element of A, b or the initial x is infinite or NaN.
  [[nodiscard]] Result solve(const Array& b, const Array& x, std::optional<bool> uses_guess = {});

  /// Solves A X = B, and returns a Result for each column. With a Matrix or a Plan, up to eight columns share each
  /// product.
  [[nodiscard]] std::vector<Result> solve(const DenseMatrix& b, const DenseMatrix& x,
                                          std::optional<bool> uses_guess = {});

  /// Replaces the matrix's values, and recomputes a preconditioner that the solver has built.
  /// @param values the values, ordered as the matrix stores them. The caller's Matrix is left unchanged.
  ///     The other kinds of matrix receive them, as by their `update_values`.
  /// @throws InvalidArgument if `values` has the wrong size, or the preconditioner does not exist for them.
  void update_values(const Array& values);

  /// Recomputes the preconditioner after the caller has updated a matrix that the solver refers to.
  void refresh();

 private:
  std::shared_ptr<detail::solvers::SolverState> state_;
};

/// Solves one system, with the parameters and exceptions of `Solver`. It makes no copy of the matrix.
[[nodiscard]] Result solve_system(const Operator& a, const Array& b, const Array& x, std::string_view method = "auto",
                                  const Options& options = {});
[[nodiscard]] std::vector<Result> solve_system(const Operator& a, const DenseMatrix& b, const DenseMatrix& x,
                                               std::string_view method = "auto", const Options& options = {});

// The functions below call `solve_system` with one method.

/// Conjugate gradients, for a Hermitian definite A and preconditioner.
[[nodiscard]] Result cg(const Operator& a, const Array& b, const Array& x, const Options& options = {});

/// Conjugate gradients on (A'A + D²) x = A'b, which minimizes |b - Ax|² + |Dx|². A may have any shape.
[[nodiscard]] Result cgnr(const Operator& a, const Array& b, const Array& x, const Options& options = {});

/// Stabilized biconjugate gradients, for any square A, preconditioned from the right.
[[nodiscard]] Result bicgstab(const Operator& a, const Array& b, const Array& x, const Options& options = {});

/// Restarted GMRES, for any square A, preconditioned from the right. If the preconditioner is Functions, it is
/// `fgmres`.
[[nodiscard]] Result gmres(const Operator& a, const Array& b, const Array& x, const Options& options = {});

/// Flexible GMRES, whose preconditioner may change between iterations. It keeps twice as many vectors.
[[nodiscard]] Result fgmres(const Operator& a, const Array& b, const Array& x, const Options& options = {});

/// MINRES, for a Hermitian A that may be indefinite, with a Hermitian positive definite preconditioner.
[[nodiscard]] Result minres(const Operator& a, const Array& b, const Array& x, const Options& options = {});

}  // namespace solve
}  // namespace sparsa
