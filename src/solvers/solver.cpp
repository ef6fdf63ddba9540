// The public entry points of the solvers.
#include <mutex>

#include "distributed/serial_scope.hpp"
#include "linalg/operator_checks.hpp"
#include "solvers/argument_checks.hpp"
#include "solvers/automatic_choice.hpp"
#include "solvers/solver_setup.hpp"

namespace sparsa {
namespace detail::solvers {

/// A matrix, a method and options, with the setup for the most recent type and stream of vectors.
class SolverState {
 public:
  /// A reusable solver takes a snapshot of `a`, and does all setup at once. Another refers to `a`, for a single solve.
  SolverState(const LinearOperator& a, std::string_view method, solve::Options options, bool is_reusable)
      : a_(a), communicator_(a.communicator()), options_(std::move(options)), is_reusable_(is_reusable) {
    run_exclusively([&] {
      if (method != "auto") requested_method_ = &find_method(method);
      if (const auto* name = std::get_if<std::string>(&options_.preconditioner); name != nullptr && *name != "auto") {
        find_preconditioner(*name);
      }
      if (requested_method_ != nullptr) check_options(method, requested_method_->solves_normal_equations, a_, options_);
      if (is_reusable) set_up_for_reuse();
    });
  }

  std::vector<solve::Result> solve(const DenseMatrix& b, const DenseMatrix& x, std::optional<bool> guess,
                                   bool is_vector) {
    const bool uses_guess = guess.value_or(options_.uses_guess);
    return run_exclusively([&] {
      check_solve_operands(get_name(), a_, b, x);
      check_same_call(communicator_, get_name(), x, uses_guess, options_);
      // The setup is collective, although only some ranks may have changed their stream.
      if (communicator_.sum(!setup_ || !setup_->matches(x) ? 1 : 0) > 0) {
        set_up(select_method(x.type(), x.device()), x.type(), x.device());
      } else {
        setup_->refresh_conversions(a_);
      }
      std::vector<solve::Result> results = setup_->solve(b, x, uses_guess, is_vector);
      // A Hermitian matrix on which CG breaks down is not definite.
      if (requested_method_ == nullptr && setup_->method().name == "cg" &&
          std::ranges::contains(results, solve::Reason::breakdown, &solve::Result::reason)) {
        set_up(find_method("bicgstab"), x.type(), x.device());
        results = setup_->solve(b, x, uses_guess, is_vector);
      }
      x.device().synchronize();
      return results;
    });
  }

  /// Replaces the matrix's values, unless `values` is absent, and recomputes what depends on them.
  void update(const std::optional<Array>& values) {
    run_exclusively([&] {
      if (values) a_ = a_->replace_values(*values);
      std::unique_ptr<SolverSetup> setup = std::move(setup_);  // After a failure, the next solve starts afresh.
      if (!setup) return;
      const LinearSystem& system = setup->system();
      const MethodEntry& method = select_method(system.type(), system.device());
      if (&method != &setup->method()) return set_up(method, system.type(), system.device());
      setup->update(a_);
      setup->reserve();
      setup_ = std::move(setup);
    });
  }

 private:
  [[nodiscard]] std::string_view get_name() const {
    return requested_method_ != nullptr ? requested_method_->name : "solve";
  }

  /// Runs `action` collectively, while no other call uses this solver.
  template <class Action>
  std::invoke_result_t<Action> run_exclusively(const Action& action) {
    const std::lock_guard lock(mutex_);
    return communicator_.together([&] {
      if (std::exchange(is_in_use_, true)) fail("{}: a callback cannot use the solver that calls it", get_name());
      const auto clear_flag = [](bool* flag) { *flag = false; };
      const std::unique_ptr<bool, decltype(clear_flag)> guard(&is_in_use_);
      const distributed::SerialScope scope(communicator_.size() == 1 ? get_name() : std::string_view());
      return action();
    });
  }

  const MethodEntry& select_method(Type type, const Device& device) const {
    if (requested_method_ != nullptr) return *requested_method_;
    const MethodEntry& method = find_method(choose_method(a_, type, device));
    check_options(method.name, method.solves_normal_equations, a_, options_);
    return method;
  }

  void set_up(const MethodEntry& method, Type type, const Device& device) {
    setup_.reset();
    auto setup = std::make_unique<SolverSetup>(method, a_, options_, type, device, options_.plans && !is_reusable_);
    if (is_reusable_) setup->reserve();
    setup_ = std::move(setup);
  }

  /// Takes the snapshot, and sets up for the narrowest vectors that all operands allow. For an operator without a
  /// device, the first solve does the setup.
  void set_up_for_reuse() {
    Type type = a_.type();
    if (const auto* custom = std::get_if<LinearOperator>(&options_.preconditioner))
      type = promote(type, custom->type());
    if (is_complex(options_.damping.type())) type = promote(type, Type::complex64);
    type = linalg::get_default_vector_type(type);
    if (options_.damping.type() != Type::none) options_.damping = options_.damping.copy(options_.damping.device());
    const std::optional<Device> device = a_.properties().device;
    if (!device) return;
    // The caller's matrix supplies its entries more cheaply than a plan does, so the setup comes first.
    const MethodEntry& method = select_method(type, *device);
    auto setup = std::make_unique<SolverSetup>(method, a_, options_, type, *device, false);
    const std::optional<LinearOperator> planned =
        options_.plans ? a_->make_plan(method.solves_normal_equations) : std::nullopt;
    a_ = planned ? *planned : a_->make_snapshot();
    setup->system().set_matrix(a_);
    setup->reserve();
    device->synchronize();  // The caller may now change or free the matrix.
    setup_ = std::move(setup);
  }

  LinearOperator a_;
  Communicator communicator_;  // A copy, because calls replace `a_` while they use it.
  solve::Options options_;
  bool is_reusable_;
  const MethodEntry* requested_method_ = nullptr;  // Null for "auto".
  std::unique_ptr<SolverSetup> setup_;
  std::recursive_mutex mutex_;
  bool is_in_use_ = false;
};

}  // namespace detail::solvers

namespace solve {

using detail::solvers::SolverState;

std::string_view name_of(Reason reason) {
  constexpr std::string_view names[] = {"converged", "iteration_limit", "breakdown", "stagnation", "divergence"};
  return names[std::to_underlying(reason)];
}

Solver::Solver(const Operator& a, std::string_view method, const Options& options)
    : state_(std::make_shared<SolverState>(a, method, options, true)) {}

Result Solver::solve(const Array& b, const Array& x, std::optional<bool> uses_guess) {
  return std::move(state_->solve(DenseMatrix::column(b), DenseMatrix::column(x), uses_guess, true).front());
}

std::vector<Result> Solver::solve(const DenseMatrix& b, const DenseMatrix& x, std::optional<bool> uses_guess) {
  return state_->solve(b, x, uses_guess, false);
}

void Solver::update_values(const Array& values) { state_->update(values); }
void Solver::refresh() { state_->update({}); }

Result solve_system(const Operator& a, const Array& b, const Array& x, std::string_view method,
                    const Options& options) {
  return a.communicator().together([&] {
    SolverState state(a, method, options, false);
    return std::move(state.solve(DenseMatrix::column(b), DenseMatrix::column(x), {}, true).front());
  });
}

std::vector<Result> solve_system(const Operator& a, const DenseMatrix& b, const DenseMatrix& x, std::string_view method,
                                 const Options& options) {
  return a.communicator().together([&] { return SolverState(a, method, options, false).solve(b, x, {}, false); });
}

Result cg(const Operator& a, const Array& b, const Array& x, const Options& options) {
  return solve_system(a, b, x, "cg", options);
}

Result cgnr(const Operator& a, const Array& b, const Array& x, const Options& options) {
  return solve_system(a, b, x, "cgnr", options);
}

Result bicgstab(const Operator& a, const Array& b, const Array& x, const Options& options) {
  return solve_system(a, b, x, "bicgstab", options);
}

Result gmres(const Operator& a, const Array& b, const Array& x, const Options& options) {
  return solve_system(a, b, x, "gmres", options);
}

Result fgmres(const Operator& a, const Array& b, const Array& x, const Options& options) {
  return solve_system(a, b, x, "fgmres", options);
}

Result minres(const Operator& a, const Array& b, const Array& x, const Options& options) {
  return solve_system(a, b, x, "minres", options);
}

}  // namespace solve
}  // namespace sparsa
