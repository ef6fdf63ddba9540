#include "sparsa/products/plan.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "formats/blocks/block_structure.hpp"
#include "formats/checks.hpp"
#include "products/plan/plan_state.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa {
namespace detail::planning {
namespace {

Matrix unpack_to_coo(const PackedMatrix& packed, const Device& device, bool transposes) {
  const auto [pattern, values] = packed.unpack(device);
  MatrixParts parts = (transposes ? transposed(pattern) : pattern).parts();
  parts.values = parts.ids.type() == Type::none ? values : gather_elements(values, parts.ids);
  return Matrix(std::move(parts));
}

Matrix unpack_to_csr(const PackedMatrix& packed, const Device& device, bool transposes) {
  Matrix csr = to_csr(unpack_to_coo(packed, device, transposes), Ids::drop);
  device.synchronize();  // Later products may run on other streams.
  return csr;
}

}  // namespace

Matrix unpack_plan(const Plan& a, const Device& device) {
  const Matrix stored = unpack_to_coo(a.state().forward(), device, a.is_transposed());
  return a.is_conjugated() ? transposed(adjoint(stored)) : stored;
}

namespace {

Plan make_plan(const IndirectValues& a, bool is_conjugated, Type vector_type) {
  vector_type = promote(a.values.type(), vector_type);
  const Tuning tuning(a.pattern.device(), is_value(vector_type) ? vector_type : Type::float64);
  const Plan stored(std::make_shared<PlanState>(a, tuning));
  return is_conjugated ? transposed(adjoint(stored)) : stored;
}

}  // namespace
}  // namespace detail::planning

namespace detail {

const planning::PackedMatrix& PlanState::get_transpose(const Device& device) {
  const std::lock_guard lock(mutex_);
  if (!transpose_) {
    const auto [pattern, values] = forward_.unpack(device);
    transpose_.emplace(IndirectValues{transposed(pattern), values}, tuning_);
  }
  return *transpose_;
}

Matrix PlanState::get_csr(const Plan& a) {
  const std::lock_guard lock(mutex_);
  std::optional<Matrix>& cached = csr_cache_.at(a.is_transposed());
  if (!cached) cached = planning::unpack_to_csr(forward_, device_, a.is_transposed());
  return a.is_conjugated() ? transposed(adjoint(*cached)) : *cached;
}

void PlanState::update_values(const Array& values) {
  using namespace planning;
  const std::lock_guard lock(mutex_);
  std::vector<PackedValues*> all_values = forward_.values();
  if (transpose_) all_values.append_range(transpose_->values());
  PackedValues::update(all_values, values, find_narrowest_type(values),
                       values.device().shares_memory_with(device_) ? values.device() : device_);
  // The cached CSR values are overwritten in place, so that a captured CUDA graph stays valid.
  for (const bool transposes : {false, true}) {
    if (const auto& cached = csr_cache_.at(transposes))
      cached->values().assign(unpack_to_csr(forward_, device_, transposes).values());
  }
}

int64_t PlanState::nbytes() const {
  const std::lock_guard lock(mutex_);
  int64_t bytes = forward_.nbytes() + widened_vectors_.nbytes() + (transpose_ ? transpose_->nbytes() : 0);
  for (const std::optional<Matrix>& cached : csr_cache_) bytes += cached ? cached->nbytes() : 0;
  return bytes;
}

}  // namespace detail

Plan::Plan(std::shared_ptr<detail::PlanState> state) : state_(std::move(state)) {}

Shape Plan::shape() const { return oriented(state_->forward().shape()); }

std::int64_t Plan::nnz() const { return state_->forward().nnz(); }
Type Plan::type() const { return state_->forward().type(); }
const Device& Plan::device() const { return state_->device(); }
std::int64_t Plan::nbytes() const { return state_->nbytes(); }
std::string Plan::describe() const { return state_->forward().describe(); }

void Plan::update_values(const Array& values) {
  if (type() == Type::none) detail::fail("update_values: the plan is of a pattern, which has no values");
  detail::check_new_values(values, type(), state_->forward().value_count());
  state_->update_values(values);
}

Plan plan(const Matrix& a, Type vector_type) {
  const Matrix computed = with_value_type(a, get_compute_type(a.type()));
  return detail::planning::make_plan(detail::IndirectValues::from_matrix(computed), a.is_conjugated(),
                                     get_compute_type(vector_type));
}

Plan plan(const BlockMatrix& a, const Device& device, Type vector_type) {
  return detail::planning::make_plan({detail::expand_blocks(a, device), a.values()}, a.is_conjugated(), vector_type);
}

}  // namespace sparsa
