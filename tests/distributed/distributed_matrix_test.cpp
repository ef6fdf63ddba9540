#include <numeric>

#include "distributed/distributed_fixture.hpp"
#include "support/blocks.hpp"
#include "support/structures.hpp"

namespace sparsa::test {
namespace {

/// Forwards to MPI, and counts the all-reduce calls and the bytes received.
class CountingTransport final : public Transport {
 public:
  [[nodiscard]] int rank() const override { return mpi_.rank(); }
  [[nodiscard]] int size() const override { return mpi_.size(); }
  [[nodiscard]] int node_id() const override { return mpi_.node_id(); }
  [[nodiscard]] bool is_cuda_aware() const override { return mpi_.is_cuda_aware(); }
  void start_exchange(std::span<const PeerBuffers> messages, int label) override {
    for (const PeerBuffers& pair : messages) bytes_received += std::ssize(pair.receive_buffer) * 4;
    mpi_.start_exchange(messages, label);
  }
  ExchangeStatus finish_exchange() override { return mpi_.finish_exchange(); }
  void all_reduce(std::span<double> terms) override {
    ++sums;
    mpi_.all_reduce(terms);
  }
  void all_gather(const void* local, void* all, int bytes) override { mpi_.all_gather(local, all, bytes); }
  void all_to_all(const int64_t* to_each, int64_t* from_each) override { mpi_.all_to_all(to_each, from_each); }
  void broadcast(void* data, int bytes, int root) override { mpi_.broadcast(data, bytes, root); }

  int64_t sums = 0;
  int64_t bytes_received = 0;

 private:
  detail::MpiTransport mpi_{MPI_COMM_WORLD};
};

class Distributed : public DistributedFixture {
 protected:
  /// Generates a diagonally dominant matrix, which is symmetric if `skew` is zero.
  Triplets make_diagonally_dominant(int64_t size, double skew = 0) {
    Triplets a{{size, size}};
    std::vector<long double> sums(size, 1);
    for (const auto& [row, column, one] : generate_banded({size, size}, 3, size / 4, random).entries) {
      if (row == column) continue;
      a.entries.push_back({row, column, -1 - skew});
      a.entries.push_back({column, row, -1 + skew});
      sums[row] += 1.5;
      sums[column] += 1.5;
    }
    for (int64_t i = 0; i < size; ++i) a.entries.push_back({i, i, sums[i]});
    return a;
  }

  /// Compares with a single-process solve on the CPU. Returns the distributed and the single-process iteration counts.
  std::pair<int64_t, int64_t> expect_same_solution(decltype(&solve::cg) method, const DistributedMatrix& a,
                                                   const solve::Operator& global, solve::Options options = {}) {
    const Type type = a.type();
    const Numbers b = generate_numbers(a.shape().rows, type, random);
    options.rtol = 1e-11;
    const Array expected = Array::uninitialized(type, a.shape().columns);
    const solve::Result single_process = method(global, to_array(b, type, {}), expected, options);
    if (options.damping.size() > 0) options.damping = copy_slice(to_numbers(options.damping), a.own_columns(), type);
    const Array x = Array::uninitialized(type, a.own_columns().size, device);
    const solve::Result result = method(a, copy_slice(b, a.own_rows(), type), x, options);
    EXPECT_TRUE(single_process.converged() && result.converged());
    EXPECT_THAT(comm.all(result.residual), testing::Each(result.residual));
    expect_slice_near(x, a.own_columns(), expected, 1e-8);
    return {result.iterations, single_process.iterations};
  }

  void expect_same_iterations(decltype(&solve::cg) method, const DistributedMatrix& a, const solve::Operator& global,
                              const solve::Options& options = {}) {
    const auto [distributed, single_process] = expect_same_solution(method, a, global, options);
    EXPECT_LE(std::abs(distributed - single_process), 2 + single_process / 10);
  }

  DistributedMatrix distribute_blocks(const BlockList& list) {
    const Range rows = get_local_range(std::ssize(list.row_sizes));
    const Range columns = get_local_range(std::ssize(list.column_sizes));
    std::vector<int64_t> local[3];
    for (std::size_t i = 0; i < list.rows.size(); ++i) {
      if (list.rows[i] < rows.first || list.rows[i] >= rows.first + rows.size) continue;
      local[0].push_back(list.rows[i] - rows.first);
      local[1].push_back(list.columns[i]);
      local[2].push_back(list.positions[i]);
    }
    return {comm, Array(list.row_sizes).slice(rows.first, rows.size),
            Array(list.column_sizes).slice(columns.first, columns.size), Cells{local[0], local[1], local[2]},
            to_array(list.values, list.type, device)};
  }

  /// `values` holds the values of all entries of `graph`, which must be sorted by row.
  Array extract_local_values(const Triplets& graph, const Numbers& values) const {
    const Range range = get_local_range(graph.shape.rows);
    const int64_t width = std::ssize(values) / std::ssize(graph.entries);
    const int64_t before = std::ssize(extract_rows(graph, {0, range.first}).entries);
    return copy_slice(values, {before * width, std::ssize(extract_rows(graph, range).entries) * width}, Type::float64);
  }

  DistributedMatrix distribute_operator_matrix(const Triplets& graph, const blocks::Specification& block,
                                               const Numbers& values) {
    Triplets local = extract_rows(graph, get_local_range(graph.shape.rows));
    return {comm, OperatorMatrix(to_matrix(local, {Type::none}, device), block, extract_local_values(graph, values))};
  }
};

TEST_P(Distributed, MultipliesEachStructureAndItsTranspose) {
  for (Triplets a : {generate_banded({900, 900}, 6, 20, random), generate_power_law({300, 500}, 4000, random),
                     generate_banded({3, 2}, 3, 2, random), Triplets{{5, 5}}, Triplets{{0, 0}}}) {
    randomize_values(a, Type::float64, random);
    const DistributedMatrix distributed = distribute(a, {Type::float64, Format::csr, Type::int64, Type::int64});
    EXPECT_EQ(distributed.nnz(), std::ssize(a.entries));
    expect_local_products(distributed, a, Type::float64);
    expect_local_products(transposed(distributed), a.transposed(), Type::float64);
  }
}

TEST_P(Distributed, MultipliesEachTypeAndFormat) {
  for (const Storage storage : {Storage{Type::complex64, Format::coo}, {Type::none, Format::csc}, {Type::int32}}) {
    Triplets a = generate_banded({400, 300}, 5, 40, random);
    randomize_values(a, storage.values, random);
    const DistributedMatrix distributed = distribute(a, storage);
    const Type type = storage.values == Type::none ? Type::float32 : storage.values;
    expect_local_products(distributed, a, type);
    expect_local_products(adjoint(distributed), a.transposed(true), type);
    expect_local_products(transposed(adjoint(distributed)), a.transposed(true).transposed(), type);
  }
}

TEST_P(Distributed, UpdateValuesUsesInputOrder) {
  Triplets a = generate_banded({500, 500}, 6, 60, random);
  std::ranges::shuffle(a.entries, random);
  randomize_values(a, Type::float64, random);
  DistributedMatrix distributed = distribute(a, {Type::float64, Format::coo});
  const DistributedMatrix transpose = transposed(distributed);
  expect_local_products(transpose, a.transposed(), Type::float64);
  randomize_values(a, Type::float64, random);
  distributed.update_values(to_array(extract_rows(a, distributed.own_rows()).values(), Type::float64, {}));
  expect_local_products(distributed, a, Type::float64);
  expect_local_products(transpose, a.transposed(), Type::float64);
}

TEST_P(Distributed, SupportsColumnIndicesBeyond32Bits) {
  if (comm.size() < 3) GTEST_SKIP() << "requires 3 ranks, because of the limit on local columns";
  constexpr int64_t columns_per_rank = 1'400'000'000;
  constexpr int64_t last = 3 * columns_per_rank - 1;
  const std::vector<int64_t> columns{last, 0, last - columns_per_rank};
  const Matrix local = Matrix::csr({1, last + 1}, Array::copy_of<int64_t>({0, 3}), columns).to(device);
  const DistributedMatrix a(comm, local, comm.rank() < 3 ? columns_per_rank : 0);
  EXPECT_EQ(a.halo().received, comm.rank() < 3 ? 2 : 3);
  if (device.backend() == Backend::cpu) return;  // A CPU plan would copy the zero-stride x to a contiguous array.
  const Array y = Array::uninitialized(Type::float64, 1, device);
  multiply(a, Array::copy_of({std::pow(10.0, comm.rank())}, device).slice(0, a.own_columns().size, 0), y);
  EXPECT_THAT(y.to_vector<double>(), ElementsAre(111));
}

TEST_P(Distributed, MultipliesAndSolvesBlockMatrices) {
  BlockList list = BlockList::generate_mixed({40, 50}, {1, 2, 5}, {1, 3, 4}, 3, Type::float64, random);
  DistributedMatrix a = distribute_blocks(list);
  for (int round = 0; round < 2; ++round) {
    expect_local_products(a, list.to_triplets(), Type::float64);
    expect_local_products(transposed(a), list.to_triplets().transposed(), Type::float64);
    list.values = generate_numbers(std::ssize(list.values), list.type, random);
    a.update_values(to_array(list.values, list.type, {}));
  }
  const Array damping = to_array(Numbers(a.shape().columns, 0.5), list.type, {});
  expect_same_iterations(solve::cgnr, a, list.to_block_matrix({}), {.damping = damping});
  expect_same_iterations(solve::cgnr, a, list.to_block_matrix({}),
                         {.preconditioner = solve::Preconditioner::jacobi, .damping = damping});
}

TEST_P(Distributed, MultipliesOperatorMatrices) {
  Triplets graph = generate_banded({60, 70}, 4, 6, random);
  const Matrix pattern = to_matrix(graph, {Type::none}, {});
  const blocks::Specification block = blocks::dense({2, 3});
  Numbers values = generate_numbers(pattern.nnz() * 6, Type::float64, random);
  DistributedMatrix a = distribute_operator_matrix(graph, block, values);
  for (int round = 0; round < 2; ++round) {
    const Triplets global = to_triplets(to_csr(OperatorMatrix(pattern, block, to_array(values, Type::float64, {}))));
    expect_local_products(a, global, Type::float64);
    expect_local_products(transposed(a), global.transposed(), Type::float64);
    values = generate_numbers(std::ssize(values), Type::float64, random);
    a.update_values(extract_local_values(graph, values));
  }
}

TEST_P(Distributed, SolvesGalerkinSystemWithEachPreconditioner) {
  Triplets graph = make_diagonally_dominant(50);
  const Matrix pattern = to_matrix(graph, {Type::none}, {});
  const blocks::Galerkin block(2, 1);
  Numbers values;
  for (const Entry& entry : graph.entries)
    values.insert(values.end(), {entry.value, 0.2L * entry.value, 0.1L * entry.value});
  const OperatorMatrix global(pattern, block, to_array(values, Type::float64, {}));
  const DistributedMatrix a = distribute_operator_matrix(graph, block, values);
  expect_same_iterations(solve::cg, a, global);
  expect_same_iterations(solve::cg, a, global, {.preconditioner = solve::Preconditioner::block_jacobi});
  expect_same_solution(solve::cg, a, global, {.preconditioner = solve::Preconditioner::mean});
}

TEST_P(Distributed, GmresAndMinresMatchSingleProcess) {
  Triplets entries = make_diagonally_dominant(100);
  const Matrix global = to_matrix(entries, {}, {});
  const DistributedMatrix a = distribute(entries);
  expect_same_iterations(solve::minres, a, global);
  expect_same_iterations(solve::gmres, a, global, {.restart = 9});

  const Shape shape{a.own_rows().size, 2};
  const DenseMatrix b = DenseMatrix::row_major(to_array(Numbers(2 * shape.rows, 1), a.type(), device), shape);
  const auto results = solve::Solver(a).solve(b, DenseMatrix::uninitialized(a.type(), shape, device));
  EXPECT_TRUE(results.at(0).converged() && results.at(0).method == "cg");
  EXPECT_EQ(results.at(1).history, results.at(0).history);
}

TEST_P(Distributed, SolversMatchSingleProcess) {
  Triplets symmetric = make_diagonally_dominant(400);
  const DistributedMatrix a = distribute(symmetric);
  expect_same_iterations(solve::cg, a, to_matrix(symmetric, {}, {}));
  expect_same_solution(solve::cg, a, to_matrix(symmetric, {}, {}), {.block_size = 4});

  const Array b = copy_slice(generate_numbers(400, Type::float64, random), a.own_rows(), Type::float64);
  const solve::Functions wrapped{a.own_shape(), [&](const Array& x, const Array& y) { multiply(a, x, y); }, {}, comm};
  EXPECT_EQ(solve::cg(wrapped, b, b.copy(device)).history,
            solve::cg(a, b, b.copy(device), {.preconditioner = solve::Preconditioner::none}).history);

  Triplets nonsymmetric = make_diagonally_dominant(400, 0.25);
  expect_same_iterations(solve::bicgstab, transposed(distribute(nonsymmetric)),
                         transposed(to_matrix(nonsymmetric, {}, {})));
  nonsymmetric.shape.rows += 100;
  for (int64_t i = 0; i < 100; ++i) nonsymmetric.entries.push_back({400 + i, 4 * i, 9});
  expect_same_iterations(solve::cgnr, distribute(nonsymmetric), to_matrix(nonsymmetric, {}, {}));
  Triplets wide = nonsymmetric.transposed();
  expect_same_iterations(solve::cgnr, transposed(distribute(wide)), to_matrix(nonsymmetric, {}, {}));
}

TEST_P(Distributed, SolvesComplexSystems) {
  Triplets hermitian = make_diagonally_dominant(200);
  for (auto& [row, column, value] : hermitian.entries)
    value += Number(0, row < column ? 0.25 : row > column ? -0.25 : 0);
  const Matrix global = to_matrix(hermitian, {Type::complex128}, {});
  for (const auto method : {solve::cg, solve::bicgstab})
    expect_same_iterations(method, distribute(hermitian, {Type::complex128}), global);
}

TEST_P(Distributed, CgIterationExchangesOnlyHaloAndAllReducesTwice) {
  auto transport = std::make_unique<CountingTransport>();
  const CountingTransport& counters = *transport;
  comm = Communicator(std::move(transport));
  Triplets chain{{600, 600}};
  Triplets identity = chain;
  for (int64_t i = 0; i < 600; ++i) {
    identity.entries.push_back({i, i, 0.5});
    for (int64_t j = std::max<int64_t>(i - 1, 0); j < std::min<int64_t>(i + 2, 600); ++j)
      chain.entries.push_back({i, j, i == j ? 2 : -1});
  }
  const DistributedMatrix a = distribute(chain);
  const auto [first, size] = a.own_rows();
  const int64_t neighbor_count = size == 0 ? 0 : (first > 0 ? 1 : 0) + (first + size < 600 ? 1 : 0);
  EXPECT_EQ(a.halo().peers, neighbor_count);
  const Array b = copy_slice(generate_numbers(600, Type::float64, random), a.own_rows(), Type::float64);
  const Array x = Array::uninitialized(Type::float64, size, device);
  for (const solve::Options& base_options : {solve::Options(), {.preconditioner = distribute(identity)}}) {
    const auto measure_traffic = [&](int64_t iterations) {
      solve::Options options = base_options;
      options.max_iterations = iterations;
      const std::pair before(counters.sums, counters.bytes_received);
      EXPECT_EQ(solve::cg(a, b, x, options).iterations, iterations);
      return std::pair(counters.sums - before.first, counters.bytes_received - before.second);
    };
    const auto [base_sums, base_bytes] = measure_traffic(5);
    const auto [sums, bytes] = measure_traffic(15);
    EXPECT_EQ(sums - base_sums, comm.size() == 1 ? 0 : 2 * 10);
    EXPECT_EQ(bytes - base_bytes, neighbor_count * 8 * 10);
  }
}

TEST_P(Distributed, PageRankMatchesSingleProcess) {
  Triplets links = generate_power_law({500, 500}, 3000, random);
  const DistributedMatrix a = distribute(links, {Type::none});
  const Matrix global = to_matrix(links, {Type::none}, {});
  expect_slice_near(graph::pagerank(a), a.own_rows(), graph::pagerank(global), 1e-9);
  expect_slice_near(graph::pagerank(transposed(a)), a.own_rows(), graph::pagerank(transposed(global)), 1e-9);
}

TEST_P(Distributed, WorksOnSplitCommunicator) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, comm.rank() % 2, -comm.rank(), &half);
  comm = communicator(half);
  EXPECT_EQ(comm, communicator(half));
  MPI_Comm_free(&half);
  Triplets a = make_diagonally_dominant(100);
  expect_local_products(distribute(a), a, Type::float64);
  std::vector<int32_t> numbers(50);
  std::ranges::iota(numbers, 0);
  const Array local = comm.scattered(comm.rank() == 0 ? Array(numbers) : Array(), get_local_range(50).size);
  expect_slice_near(local, get_local_range(50), numbers, 0);
  EXPECT_EQ(comm.gathered(local.to(device)).to_vector<int32_t>(), comm.rank() == 0 ? numbers : std::vector<int32_t>());
}

TEST_ON_EACH_DEVICE(Distributed);

}  // namespace
}  // namespace sparsa::test
