// Runs a job from each component of the library under allocation failures and from concurrent threads.
#include <latch>
#include <thread>

#include "core/parallel.hpp"
#include "device/context.hpp"
#include "faults/jobs.hpp"
#include "support/failing_allocations.hpp"

namespace sparsa::test {
namespace {

class Faults : public OnEachDevice {
 protected:
  void SetUp() override {
    if (is_quick()) GTEST_SKIP() << "Oclgrind is not thread-safe, and its own allocations must not fail";
    omp_set_num_threads(1);  // With one OpenMP thread, the calling thread makes all of a job's allocations.
  }

  void TearDown() override { omp_set_num_threads(threads_); }

  /// Returns the number of pool blocks in use on the device and on the host.
  std::array<int64_t, 2> count_blocks_in_use() {
    device.release_cached_memory();
    Device().release_cached_memory();
    return {device.context().pool().blocks_in_use(), Device().context().pool().blocks_in_use()};
  }

  /// `run_failing(n, work)` makes the n-th allocation of `work` fail, and returns whether `work` reached it.
  template <class RunFailing>
  void fail_each_allocation(int64_t step, const RunFailing& run_failing) {
    for (const Job& job : get_jobs(device)) {
      const std::vector<double> expected = job.run(JobInputs(device), device);
      int64_t exception_count = 0;
      bool has_failed = true;
      const auto runs_without_leak = [&](int64_t n) {
        const auto blocks = count_blocks_in_use();
        const int64_t objects = FailingAllocation::live_count();
        {
          const JobInputs inputs(device);
          std::optional<std::vector<double>> result;
          has_failed = run_failing(n, [&] {
            try {
              result = job.run(inputs, device);
            } catch (const std::bad_alloc&) {
              ++exception_count;
            } catch (const OutOfMemory&) {
              ++exception_count;
            }
          });
          EXPECT_EQ(result.value_or(expected), expected) << job.name << ", allocation " << n;
          EXPECT_EQ(job.run(inputs, device), expected) << job.name << ", after allocation " << n;
        }
        EXPECT_EQ(count_blocks_in_use(), blocks) << job.name << " leaks an array at allocation " << n;
        return FailingAllocation::live_count() == objects;
      };
      for (int64_t n = 0; has_failed && !HasFailure(); n += step) {
        // A failure may select another code path, whose kernels stay cached. Only a leak repeats on the second run.
        EXPECT_TRUE(runs_without_leak(n) || runs_without_leak(n)) << job.name << " leaks at allocation " << n;
      }
      EXPECT_GT(exception_count, 0) << job.name;
      RecordProperty(job.name, std::to_string(exception_count));
    }
  }

 private:
  int threads_ = omp_get_max_threads();
};
TEST_ON_EACH_DEVICE(Faults);
TEST_SUITE_LABELS(Faults, faults);

TEST_LABELS(slow_on_pocl);
TEST_P(Faults, RecoversFromEachHeapAllocationFailure) {
  fail_each_allocation(is_exhaustive() ? 1 : 23, [](int64_t n, const auto& work) {
    const FailingAllocation failure(n);
    work();
    return FailingAllocation::has_failed();
  });
}

TEST_P(Faults, RecoversFromEachDeviceAllocationFailure) {
  detail::MemoryPool& pool = device.context().pool();
  fail_each_allocation(is_exhaustive() || device.backend() == Backend::cpu ? 1 : 5, [&](int64_t n, const auto& work) {
    const int64_t failing_index = pool.allocation_count() + n;
    pool.inject_allocation_failure(failing_index);
    work();
    pool.inject_allocation_failure(-1);
    return pool.allocation_count() > failing_index;
  });
}

TEST_LABELS(threads);
TEST_P(Faults, ThreadsShareDeviceAndMatrices) {
  constexpr int thread_count = 4;
  for (const Job& job : get_jobs(device)) {
    const JobInputs inputs(device);
    std::array<std::vector<double>, thread_count> results;
    {
      std::latch start(thread_count);
      std::array<std::jthread, thread_count> threads;
      for (int i = 0; i < thread_count; ++i) {
        threads.at(i) = std::jthread([&, i] {
          const Device stream = i % 2 == 0 ? device : device.new_stream();
          start.arrive_and_wait();
          for (int round = 0; round < 3; ++round) results.at(i) = job.run(inputs, stream);
        });
      }
    }
    EXPECT_THAT(results, testing::Each(job.run(JobInputs(device), device))) << job.name;
  }
}

}  // namespace
}  // namespace sparsa::test
