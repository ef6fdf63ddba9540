#include "support/devices.hpp"

namespace sparsa::test {
namespace {

class ProductArguments : public OnEachDevice {
 protected:
  Array values = array({1.0, 2.0, 3.0});
  Matrix a = Matrix::csr({2, 3}, array({0, 2, 3}), array({0, 1, 2}), values);
  Array x = array({1.0, 1.0, 1.0});
  Array y = array({7.0, 7.0});
};
TEST_ON_EACH_DEVICE(ProductArguments);

TEST_P(ProductArguments, ProductRejectsMismatchedOperandsAndPreservesY) {
  const auto check = [&](const auto& matrix) {
    EXPECT_THROWS_WITH(InvalidArgument, multiply(matrix, y, y),
                       "a 2 x 3 matrix needs x of 3 and y of 2 elements, not 2");
    EXPECT_THROWS_WITH(InvalidArgument, multiply(matrix, array({1.0F, 1.0F, 1.0F}), y), "not float32 and float64");
    EXPECT_THROWS_WITH(InvalidArgument, multiply(matrix, array({1, 1, 1}), array({0, 0})), "give float64");
    EXPECT_THROWS_WITH(InvalidArgument, multiply(std::complex(0.0, 1.0), matrix, x, 0, y), "alpha is not a value");
    EXPECT_THROWS_WITH(InvalidArgument, multiply(matrix, x, x.slice(1, 2)), "y overlaps x");
    EXPECT_THROWS_WITH(InvalidArgument, multiply(matrix, x, y.slice(0, 2, 0)), "y is read-only");
  };
  check(a);
  check(plan(a));
  EXPECT_THROWS_WITH(InvalidArgument, multiply(a, x, values.slice(0, 2)), "y overlaps the matrix");
  EXPECT_THAT(y.to_vector<double>(), ElementsAre(7, 7));
}

TEST_P(ProductArguments, OutputMustBeWritableAndOnMatrixDevice) {
  const std::vector<double> constant{0, 0};
  EXPECT_THROWS_WITH(InvalidArgument, multiply(a, x, constant),
                     device.backend() == Backend::cpu ? "read-only" : "y on cpu");
}

TEST_P(ProductArguments, IntegerProductRequiresIntegerScalars) {
  const Matrix pattern = Matrix::csr(a.shape(), a.offsets(), a.columns());
  EXPECT_THROWS_WITH(InvalidArgument, multiply(1, pattern, array({1, 1, 1}), 0.5, array({0, 0})),
                     "beta is not a value");
  EXPECT_THROWS_WITH(InvalidArgument, multiply(1LL << 40, pattern, array({1, 1, 1}), 0, array({0, 0})), "alpha is not");
}

TEST_P(ProductArguments, UpdatedValuesMustMatchPlan) {
  EXPECT_THROWS_WITH(InvalidArgument, plan(a).update_values(y), "3 values of float64, got 2 of float64");
  EXPECT_THROWS_WITH(InvalidArgument, plan(a).update_values(array({1, 2, 3})), "got 3 of int32");
  EXPECT_THROWS_WITH(InvalidArgument, plan(Matrix::csr(a.shape(), a.offsets(), a.columns())).update_values(x),
                     "pattern");
}

TEST_P(ProductArguments, PlanReportsColumnLimit) {
  EXPECT_THROWS_WITH(InvalidArgument, plan(Matrix::csr({2, 1LL << 31}, a.offsets(), a.columns())),
                     "at most 1500000000");
}

}  // namespace
}  // namespace sparsa::test
