// More than 2^31 entries. The arrays, the plan and the conversions take about 70 GB, so these run only with
// SPARSA_TEST_HUGE set.
#include <numeric>

#include "support/devices.hpp"

namespace sparsa::test {
namespace {

constexpr int64_t rows = 65536;
constexpr int64_t row_length = 32784;

class Huge : public OnEachDevice {};
TEST_ON_EACH_DEVICE(Huge);
TEST_SUITE_LABELS(Huge, huge);

TEST(Limits, RejectsInt32OffsetsForOverTwoBillionEntries) {
  // The size alone is rejected, before any element is read.
  const std::vector<int32_t> offsets(rows + 1);
  const Array columns = Array::view(offsets.data(), rows * row_length);
  EXPECT_THROWS_WITH(InvalidArgument, Matrix::csr({rows, row_length}, offsets, columns), "use 64-bit offsets");
}

TEST_P(Huge, MultipliesPlansAndConvertsOverTwoBillionEntries) {
  if (std::getenv("SPARSA_TEST_HUGE") == nullptr) GTEST_SKIP() << "SPARSA_TEST_HUGE is not set";
  const auto repeat_in_each_row = [&](const auto& row) {
    Array all = Array::uninitialized(Array(row).type(), rows * row_length, device);
    all.slice(0, row_length).assign(row);
    for (int64_t done = row_length; done < all.size(); done *= 2) all.slice(done, done).assign(all.slice(0, done));
    return all;
  };
  std::vector<int32_t> row(row_length);
  std::ranges::iota(row, 0);
  const Array values = repeat_in_each_row(std::vector<float>(row_length, 1));
  // The last entry differs, so that an overflowing index changes the result.
  values.slice(values.size() - 1, 1).assign(array({3.5F}));
  std::vector<int64_t> offsets(rows + 1);
  for (int64_t i = 0; i <= rows; ++i) offsets[i] = i * row_length;
  const Matrix a = Matrix::csr({rows, row_length}, array(offsets), repeat_in_each_row(row), values);

  const auto check = [&](const auto& matrix, auto... method) {
    const auto [height, width] = matrix.shape();
    const Array y = Array::zeros(Type::float32, height, device);
    multiply(1, matrix, array(std::vector<float>(width, 1)), 0, y, method...);
    std::vector<float> sums(height, static_cast<float>(width));
    sums.back() += 2.5F;
    EXPECT_TRUE(y.to_vector<float>() == sums);
  };
  check(a);
  check(a, Method::warp_per_row);
  check(plan(a));
  check(to_csr(to_coo(a), Ids::drop));
  check(transposed(to_csc(a, Ids::drop)));
}

TEST_P(Huge, SupportsDenseOperandWithOverTwoBillionElements) {
  if (std::getenv("SPARSA_TEST_HUGE") == nullptr) GTEST_SKIP() << "SPARSA_TEST_HUGE is not set";
  const Shape shape{8'400'000, 256};
  std::vector<float> last(shape.columns);
  std::ranges::iota(last, 1);
  const DenseMatrix x = DenseMatrix::uninitialized(Type::float32, shape, device);
  x.elements().slice((shape.rows - 1) * shape.columns, shape.columns).assign(last);
  const DenseMatrix y = DenseMatrix::uninitialized(Type::float32, {1, shape.columns}, device);
  multiply(Matrix::coo({1, shape.rows}, array({0}), array({8'399'999})), x, y);
  EXPECT_EQ(y.elements().to_vector<float>(), last);
}

}  // namespace
}  // namespace sparsa::test
