#include "solvers/linear_system.hpp"

#include "device/program.hpp"

namespace sparsa::detail::solvers {

LinearSystem::LinearSystem(std::string_view name, bool is_normal, const LinearOperator& a, Array damping, Type type,
                           Device device)
    : name_(name),
      is_normal_(is_normal),
      type_(type),
      device_(std::move(device)),
      damping_(std::move(damping)),
      matrix_(a),
      global_size_(static_cast<int64_t>(a.communicator().sum(static_cast<double>(a.shape().columns)))) {
  set_matrix(a);
}

void LinearSystem::set_matrix(const LinearOperator& a) {
  const LinearOperator prepared = a->prepare(type_, device_);
  square_operator_ = is_normal_ ? prepared->make_normal_operator(damping_) : prepared;
  matrix_ = prepared;
}

void LinearSystem::plan_matrix() {
  if (const std::optional<LinearOperator> planned = matrix_->make_plan(is_normal_)) set_matrix(*planned);
}

// An element of A times a random vector has about the magnitude of its row's norm, which serves every kind of operator.
// The adjoint gives the column norms in the same way, and their squares are the diagonal of the normal equations.
const Array& LinearSystem::get_row_scales() {
  if (row_scales_.type() != Type::none) return row_scales_;
  constexpr int probe_count = 3;
  const Program kernels(device_, kernels::row_scaling, {{{"Scalar", type_}}});
  const LinearOperator probed = is_normal_ ? adjoint(matrix_) : matrix_;
  const Array probe = Array::uninitialized(type_, probed.shape().columns, device_);
  const Array product = Array::uninitialized(type_, local_size(), device_);
  const Array norms = Array::zeros(type_, local_size(), device_);
  for (int seed = 1; seed <= probe_count; ++seed) {
    fill_pseudorandom(probe, seed, communicator());
    probed->multiply(probe, product);
    kernels.for_each("add_magnitudes", norms.size(), Argument(1.0 / probe_count, type_), product, norms);
  }
  kernels.for_each("invert_norms", norms.size(), is_normal_, damping_.size() > 0, damping_, norms);
  return row_scales_ = norms;
}

void fill_pseudorandom(const Array& vector, int seed, const Communicator& communicator) {
  Program(vector.device(), kernels::vector_kernels, {{{"Scalar", vector.type()}}})
      .for_each("fill_pseudorandom", vector.size(), int64_t{seed} * communicator.size() + communicator.rank(), vector);
}

}  // namespace sparsa::detail::solvers
