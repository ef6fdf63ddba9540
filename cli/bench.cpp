// The bench subcommand: times y = A x with each method, and checks every result against a host reference.
#include <algorithm>
#include <chrono>

#include "commands.hpp"
#include "cusparse_candidates.hpp"
#include "report.hpp"

namespace sparsa::cli {
namespace {

using ComplexVector = std::vector<std::complex<double>>;

double measure_mean_seconds(const Device& device, std::int64_t call_count, const std::function<void()>& run) {
  device.synchronize();
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t i = 0; i < call_count; ++i) run();
  device.synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() /
         static_cast<double>(call_count);
}

/// Returns the time per call of `run`: the median over batches of back-to-back calls. A batch takes about 20 ms, to
/// amortize the synchronization at its end.
double measure_median_seconds(const Device& device, const std::function<void()>& run) {
  run();
  const auto call_count =
      static_cast<std::int64_t>(std::clamp(0.02 / measure_mean_seconds(device, 2, run), 1.0, 2000.0));
  std::array<double, 7> batches{};
  for (double& seconds : batches) seconds = measure_mean_seconds(device, call_count, run);
  std::ranges::sort(batches);
  return batches[batches.size() / 2];
}

/// The product A x computed serially on the host, with each row's sum of magnitudes as the scale of its rounding error.
class ReferenceProduct {
 public:
  ReferenceProduct(const Matrix& a, const Array& x) : expected_(a.shape().rows), bounds_(a.shape().rows) {
    const Matrix coo = to_coo(resolved(a.to(Device())), EntryOrder::stored);
    const auto rows = copy_to_host<std::int64_t>(coo.rows());
    const auto columns = copy_to_host<std::int64_t>(coo.columns());
    const auto values = copy_to_host<std::complex<double>>(coo.values());
    const auto operands = copy_to_host<std::complex<double>>(x);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::complex<double> term = values[i] * operands[columns[i]];
      expected_[rows[i]] += term;
      bounds_[rows[i]] += std::abs(term.real()) + std::abs(term.imag());
    }
  }

  void check(const std::string& name, const Array& y) const {
    const bool is_single = y.type() == Type::float32 || y.type() == Type::complex64;
    const double tolerance = is_single ? 1e-3 : 1e-10;
    const double absolute_tolerance = is_single ? 1e-37 : 1e-307;
    const double overflow_threshold = y.type() == Type::int32   ? 0x1p31
                                      : y.type() == Type::int64 ? 0x1p63
                                      : is_single               ? 1e38
                                                                : 1e308;
    const ComplexVector actual = copy_to_host<std::complex<double>>(y);
    for (std::size_t row = 0; row < actual.size(); ++row) {
      if (!(bounds_[row] < overflow_threshold) ||
          std::abs(actual[row] - expected_[row]) <= tolerance * bounds_[row] + absolute_tolerance)
        continue;
      throw Error(fmt::format("bench: {} gave a wrong result in row {}", name, row + 1));
    }
  }

 private:
  ComplexVector expected_;
  std::vector<double> bounds_;
};

struct Timing {
  std::string name;
  double seconds = 0;
};

struct BenchmarkResults {
  // In order: with a plan, the balanced kernel, warp per row on a GPU, and the fastest cuSPARSE method if one ran.
  std::vector<Timing> timings;
  bool has_cusparse = false;
  std::string layout;
  double plan_seconds = 0;
  std::int64_t plan_bytes = 0;
  std::int64_t csr_traffic_bytes = 0;

  [[nodiscard]] const Timing& baseline() const { return has_cusparse ? timings.back() : timings[1]; }
  [[nodiscard]] double gigabytes_per_second(const Timing& timing) const {
    return static_cast<double>(csr_traffic_bytes) / timing.seconds / 1e9;
  }

  /// Returns the number of products after which the plan has saved its build time, or 0 if it is not faster.
  [[nodiscard]] std::int64_t compute_break_even_count() const {
    const double seconds_saved = timings[1].seconds - timings[0].seconds;
    return seconds_saved > 0 ? static_cast<std::int64_t>(std::ceil(plan_seconds / seconds_saved)) : 0;
  }
};

BenchmarkResults run_benchmarks(const Matrix& a) {
  const Device& device = a.device();
  std::vector<std::int16_t> x_values(a.shape().columns);
  for (std::size_t i = 0; i < x_values.size(); ++i) x_values[i] = static_cast<std::int16_t>(1 + i * 7919 % 13);
  const Array x = Array(x_values).converted(a.type()).to(device);
  const Array y = Array::zeros(a.type(), a.shape().rows, device);
  const Array zeros = y.copy(device);
  const ReferenceProduct reference(a, x);
  const auto time_candidate = [&](const BenchmarkCandidate& candidate) {
    y.assign(zeros);
    const double seconds = measure_median_seconds(device, candidate.multiply);
    reference.check(candidate.name, y);
    return Timing{candidate.name, seconds};
  };

  BenchmarkResults results;
  Plan matrix_plan = plan(a);  // An untimed first call compiles the planner's kernels.
  device.release_cached_memory();
  results.plan_seconds = measure_mean_seconds(device, 1, [&] { matrix_plan = plan(a); });
  results.layout = matrix_plan.describe();
  results.plan_bytes = matrix_plan.nbytes();
  results.csr_traffic_bytes = a.nbytes() + x.nbytes() + y.nbytes();
  results.timings = {time_candidate({"Sparsa, planned", [&] { multiply(matrix_plan, x, y); }}),
                     time_candidate({"Sparsa, no plan", [&] { multiply(a, x, y); }})};
  if (device.backend() == Backend::cpu) return results;
  results.timings.push_back(time_candidate({"warp per row", [&] { multiply(1, a, x, 0, y, Method::warp_per_row); }}));
  if (device.backend() != Backend::cuda) return results;

  try {
    std::vector<Timing> cusparse_timings;
    for (const BenchmarkCandidate& candidate : prepare_cusparse_candidates(a, x, y))
      cusparse_timings.push_back(time_candidate({"cuSPARSE, " + candidate.name, candidate.multiply}));
    results.has_cusparse = !cusparse_timings.empty();
    if (results.has_cusparse) results.timings.push_back(std::ranges::min(cusparse_timings, {}, &Timing::seconds));
  } catch (const Error& error) {
    std::cerr << "skipping cuSPARSE: " << error.what() << '\n';
  }
  return results;
}

void print_table(const Matrix& a, const BenchmarkResults& results) {
  std::cout << fmt::format("{}, on {} ({})\n\n{:24}{:>12}{:>10}{:>10}\n", format_summary(a), a.device().name(),
                           a.device().info().model, "", "time, us", "GB/s", "speed-up");
  for (const Timing& timing : results.timings) {
    std::cout << fmt::format("{:24}{:12.1f}{:10.1f}{:9.2f}x\n", timing.name, timing.seconds * 1e6,
                             results.gigabytes_per_second(timing), results.baseline().seconds / timing.seconds);
  }
  const std::int64_t break_even_count = results.compute_break_even_count();
  std::cout << fmt::format(
      "\nGB/s counts the bytes of CSR, x and y. Every result was checked.\n"
      "The plan ({}) is {}, {:.2f} of CSR.\nIt took {:.2f} ms, {}.\n",
      results.layout, format_bytes(results.plan_bytes),
      static_cast<double>(results.plan_bytes) / static_cast<double>(a.nbytes()), results.plan_seconds * 1e3,
      break_even_count > 0 ? fmt::format("and breaks even after {} products", break_even_count)
                           : "and is not faster on this matrix");
}

}  // namespace

void run_bench(const Options& options) {
  const Device device = options.open_device();
  Matrix a = to_csr(options.read_matrix(), Ids::drop);
  // Patterns and integers are timed in double precision, as a solver would use them and as cuSPARSE requires.
  if (a.type() == Type::none || (is_integer(a.type()) && !options.type)) a = with_value_type(a, Type::float64);
  a = options.apply_transposition(a.to(device));
  const BenchmarkResults results = run_benchmarks(a);
  if (!options.json) return print_table(a, results);

  Json json = describe_as_json(a);
  json["device"] = device.name();
  for (const Timing& timing : results.timings) {
    json["products"].push_back({{"name", timing.name},
                                {"seconds", timing.seconds},
                                {"gigabytes_per_second", results.gigabytes_per_second(timing)},
                                {"speed_up", results.baseline().seconds / timing.seconds}});
  }
  const std::int64_t break_even_count = results.compute_break_even_count();
  json["plan"] = {{"layout", results.layout},
                  {"seconds", results.plan_seconds},
                  {"bytes", results.plan_bytes},
                  {"csr_bytes", a.nbytes()},
                  {"pays_after_products", break_even_count > 0 ? Json(break_even_count) : Json()}};
  print_json(json);
}

}  // namespace sparsa::cli
