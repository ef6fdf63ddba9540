#include <algorithm>

#include "support/structures.hpp"

namespace sparsa::test {
namespace {

class Matrices : public OnEachDevice {};
TEST_ON_EACH_DEVICE(Matrices);

TEST_P(Matrices, RejectsInvalidStructure) {
  const Shape shape{2, 3};
  const Array offsets = array({0, 1, 2});
  const Array two_indices = array({0, 1});
  const auto expect_rejected = [](const std::function<void()>& construct, const char* message) {
    EXPECT_THROWS_WITH(InvalidArgument, construct(), message);
  };
  expect_rejected([&] { Matrix::csr(shape, array({1, 1, 2}), two_indices); }, "offsets[0] must be 0, got 1");
  expect_rejected([&] { Matrix::csr(shape, array({0, 3, 2}), two_indices); }, "offsets[1] = 3 > offsets[2] = 2");
  expect_rejected([&] { Matrix::csr(shape, array({0, 1, 1}), two_indices); }, "must equal the entry count 2, got 1");
  expect_rejected([&] { Matrix::csr(shape, offsets, array({0, 3})); },
                  "entry 1 has column index 3, but the matrix has 3");
  expect_rejected([&] { Matrix::csr(shape, offsets, array({-1, 0})); }, "entry 0 has column index -1");
  expect_rejected([&] { Matrix::csc(shape, offsets, two_indices); }, "columns + 1 elements, got 3 for 3 columns");
  expect_rejected([&] { Matrix::coo(shape, array({0, 2}), two_indices); }, "entry 1 has row index 2");
  expect_rejected([&] { Matrix::coo(shape, array({0}), two_indices); }, "1 row indices for 2 entries");
  expect_rejected([&] { Matrix::csr(shape, offsets, two_indices, array({1.0})); }, "1 values for 2 entries");
  expect_rejected([&] { Matrix::csr(shape, offsets, array({0.0, 1.0})); }, "must be int32 or int64, not float64");
  expect_rejected([&] { Matrix::csr(shape, offsets, offsets.slice(0, 2, 2)); }, "must be contiguous");
  expect_rejected([&] { Matrix::coo({-1, 3}, two_indices, two_indices); }, "negative");
  expect_rejected([&] { std::ignore = Matrix::csr(shape, offsets, two_indices).rows(); },
                  "a csr matrix has no array of row indices");
  if (device.backend() == Backend::cpu) return;
  expect_rejected([&] { Matrix::csr(shape, offsets, two_indices, Array::copy_of({1.0, 2.0})); },
                  "the values are on cpu");
}

TEST_P(Matrices, ReportsFirstInvalidIndex) {
  std::vector<int64_t> columns(10000, 0);
  columns[9000] = columns[5000] = columns[4999] = int64_t{1} << 40;
  const Array offsets = array<int64_t>({0, 10000});
  EXPECT_THROWS_WITH(InvalidArgument, Matrix::csr({1, 5}, offsets, array(columns)), "entry 4999 has");
  EXPECT_EQ(Matrix::csr({1, 5}, offsets, array(columns), {}, Validation::skip).nnz(), 10000);
}

}  // namespace
}  // namespace sparsa::test
