// The caller's functions as a LinearOperator.
#include "core/fail.hpp"
#include "sparsa/algorithms/solve.hpp"

namespace sparsa {
namespace detail::solvers {
namespace {

class FunctionOperator final : public LinearOperator::Implementation {
 public:
  explicit FunctionOperator(const solve::Functions& functions)
      : Implementation({.shape = functions.shape,
                        .communicator = functions.ranks,
                        .has_adjoint = functions.apply_adjoint != nullptr,
                        .may_vary = true}),
        functions_(functions) {}

  void multiply(const Array& x, const Array& y) const override {
    if (!functions_.apply) fail("solve: the operator has no function for its product");
    functions_.apply(x, y);
  }

  [[nodiscard]] LinearOperator make_adjoint() const override {
    if (!functions_.apply_adjoint) return Implementation::make_adjoint();
    const auto& [shape, apply, apply_adjoint, communicator] = functions_;
    return solve::Functions{{shape.columns, shape.rows}, apply_adjoint, apply, communicator};
  }

 private:
  solve::Functions functions_;
};

}  // namespace
}  // namespace detail::solvers

solve::Functions::operator LinearOperator() const {
  return LinearOperator(std::make_shared<detail::solvers::FunctionOperator>(*this));
}

}  // namespace sparsa
