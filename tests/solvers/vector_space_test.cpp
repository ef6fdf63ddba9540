#include "linalg/vector_space.hpp"

#include "support/devices.hpp"
#include "support/reference.hpp"

namespace sparsa::test {
namespace {

using detail::linalg::ColumnValues;
using detail::linalg::DeviceScalar;
using detail::linalg::DeviceVector;

class FusedPasses : public OnEachDevice {};
TEST_ON_EACH_DEVICE(FusedPasses);

// The elements are small integers, so every result is exact.
TEST_P(FusedPasses, MatchPlainLoopForEachWidth) {
  Random random(1);
  for (const int width : {1, 4}) {
    const int64_t row_count = is_quick() ? 37 : 9001;
    detail::linalg::VectorSpace space(Type::float64, device, row_count, width);
    const auto generate = [&](int64_t count) {
      std::vector<double> elements(count);
      for (double& element : elements) element = static_cast<double>(random() % 9) - 4;
      return elements;
    };
    std::vector<double> expected_u = generate(row_count * width);
    std::vector<double> expected_v = generate(row_count * width);
    const std::vector<double> weights = generate(row_count);
    const Array device_weights = array(weights);
    DeviceVector u(array(expected_u));
    DeviceVector v(array(expected_v));
    const DeviceScalar alpha = space.make_scalar();
    const DeviceScalar uv = space.make_scalar();
    const DeviceScalar uu = space.make_scalar();
    const DeviceScalar total = space.make_scalar();
    const ColumnValues is_selected = {1, 0, 1, 1};
    const ColumnValues factors = {2, 3, -1, 5};

    space.run_if(is_selected, alpha = factors, alpha = alpha + 1,
                 u -= alpha * (detail::linalg::per_row(device_weights) * v), when(alpha != 0, v = 2 * u + v),
                 total = sum_over_rows(abs1(v)), uv = dot(u, v), uu = squared_norm(u));
    space.run(alpha = uv - uu + total);

    ColumnValues expected_alpha = {};
    for (int64_t i = 0; i < row_count * width; ++i) {
      const int64_t column = i % width;
      if (is_selected[column] == 0) continue;
      expected_u[i] -= (factors[column] + 1) * weights[i / width] * expected_v[i];
      if (factors[column] != -1) expected_v[i] += 2 * expected_u[i];
      expected_alpha[column] += expected_u[i] * (expected_v[i] - expected_u[i]) + std::abs(expected_v[i]);
    }
    EXPECT_TRUE(u.array().to_vector<double>() == expected_u && v.array().to_vector<double>() == expected_v);
    ColumnValues actual_alpha = space.read(alpha);
    actual_alpha[1] = 0;  // The sums of a column that is not selected are undefined.
    EXPECT_EQ(actual_alpha, expected_alpha);
  }
}

}  // namespace
}  // namespace sparsa::test
