#pragma once

#include "solvers/driver.hpp"

namespace sparsa::detail::solvers {

/// Everything that a method builds for one matrix and one type and stream of vectors: the system, the preconditioner,
/// and a driver for each width that has been used. With several ranks, each call is collective.
class SolverSetup {
 public:
  /// `options` must outlive it. `plans_on_demand` is as for Driver.
  SolverSetup(const MethodEntry& method, const LinearOperator& a, const solve::Options& options, Type type,
              const Device& device, bool plans_on_demand);

  [[nodiscard]] const MethodEntry& method() const { return method_; }
  [[nodiscard]] LinearSystem& system() { return system_; }

  /// Returns whether it serves vectors like `x`.
  [[nodiscard]] bool matches(const DenseMatrix& x) const;

  /// Allocates and computes now what a solve with one right-hand side would otherwise do on demand.
  void reserve();

  /// Recomputes what depends on the values, for an operator with the original structure.
  void update(const LinearOperator& a);

  /// Converts `a` and the caller's preconditioner to the vectors' type again, because updates do not reach converted
  /// copies.
  void refresh_conversions(const LinearOperator& a);

  /// Solves for each column of `b`. `is_vector` says whether the caller gave vectors, for error messages.
  std::vector<solve::Result> solve(const DenseMatrix& b, const DenseMatrix& x, bool uses_guess, bool is_vector);

 private:
  /// The driver for one width, and contiguous copies of the caller's columns where those are needed.
  struct Batch {
    std::optional<Driver> driver;
    Array b;
    Array x;
  };

  void build_preconditioner();
  Batch& get_batch(int width);
  std::vector<solve::Result> solve_batch(const DenseMatrix& b, const DenseMatrix& x, bool uses_guess,
                                         std::optional<int64_t> first_column);

  const MethodEntry& method_;
  const solve::Options& options_;
  bool plans_on_demand_;
  LinearSystem system_;
  std::string_view preconditioner_name_;
  std::shared_ptr<preconditioning::PreconditionerBase> built_preconditioner_;  // Null unless it was built by name.
  std::optional<LinearOperator> preconditioner_;
  std::map<int, Batch> batches_;
};

}  // namespace sparsa::detail::solvers
