// Each rank generates the same global matrix from one seed, passes its local rows, and checks its part of the result.
#pragma once

#include <sparsa/mpi.hpp>

#include "support/reference.hpp"

namespace sparsa::test {

class DistributedFixture : public testing::TestWithParam<std::string> {
 protected:
  /// Returns this rank's range in an uneven partition of `size`. With three or more ranks, ranks 1 and 4 are empty.
  [[nodiscard]] Range get_local_range(int64_t size) const {
    const auto sum_weights_before = [&](int end) {
      int64_t sum = 0;
      for (int rank = 0; rank < end; ++rank) sum += comm.size() > 2 && rank % 3 == 1 ? 0 : rank + 2;
      return sum;
    };
    const auto get_start = [&](int rank) { return size * sum_weights_before(rank) / sum_weights_before(comm.size()); };
    return {get_start(comm.rank()), get_start(comm.rank() + 1) - get_start(comm.rank())};
  }

  [[nodiscard]] static Triplets extract_rows(const Triplets& global, Range range) {
    Triplets local{{range.size, global.shape.columns}};
    for (const auto& [row, column, value] : global.entries) {
      if (row >= range.first && row < range.first + range.size)
        local.entries.push_back({row - range.first, column, value});
    }
    return local;
  }

  [[nodiscard]] DistributedMatrix distribute(const Triplets& global, const Storage& storage = {}) const {
    Triplets local = extract_rows(global, get_local_range(global.shape.rows));
    return {comm, to_matrix(local, storage, device)};
  }

  [[nodiscard]] Array copy_slice(const Numbers& global, Range range, Type type) const {
    return to_array(Numbers(global.begin() + range.first, global.begin() + range.first + range.size), type, device);
  }

  /// Checks the local rows of y = A x, and of y = alpha A x + beta y with strided vectors.
  void expect_local_products(const DistributedMatrix& a, const Triplets& global, Type type) {
    ASSERT_EQ(a.shape(), global.shape);
    const Triplets local = extract_rows(global, a.own_rows());
    const Numbers x = generate_numbers(global.shape.columns, type, random);
    const Array old_y = copy_slice(generate_numbers(global.shape.rows, type, random), a.own_rows(), type);
    Array y = to_array(Numbers(old_y.size(), is_integer(type) ? 99 : NAN), type, device);
    multiply(a, copy_slice(x, a.own_columns(), type), y);
    EXPECT_TRUE(is_product(y, 1, local, x, 0, to_numbers(old_y)));
    if (device.backend() != Backend::cpu && !device.info().is_gpu) return;  // PoCL would compile each kernel again.

    const auto make_strided = [&](const Array& elements) {
      Array view = Array::zeros(type, 2 * elements.size(), device).slice(0, elements.size(), 2);
      view.assign(elements);
      return view;
    };
    y = make_strided(old_y);
    multiply(-2, a, make_strided(copy_slice(x, a.own_columns(), type)), 3, y);
    EXPECT_TRUE(is_product(y, -2, local, x, 3, to_numbers(old_y)));
  }

  /// Expects `local` to equal `range` of `global`, within `tolerance` times the largest magnitude in `global`.
  static void expect_slice_near(const Array& local, Range range, const Array& global, double tolerance) {
    const Numbers actual = to_numbers(local);
    const Numbers expected = to_numbers(global);
    ASSERT_EQ(std::ssize(actual), range.size);
    long double max_magnitude = 0;
    long double max_error = 0;
    for (const Number element : expected) max_magnitude = std::max(max_magnitude, std::abs(element));
    for (int64_t i = 0; i < range.size; ++i)
      max_error = std::max(std::abs(actual[i] - expected[range.first + i]), max_error);
    EXPECT_LE(max_error, tolerance * max_magnitude);
  }

  Communicator comm = communicator(MPI_COMM_WORLD);
  Device device = comm.device(GetParam());
  Random random{1};
};

}  // namespace sparsa::test
