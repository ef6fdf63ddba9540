#include "solvers/solver_setup.hpp"

#include "device/primitives/primitives.hpp"
#include "formats/blocks/block_structure.hpp"
#include "formats/dense_copy.hpp"
#include "linalg/operator_checks.hpp"
#include "solvers/argument_checks.hpp"
#include "solvers/automatic_choice.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa::detail::solvers {
namespace {

Array import_damping(const Array& damping, int64_t size, Type type, const Device& device) {
  if (damping.type() == Type::none) return {};
  const Array in_type = damping.type() == type ? damping : with_value_type(damping, type);
  return validate_vector(in_type, size, type, device, "cgnr: the damping");
}

std::optional<int64_t> count_cg_iterations(const Matrix& a, const Array& b, double reduction) {
  const solve::Result result = solve::cg(a, b, Array::uninitialized(b.type(), b.size(), b.device()),
                                         {.rtol = reduction, .max_iterations = 4000});
  const auto reached = std::ranges::find_if(result.history, [&](double residual) { return residual <= reduction; });
  const bool has_failed = result.reason == solve::Reason::breakdown || result.reason == solve::Reason::divergence;
  if (has_failed && reached == result.history.end()) return {};
  return reached - result.history.begin();
}

/// Runs `action`, and returns whether it has thrown no InvalidArgument on any rank.
bool succeeds_on_all_ranks(const Communicator& communicator, const auto& action) {
  try {
    action();
  } catch (const InvalidArgument&) {
    return communicator.sum(1) == 0;
  }
  return communicator.sum(0) == 0;
}

DenseMatrix slice_columns(const DenseMatrix& matrix, int64_t first, int64_t count) {
  const Array& elements = matrix.elements();
  if (count == matrix.shape().columns) return matrix;
  if (matrix.shape().rows == 0) return {elements, {0, count}, 0, 0};
  const int64_t stride = elements.stride() == 0 ? 1 : elements.stride();
  const int64_t corner = (matrix.corner().address().offset - elements.address().offset) / size_of(matrix.type());
  return {elements,
          {matrix.shape().rows, count},
          matrix.row_stride() / stride,
          matrix.column_stride() / stride,
          (corner + first * matrix.column_stride()) / stride};
}

/// Returns whether the elements of `matrix` are exactly its array, in the layout [row][column] with `width` columns.
bool is_interleaved(const DenseMatrix& matrix, int width) {
  const auto [rows, columns] = matrix.shape();
  return columns == width && matrix.elements().stride() == 1 && matrix.elements().size() == rows * width &&
         (rows <= 1 || matrix.row_stride() == width) && (rows == 0 || width == 1 || matrix.column_stride() == 1);
}

}  // namespace

SolverSetup::SolverSetup(const MethodEntry& method, const LinearOperator& a, const solve::Options& options, Type type,
                         const Device& device, bool plans_on_demand)
    : method_(method),
      options_(options),
      plans_on_demand_(plans_on_demand),
      system_(method.name, method.solves_normal_equations, a,
              import_damping(options.damping, a.shape().columns, type, device), type, device) {
  build_preconditioner();
}

void SolverSetup::build_preconditioner() {
  batches_.clear();
  if (const auto* custom = std::get_if<LinearOperator>(&options_.preconditioner)) {
    linalg::check_vector_compatibility(method_.name, "preconditioner", *custom, system_.type(), system_.device());
    preconditioner_name_ = "custom";
    preconditioner_ = (*custom)->prepare(system_.type(), system_.device());
    return;
  }
  const LinearOperator& a = system_.square_operator();
  const auto build = [&](std::string_view name) {
    const PreconditionerEntry& entry = find_preconditioner(name);
    preconditioner_name_ = entry.name;
    if (entry.make == nullptr) return;
    built_preconditioner_ =
        entry.make(a, {method_.name, options_.block_size, method_.needs_definite_preconditioner, count_cg_iterations});
    preconditioner_ = LinearOperator(built_preconditioner_);
  };
  const std::string_view requested = options_.block_size != 0 ? "block_jacobi" : get_preconditioner_name(options_);
  if (requested != "auto") return build(requested);
  const std::string_view chosen = choose_preconditioner(a);
  if (chosen != "block_jacobi") return build(chosen);
  // A block may be singular, or too large to invert.
  if (!succeeds_on_all_ranks(system_.communicator(), [&] { build(chosen); })) build("jacobi");
}

bool SolverSetup::matches(const DenseMatrix& x) const {
  const Device& device = system_.device();
  return x.type() == system_.type() && x.device().shares_memory_with(device) &&
         x.device().native_stream() == device.native_stream();
}

void SolverSetup::reserve() {
  get_batch(1);
  system_.get_row_scales();
}

void SolverSetup::update(const LinearOperator& a) {
  system_.set_matrix(a);
  system_.invalidate_row_scales();
  if (!built_preconditioner_) return;
  const auto update_preconditioner = [&] { built_preconditioner_->update(system_.square_operator()); };
  if (options_.block_size != 0 || get_preconditioner_name(options_) != "auto") return update_preconditioner();
  if (!succeeds_on_all_ranks(system_.communicator(), update_preconditioner)) build_preconditioner();
}

void SolverSetup::refresh_conversions(const LinearOperator& a) {
  // A Matrix or a Plan, which are the operators with a dense product, multiplies wider vectors without a copy.
  const auto is_converted = [&](const LinearOperator& source) {
    return source.type() != system_.type() && source.type() != Type::none && !source.properties().has_dense_product;
  };
  if (is_converted(a)) system_.set_matrix(a);
  const auto* custom = std::get_if<LinearOperator>(&options_.preconditioner);
  if (custom != nullptr && is_converted(*custom)) build_preconditioner();
}

SolverSetup::Batch& SolverSetup::get_batch(int width) {
  Batch& batch = batches_[width];
  if (!batch.driver) batch.driver.emplace(method_, system_, preconditioner_, options_, width, plans_on_demand_);
  return batch;
}

std::vector<solve::Result> SolverSetup::solve(const DenseMatrix& b, const DenseMatrix& x, bool uses_guess,
                                              bool is_vector) {
  if (x.elements().overlaps(system_.damping())) fail("{}: x overlaps the damping", method_.name);
  if (preconditioner_ && (*preconditioner_)->overlaps(x.elements()))
    fail("{}: x overlaps the preconditioner's values", method_.name);
  const bool shares_products = system_.square_operator().properties().has_dense_product &&
                               preconditioning::FusedPreconditioner::supports_several_columns(preconditioner_);
  const int64_t max_width = shares_products ? linalg::max_column_count : 1;
  std::vector<solve::Result> results;
  for (int64_t first = 0; first < b.shape().columns; first += max_width) {
    const int64_t count = std::min(max_width, b.shape().columns - first);
    results.append_range(solve_batch(slice_columns(b, first, count), slice_columns(x, first, count), uses_guess,
                                     is_vector ? std::nullopt : std::optional(first)) |
                         std::views::as_rvalue);
  }
  for (solve::Result& result : results) {
    result.method = method_.name;
    result.preconditioner = preconditioner_name_;
  }
  return results;
}

// The width is rounded up to a power of two with columns of zeros, which are finished from the start.
std::vector<solve::Result> SolverSetup::solve_batch(const DenseMatrix& b, const DenseMatrix& x, bool uses_guess,
                                                    std::optional<int64_t> first_column) {
  const int64_t count = b.shape().columns;
  const auto width = static_cast<int>(ceil_power_of_two(count));
  Batch& batch = get_batch(width);
  const auto interleave = [&](const DenseMatrix& matrix, Array& buffer, bool is_read) {
    if (is_interleaved(matrix, width)) return matrix.elements().to(system_.device());
    if (buffer.type() == Type::none)
      buffer = Array::uninitialized(system_.type(), matrix.shape().rows * width, system_.device());
    if (is_read && count < width) fill(buffer, 0);
    if (is_read) copy_dense(matrix, {buffer, matrix.shape(), width, 1});
    return buffer;
  };
  std::vector<solve::Result> results =
      batch.driver->solve(interleave(b, batch.b, true), interleave(x, batch.x, uses_guess), uses_guess, first_column);
  if (!is_interleaved(x, width)) copy_dense({batch.x, x.shape(), width, 1}, x);
  results.resize(count);
  return results;
}

}  // namespace sparsa::detail::solvers
