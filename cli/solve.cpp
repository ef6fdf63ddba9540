#include <chrono>

#include "commands.hpp"
#include "progress_bar.hpp"
#include "report.hpp"

namespace sparsa::cli {
namespace {

Array multiply_by_ones(const LinearOperator& a, Type type, const Device& device) {
  const std::vector<float> ones(a.shape().columns, 1);
  Array product = Array::uninitialized(type, a.shape().rows, device);
  a.apply(Array(ones).converted(type).to(device), product);
  return product;
}

solve::Result solve_with_progress_bar(const LinearOperator& a, const Array& b, const Array& x, const Options& options) {
  solve::Options solver_options = options.solver_options;
  solver_options.uses_guess = !options.x.empty();
  solver_options.preconditioner = options.preconditioner;
  const double rtol = solver_options.rtol.value_or(solve::default_rtol(x.type()));
  ProgressBar bar;
  solver_options.progress = [&](std::int64_t iterations, double residual) {
    bar.update("solving", std::log(residual) / std::log(rtol),
               fmt::format("iteration {}, residual {:.1e}", iterations, residual));
  };
  return solve::solve_system(a, b, x, options.solver, solver_options);
}

std::string_view explain_failure(solve::Reason reason, std::string_view method) {
  if (reason == solve::Reason::stagnation && method.ends_with("gmres")) {
    return "it stagnated; raise --restart, or if rounding allows no smaller residual, --rtol";
  }
  switch (reason) {
    case solve::Reason::iteration_limit:
      return "it reached --max-iterations";
    case solve::Reason::breakdown:
      return "it broke down; the matrix may be singular, or unsuited to this method";
    case solve::Reason::divergence:
      return "it diverged; the system may have no solution, or be unsuited to this method";
    default:
      return "rounding allows no smaller residual, or none with the rows scaled to equal norms; raise --rtol";
  }
}

void check_solve_usage(const Options& options) {
  const bool has_block_size = options.solver_options.block_size > 0;
  if (options.preconditioner != "auto" && has_block_size != (options.preconditioner == "block_jacobi")) {
    throw UsageError("--preconditioner block_jacobi and --block-size go together");
  }
  if (!options.history.empty() && !options.output.empty() &&
      std::filesystem::absolute(options.history).lexically_normal() ==
          std::filesystem::absolute(options.output).lexically_normal()) {
    throw UsageError("--history and --output name the same file");
  }
}

void write_history(const std::filesystem::path& path, const std::vector<double>& history) {
  if (path.extension() == ".npy" || path.extension() == ".mtx") return write(path, Array(history));
  std::string table = "iteration,residual\n";
  for (std::size_t i = 0; i < history.size(); ++i) table += fmt::format("{},{}\n", i, history[i]);
  write_text(path, table);
}

void solve_and_report(const auto& a, const Options& options) {
  const Device& device = a.device();
  const Shape global_shape = a.shape();
  const LinearOperator linear_operator = a;
  const auto [rows, columns] = linear_operator.shape();
  const Array given_b =
      options.rhs.empty() ? Array() : options.read_operand(options.rhs, global_shape.rows, rows, global_shape);
  const Array guess =
      options.x.empty() ? Array() : options.read_operand(options.x, global_shape.columns, columns, global_shape);
  const Type type = promote_for_solve(a.type(), promote(given_b.type(), guess.type())).value_or(Type::float64);
  const Array b =
      options.rhs.empty() ? multiply_by_ones(linear_operator, type, device) : given_b.converted(type).to(device);
  const Array local_x =
      options.x.empty() ? Array::uninitialized(type, columns, device) : guess.converted(type).to(device);

  const auto start = std::chrono::steady_clock::now();
  const solve::Result result = solve_with_progress_bar(linear_operator, b, local_x, options);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  const std::string_view method = result.method;
  const Array x = options.communicator.gathered(local_x);
  if (options.communicator.rank() != 0) return;

  // An x that has not converged must not pass for a solution, or replace one.
  if (result.converged() && !options.output.empty()) write(options.output, x);
  if (options.json) {
    Json json = describe_as_json(a);
    json.update({{"type", name_of(type)},
                 {"device", device.name()},
                 {"ranks", options.communicator.size()},
                 {"method", method},
                 {"preconditioner", result.preconditioner},
                 {"converged", result.converged()},
                 {"reason", name_of(result.reason)},
                 {"iterations", result.iterations},
                 {"residual", to_json(result.residual)},
                 {"seconds", time.count()}});
    if (options.output.empty()) json["x"] = elements_as_json(x);
    print_json(json);
  } else if (result.converged() && options.output.empty()) {
    write(std::cout, x);
  }
  if (!options.history.empty()) write_history(options.history, result.history);
  const std::string outcome = fmt::format("after {} iterations, at a relative residual of {:.2e}{}", result.iterations,
                                          result.residual, method == "cgnr" ? " in the normal equations" : "");
  if (!result.converged())
    throw Error(fmt::format("{} did not converge: {} ({})", method, explain_failure(result.reason, method), outcome));
  if (!options.json) {
    std::cerr << fmt::format("{}, on {}: {} converged {}, in {:.3f} s\n", format_summary(a),
                             format_location(device, options.communicator), method, outcome, time.count());
  }
}

}  // namespace

void run_solve(const Options& options) {
  check_solve_usage(options);
  options.visit_matrix([&](const auto& a) { solve_and_report(a, options); });
}

}  // namespace sparsa::cli
