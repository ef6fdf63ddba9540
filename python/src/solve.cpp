#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"

namespace sparsa::python {
namespace {

using namespace nb::literals;
using preconditioners::Preconditioner;
using solve::Functions;
using solve::Options;
using solve::Result;
using solve::Solver;

using ShapePair = std::pair<std::int64_t, std::int64_t>;

void bind_linear_operators(nb::module_& module) {
  nb::class_<LinearOperator>(module, "LinearOperator")
      .def(nb::init<const Matrix&>())
      .def(nb::init<const Plan&>())
      .def(nb::init<const BlockMatrix&>())
      .def(nb::init<const OperatorMatrix&>())
      .def(nb::init<const DistributedMatrix&>())
      .def_prop_ro("type", &LinearOperator::type)
      .def("apply", nb::overload_cast<const Array&, const Array&>(&LinearOperator::apply, nb::const_), WithoutGil());

  module.def(
      "make_function_operator",
      [](ShapePair shape, Functions::Apply apply, Functions::Apply apply_adjoint,
         const std::optional<Communicator>& communicator) -> LinearOperator {
        return Functions{{shape.first, shape.second},
                         std::move(apply),
                         std::move(apply_adjoint),
                         communicator.value_or(Communicator())};
      },
      "shape"_a, "apply"_a, "apply_adjoint"_a, "communicator"_a.none());

  nb::class_<Preconditioner, LinearOperator>(module, "Preconditioner")
      .def("update_values", &Preconditioner::update_values, WithoutGil())
      .def("refresh", &Preconditioner::refresh, WithoutGil());
  module.def(
      "make_jacobi", [](const LinearOperator& a) -> Preconditioner { return preconditioners::Jacobi(a); },
      WithoutGil());
  module.def(
      "make_block_jacobi",
      [](const LinearOperator& a, std::int64_t block_size) -> Preconditioner {
        return preconditioners::BlockJacobi(a, block_size);
      },
      WithoutGil());
}

void construct_options(Options* self, std::optional<double> rtol, double atol,
                       std::optional<std::int64_t> max_iterations,
                       const std::variant<std::string, LinearOperator>& preconditioner, std::int64_t block_size,
                       const Array& damping, bool plans, std::function<void(std::int64_t, double)> progress,
                       std::int64_t restart) {
  auto report_progress = [progress = std::move(progress)](std::int64_t iterations, double residual) {
    const nb::gil_scoped_acquire acquired;
    check_signals();
    if (progress) progress(iterations, residual);
  };
  new (self)
      Options{rtol, atol, max_iterations, {}, block_size, damping, false, plans, std::move(report_progress), restart};
  std::visit([&](const auto& choice) { self->preconditioner = choice; }, preconditioner);
}

/// `Dense` is Array for one right-hand side, and DenseMatrix for several.
template <class Dense>
void bind_solve_functions(nb::module_& module, nb::class_<Solver>& solver) {
  solver.def("solve", nb::overload_cast<const Dense&, const Dense&, std::optional<bool>>(&Solver::solve), WithoutGil());
  module.def(
      "solve_system",
      [](const LinearOperator& a, const Dense& b, const Dense& x, std::string_view method, Options options,
         bool uses_guess) {
        options.uses_guess = uses_guess;
        return solve::solve_system(a, b, x, method, options);
      },
      WithoutGil());
}

}  // namespace

void bind_solve(nb::module_& module) {
  bind_linear_operators(module);

  nb::class_<Options>(module, "SolveOptions")
      .def("__init__", construct_options, "rtol"_a.none(), "atol"_a, "max_iterations"_a.none(), "preconditioner"_a,
           "block_size"_a, "damping"_a, "plans"_a, "progress"_a.none(), "restart"_a);

  nb::class_<Result>(module, "Result")
      .def_prop_ro("reason", [](const Result& result) { return name_of(result.reason); })
      .def_ro("iterations", &Result::iterations)
      .def_ro("residual", &Result::residual)
      .def_ro("history", &Result::history)
      .def_ro("method", &Result::method)
      .def_ro("preconditioner", &Result::preconditioner);

  nb::class_<Solver> solver(module, "Solver");
  solver.def(nb::init<const LinearOperator&, std::string_view, const Options&>(), WithoutGil())
      .def("update_values", &Solver::update_values, WithoutGil())
      .def("refresh", &Solver::refresh, WithoutGil());
  bind_solve_functions<Array>(module, solver);
  bind_solve_functions<DenseMatrix>(module, solver);
}

}  // namespace sparsa::python
