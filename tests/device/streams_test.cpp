#include <set>
#include <thread>

#include "device/context.hpp"
#include "device/cuda/driver.hpp"
#include "device/opencl/loader.hpp"
#include "support/blocks.hpp"
#include "support/structures.hpp"

namespace sparsa::test {
namespace {

class Streams : public OnEachDevice {
 protected:
  /// The long row makes both the direct and the planned product use scratch memory.
  Triplets generate_with_long_row() {
    Triplets triplets = generate_banded({300, 300}, 6, 40, random);
    add_long_row(triplets, 7, 9000, random);
    randomize_values(triplets, Type::float64, random);
    return triplets;
  }

  Random random{1};
};
TEST_ON_EACH_DEVICE(Streams);
TEST_SUITE_LABELS(Streams, sanitize_opencl);

TEST_LABELS(threads);
TEST_P(Streams, ThreadsShareMatrixAndPlan) {
  if (is_quick()) GTEST_SKIP() << "Oclgrind is not thread-safe";
  Triplets triplets = generate_with_long_row();
  const Matrix a = to_matrix(triplets, {}, device);
  const Plan p = plan(a);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      const Device stream = seed < 2 ? device : device.new_stream();
      Random thread_random(seed);
      const Numbers x = generate_numbers(300, Type::float64, thread_random);
      const Array x_array = to_array(x, Type::float64, stream);
      const Array y = Array::zeros(Type::float64, 300, stream);
      for (int i = 0; i < 10; ++i) {
        multiply(1, a, x_array, 1, y);
        multiply(1, p, x_array, 1, y);
      }
      EXPECT_TRUE(is_product(y, 20, triplets, x, 0, x));
      multiply(transposed(p), x_array, y);
      EXPECT_TRUE(is_product(y, 1, triplets.transposed(), x, 0, x));
    });
  }
}

// With programmatic dependent launch, a kernel may start while its predecessor still writes x or reads y.
TEST_LABELS(cuda_only);
TEST_P(Streams, ChainedProductsAreOrdered) {
  if (device.backend() != Backend::cuda) GTEST_SKIP() << "only CUDA overlaps consecutive kernels";
  for (const int64_t size : {3000, 400'000}) {
    Triplets long_row = generate_banded({size, size}, 8, 500, random);
    add_long_row(long_row, 1, 30'000, random);
    for (Triplets triplets : {generate_diagonals({size, size}, {-size / 2, 0, 9}, random),
                              generate_banded({size, size}, 8, 50, random), long_row}) {
      randomize_values(triplets, Type::int32, random);
      const Matrix a = to_matrix(triplets, {Type::int32}, device);
      const Array start = to_array(generate_numbers(size, Type::int32, random), Type::int32, device);
      const auto run_chain = [&](const auto& matrix, bool synchronizes) {
        Array x = start.copy(device);
        Array y = start.copy(device);
        for (int i = 0; i < 200; ++i, std::swap(x, y)) {
          multiply(1, matrix, x, 1, y);
          if (synchronizes) device.synchronize();
        }
        return x.to_vector<int32_t>();
      };
      const std::vector<int32_t> expected = run_chain(a, true);
      EXPECT_TRUE(run_chain(a, false) == expected);
      EXPECT_TRUE(run_chain(plan(a), false) == expected);
    }
  }
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(Streams, RepeatedProductsDoNotAllocate) {
  Triplets triplets = generate_with_long_row();
  const Matrix a = to_matrix(triplets, {}, device);
  const Plan p = plan(a);
  const Array x = Array::zeros(Type::float64, 300, device);
  const Array y = x.copy(device);
  const auto multiply_and_count_allocations = [&] {
    for (const Matrix& matrix : {a, transposed(a)}) multiply(matrix, x, y);
    for (const Plan& packed : {p, transposed(p)}) multiply(packed, x, y);
    return device.context().pool().allocation_count();
  };
  const int64_t first = multiply_and_count_allocations();
  EXPECT_EQ(multiply_and_count_allocations(), first);
  device.synchronize();
}

/// Captures the work of `queue` in a CUDA graph on `stream`, calls `before_replay`, and launches the graph.
void capture_and_replay(const Device& stream, const std::function<void()>& queue,
                        const std::function<void()>& before_replay) {
  const detail::cuda::Driver& cuda = detail::cuda::driver();
  int (*begin)(void*, int) = cuda.library["cuStreamBeginCapture_v2"];
  int (*end)(void*, void**) = cuda.library["cuStreamEndCapture"];
  int (*instantiate)(void**, void*, unsigned long long) = cuda.library["cuGraphInstantiateWithFlags"];
  int (*launch)(void*, void*) = cuda.library["cuGraphLaunch"];
  void* graph = nullptr;
  void* executable = nullptr;
  ASSERT_EQ(cuda.context_push(stream.native_context()), 0);
  ASSERT_EQ(begin(stream.native_stream(), 0), 0);
  queue();
  ASSERT_EQ(end(stream.native_stream(), &graph), 0);
  ASSERT_EQ(instantiate(&executable, graph, 0), 0);
  before_replay();
  ASSERT_EQ(launch(executable, stream.native_stream()), 0);
  stream.synchronize();
  ASSERT_EQ(cuda.context_pop(&graph), 0);
}

TEST_LABELS(cuda_only);
TEST_P(Streams, ProductsReplayFromCudaGraph) {
  if (device.backend() != Backend::cuda) GTEST_SKIP() << "only CUDA has graphs";
  for (Triplets triplets : {Triplets{{2, 2}, {{0, 0, 1}, {0, 1, 2}, {1, 1, 3}}}, generate_with_long_row()}) {
    const Matrix a = to_matrix(triplets, {}, device);
    const auto check = [&](const auto& matrix, const Triplets& reference) {
      const Array x = to_array(Numbers(reference.shape.rows, 1), Type::float64, device);
      const Array y = x.copy(device);
      multiply(matrix, x, y);
      device.synchronize();
      const Device stream = device.new_stream();
      const Numbers new_x = x.size() == 2 ? Numbers{2, 0} : generate_numbers(x.size(), Type::float64, random);
      capture_and_replay(
          stream, [&] { multiply(matrix, x, y.to(stream)); }, [&] { x.assign(to_array(new_x, Type::float64, {})); });
      EXPECT_TRUE(is_product(y, 1, reference, new_x, 0, new_x));
    };
    check(a, triplets);
    check(plan(a), triplets);
    check(transposed(a), triplets.transposed());
  }
}

TEST_LABELS(cuda_only);
TEST_P(Streams, CudaGraphRetainsItsMemory) {
  if (device.backend() != Backend::cuda) GTEST_SKIP() << "only CUDA has graphs";
  const Device stream = device.new_stream();
  const auto check = [&](auto matrix, const Triplets& reference) {
    // The values are float32, so each product converts them into a temporary array.
    const Numbers numbers = generate_numbers(reference.shape.columns, Type::float64, random);
    const Array x = to_array(numbers, Type::float64, stream);
    const Array y = Array::zeros(Type::float64, reference.shape.rows, stream);
    const int64_t value_count = matrix->values().size();
    multiply(*matrix, x, y);
    std::vector<Array> later_arrays;
    capture_and_replay(
        stream, [&] { multiply(*matrix, x, y); },
        [&] {
          matrix.reset();
          device.release_cached_memory();
          for (int i = 0; i < 20; ++i) later_arrays.push_back(Array::zeros(Type::float64, value_count, stream));
        });
    EXPECT_TRUE(is_product(y, 1, reference, numbers, 0, Numbers(y.size())));
    for (const Array& array : later_arrays) EXPECT_EQ(count(Vector(array)), 0);
  };
  const BlockList list = BlockList::generate_bundle(300, 5, Type::float32, random);
  check(std::optional(list.to_block_matrix(device)), list.to_triplets());
  const Matrix graph = Matrix::coo({1, 1}, array({0}), array({0}));
  check(std::optional(OperatorMatrix(graph, blocks::dense({1, 2}), array<float>({2, 3}))),
        {{1, 2}, {{0, 0, 2}, {0, 1, 3}}});
}

TEST_LABELS(cuda_only);
TEST_P(Streams, NewStreamDoesNotReuseMemoryOfDestroyedStream) {
  if (device.backend() != Backend::cuda) GTEST_SKIP() << "OpenCL keeps a queue until its work is done";
  std::set<void*> handles;
  std::set<void*> addresses;
  device.release_cached_memory();
  for (int i = 0; i < 20; ++i) {
    const Device stream = device.new_stream();
    handles.insert(stream.native_stream());
    EXPECT_TRUE(addresses.insert(Array::zeros(Type::int32, 1000, stream).address().base).second);
  }
  EXPECT_LT(handles.size(), 20) << "the driver reused no stream handle, so the test is inconclusive";
}

TEST_P(Streams, AdoptsExternalOpenclContextQueueAndBuffers) {
  if (device.backend() != Backend::opencl) GTEST_SKIP() << "requires OpenCL";
  const detail::opencl::Loader& cl = detail::opencl::cl();
  auto* id = detail::opencl::query<cl_device_id>(
      cl.GetCommandQueueInfo, static_cast<cl_command_queue>(device.native_stream()), CL_QUEUE_DEVICE);
  cl_context context = cl.CreateContext(nullptr, 1, &id, nullptr, nullptr, nullptr);
  cl_command_queue queue = cl.CreateCommandQueue(context, id, 0, nullptr);
  float host[] = {9, 1, 1, 9, 9};
  cl_mem buffer = cl.CreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof host, host, nullptr);

  const Device adopted = Device::from_opencl_queue(queue);
  Triplets m{{2, 2}, {{0, 0, 1}, {0, 1, 2}, {1, 1, 3}}};
  const Array x = Array::view({{buffer, 4}, Type::float32, 2}, adopted);
  const Array y = Array::view({{buffer, 12}, Type::float32, 2}, adopted);
  multiply(to_matrix(m, {Type::float32}, adopted), x, y);
  cl.EnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof host, host, 0, nullptr, nullptr);
  EXPECT_THAT(host, ElementsAre(9, 1, 1, 3, 3));
  EXPECT_THROWS_WITH(InvalidArgument, multiply(to_matrix(m, {Type::float32}, device), x, y), "one device and context");
  EXPECT_THROWS_WITH(InvalidArgument, std::ignore = device.on_stream(queue), "from_opencl_queue");
  cl.ReleaseMemObject(buffer);
  cl.ReleaseCommandQueue(queue);
}

}  // namespace
}  // namespace sparsa::test
