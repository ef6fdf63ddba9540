// One rank fails. Every rank must receive its error message, and the next collective call must succeed.
#include "distributed/distributed_fixture.hpp"
#include "support/failing_allocations.hpp"
#include "support/temporary_directory.hpp"

namespace sparsa::test {
namespace {

class DistributedFailures : public DistributedFixture {
 protected:
  static Triplets make_ring(int64_t size) {
    Triplets a{{size, size}};
    for (int64_t i = 0; i < size; ++i) {
      a.entries.insert(a.entries.end(), {{i, (i + size - 1) % size, -1}, {i, i, 2.001}, {i, (i + 1) % size, -1}});
    }
    return a;
  }

  void TearDown() override { expect_local_products(a, global, Type::float64); }

  bool is_last = comm.rank() == comm.size() - 1;
  Triplets global = make_ring(200);
  DistributedMatrix a = distribute(global);
  Array b = copy_slice(generate_numbers(200, Type::float64, random), a.own_rows(), Type::float64);
  Array x = Array::zeros(Type::float64, b.size(), device);
};

TEST_P(DistributedFailures, ConstructorErrorReachesAllRanks) {
  const auto make_row = [&](int64_t columns, int32_t column) {
    return Matrix::csr({1, columns}, Array::copy_of({0, 1}), Array::copy_of({column})).to(device);
  };
  EXPECT_THROWS_WITH(InvalidArgument, comm.together([&] { DistributedMatrix(comm, make_row(9, is_last ? 77 : 0)); }),
                     "77");
  EXPECT_THROWS_WITH(InvalidArgument, DistributedMatrix(comm, make_row(9, 0), is_last ? 10 : 0),
                     "own 10 columns in all");
  EXPECT_THROWS_WITH(DeviceError, std::ignore = comm.device(is_last ? "opencl:99" : "cpu"), "OpenCL");
  const Array one = Array::copy_of({1});
  const Cells cells{Array::copy_of({0}), Array::copy_of({is_last ? 99 : 0}), Array::copy_of({0})};
  EXPECT_THROWS_WITH(InvalidArgument, DistributedMatrix(comm, one, one, cells, Array::copy_of({1.0}, device)), "99");
  if (comm.size() == 1) return;
  const Cells local_and_remote{Array::copy_of({0, 0}), Array::copy_of({comm.rank(), (comm.rank() + 1) % comm.size()}),
                               Array::copy_of({1, is_last ? 1 : 0})};
  EXPECT_THROWS_WITH(InvalidArgument,
                     DistributedMatrix(comm, one, one, local_and_remote, Array::copy_of({1.0, 2.0}, device)),
                     "at position 1 overlap");
  EXPECT_THROWS_WITH(InvalidArgument, DistributedMatrix(comm, make_row(is_last ? 8 : 9, 0)), "8 here and 9 on rank 0");
  EXPECT_THROWS_WITH(InvalidArgument,
                     DistributedMatrix(comm, with_value_type(make_row(9, 0), is_last ? Type::float32 : Type::none)),
                     "float32 here, but pattern on rank 0 (on rank " + std::to_string(comm.size() - 1) + ")");
}

TEST_P(DistributedFailures, ProductErrorReachesAllRanks) {
  const Array short_x = is_last ? x.slice(0, 3) : x;
  EXPECT_THROWS_WITH(InvalidArgument, multiply(a, b, short_x), "this rank");
  EXPECT_THROWS_WITH(InvalidArgument, multiply(transposed(a), b, short_x), "this rank");
  EXPECT_THROWS_WITH(InvalidArgument, multiply(std::complex(0.0, is_last ? 1.0 : 0), a, b, 0, x), "alpha");
  EXPECT_THROWS_WITH(InvalidArgument, a.update_values(Array::zeros(Type::float64, is_last ? 1 : 3 * b.size())),
                     "update_values");
  if (comm.size() == 1) return;
  EXPECT_THROWS_WITH(InvalidArgument, multiply(is_last ? transposed(a) : a, b, x), "different calls");
  const DistributedMatrix other_matrix = distribute(global);
  EXPECT_THROWS_WITH(InvalidArgument, multiply(is_last ? other_matrix : a, b, x), "different calls");
  const auto repeat = [&] {
    for (int i = is_last ? 1 : 0; i < 3; ++i) multiply(a, b, x);
  };
  EXPECT_THROWS_WITH(InvalidArgument, comm.together(repeat), "different calls");
  EXPECT_THROWS_WITH(InvalidArgument, comm.together([&] { return is_last ? comm.sum(1) : 0; }), "different calls");
  if (device.backend() != Backend::cpu) return;
  const Type type = is_last ? Type::complex128 : Type::float64;
  EXPECT_THROWS_WITH(InvalidArgument, multiply(a, b.converted(type), x.converted(type)), "different calls");
}

TEST_P(DistributedFailures, SolverErrorReachesAllRanks) {
  int calls = 0;
  const auto identity = [&](const Array& r, const Array& z) {
    if (++calls == 7 && is_last) throw std::domain_error("the seventh");
    z.assign(r);
  };
  const solve::Options failing{.preconditioner = solve::Functions{a.own_shape(), identity}};
  for (const auto method : {solve::cg, solve::bicgstab}) {
    calls = 0;
    if (is_last) {
      EXPECT_THROWS_WITH(std::domain_error, std::ignore = method(a, b, x, failing), "the seventh");
    } else {
      EXPECT_THROWS_WITH(Error, std::ignore = method(a, b, x, failing), "the seventh");
    }
  }
  if (comm.size() == 1) return;
  EXPECT_THROWS_WITH(InvalidArgument, std::ignore = solve::cg(a, b, x, {.rtol = is_last ? 0.1 : 1e-6}),
                     "differ from rank 0's");
}

TEST_P(DistributedFailures, AllocationFailureReachesAllRanks) {
  if (device.backend() != Backend::cpu || comm.size() > 3) GTEST_SKIP() << "runs on at most 3 ranks on the CPU";
  const TemporaryDirectory directory;
  const std::filesystem::path path = directory.path / "ring.mtx";
  Triplets small = make_ring(12);
  write(path, to_matrix(small, {}, {}));
  const auto job = [&] {
    const DistributedMatrix matrix(comm, read_own_rows(comm, path));
    const Array ones = Array::copy_of(std::vector(matrix.own_rows().size, 1.0));
    return solve::cgnr(matrix, ones, ones.copy({})).converged();
  };
  ASSERT_TRUE(job());
  for (const int failing_rank : {0, comm.size() - 1}) {
    for (int64_t index = 0;; index += 1 + index % 11) {
      bool has_thrown = false;
      try {
        const FailingAllocation failing(comm.rank() == failing_rank ? index : -1);
        comm.together(job);
      } catch (const OutOfMemory&) {
        has_thrown = true;
      } catch (const std::bad_alloc&) {
        has_thrown = true;
      }
      ASSERT_THAT(comm.all(static_cast<int>(has_thrown)), testing::Each(has_thrown));
      if (comm.sum(FailingAllocation::has_failed() ? 1 : 0) == 0) break;
    }
  }
}

TEST_ON_EACH_DEVICE(DistributedFailures);

}  // namespace
}  // namespace sparsa::test
