#include <map>

#include "distributed/distributed_fixture.hpp"
#include "support/structures.hpp"
#include "support/temporary_directory.hpp"

namespace sparsa::test {
namespace {

/// Every rank writes the files, but a collective read uses only the path of rank 0.
class DistributedFiles : public DistributedFixture {
 protected:
  /// Expects the local rows to match a single-process read, and the entry counts to be balanced to within one row.
  void expect_same_rows(const std::filesystem::path& path, const ReadOptions& options = {}, int64_t multiple = 1) {
    SCOPED_TRACE(path);
    const Matrix global = sorted(read(path, {}, options), Ids::drop);
    const Matrix local = read_own_rows(comm, path, device, options, multiple);
    Range range{0, local.shape().rows};
    const std::vector<int64_t> sizes = comm.all(range.size);
    for (int rank = 0; rank < comm.rank(); ++rank) range.first += sizes[rank];
    EXPECT_EQ(comm.sum(static_cast<double>(range.size)), global.shape().rows);
    EXPECT_TRUE(range.first % multiple == 0 || range.size == 0);
    EXPECT_EQ(local.type(), global.type());
    const Triplets all = to_triplets(global);
    EXPECT_TRUE(to_triplets(local).entries == extract_rows(all, range).entries);
    std::map<int64_t, int64_t> lengths;
    int64_t max_row_length = 0;
    for (const Entry& entry : all.entries) max_row_length = std::max(max_row_length, ++lengths[entry.row / multiple]);
    EXPECT_LE(local.nnz(), global.nnz() / comm.size() + max_row_length + 1);
  }

  std::filesystem::path write_matrix(const std::string& name, const Matrix& a) const {
    write(directory.path / name, a);
    return directory.path / name;
  }

  TemporaryDirectory directory;
};

TEST_P(DistributedFiles, ReadsEachFormatInBatches) {
  if (device.backend() != Backend::cpu) GTEST_SKIP() << "files are read on the host";
  Triplets entries = generate_banded({90'000, 50'000}, 6, 5000, random);
  randomize_values(entries, Type::int32, random);
  const Matrix a = to_matrix(entries, {Type::int32}, {});
  expect_same_rows(write_matrix("a.mtx", a), {}, 7);
  expect_same_rows(write_matrix("csc.npz", to_csc(a)), {.type = Type::float64});

  const Matrix small = take_rows(a, Array::copy_of({3, 2, 1, 0}));
  expect_same_rows(write_matrix("coo.npz", to_coo(small)));
  expect_same_rows(write_matrix("pattern.npz", with_value_type(small, Type::none)));
  expect_same_rows(write_matrix("dense.npy", small));
  expect_same_rows(write_matrix("edges.csv.gz", small));
  expect_same_rows(directory.write_file("both_ways.txt", "0 1\n1 0\n2 1\n5 5\n"), {.undirected = true});
  expect_same_rows(directory.write_file("skew.mtx", "%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n2\n3\n"));
  expect_same_rows(directory.write_file("empty.mtx", "%%MatrixMarket matrix coordinate real general\n4 3 0\n"));
  expect_same_rows(directory.write_file("large.mtx",
                                        "%%MatrixMarket matrix coordinate complex hermitian\n"
                                        "9000000000000 9000000000000 2\n9000000000000 1 2 3\n7 7 1 0\n"));
}

TEST_P(DistributedFiles, InvalidFileFailsOnAllRanks) {
  const auto read_text = [&](const std::string& name, const std::string& text) {
    read_own_rows(comm, directory.write_file(name, text), device);
  };
  EXPECT_THROWS_WITH(FileError, read_own_rows(comm, directory.path / "missing.mtx"), "missing.mtx: cannot open");
  EXPECT_THROWS_WITH(
      FileError, read_text("a.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1\n3 1 1\n"), "line 4");
  EXPECT_THROWS_WITH(FileError,
                     read_text("a.mtx", "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n1 3 1\n3 1 1\n"),
                     "both (1, 3) and (3, 1) are listed");
  EXPECT_THROWS_WITH(FileError, read_text("a.graph", "3 1\n2\n3\n\n"), "does not list");
  const Matrix decreasing_offsets =
      Matrix::csr({3, 3}, Array::copy_of({0, 2, 1, 2}), Array::copy_of({0, 1}), {}, Validation::skip);
  EXPECT_THROWS_WITH(FileError, read_own_rows(comm, write_matrix("a.npz", decreasing_offsets)), "a.npz");
}

TEST_P(DistributedFiles, PublicMatricesMatchSingleProcess) {
  const char* variable = std::getenv("SPARSA_TEST_DATA");
  if (variable == nullptr) GTEST_SKIP() << "SPARSA_TEST_DATA is not set";
  const std::filesystem::path matrix_directory = std::filesystem::path(variable) / "real";
  const auto read_distributed = [&](const char* name) {
    return DistributedMatrix(comm, read_own_rows(comm, matrix_directory / name, device));
  };
  for (const char* name : {"bcsstk13.mtx.gz", "lp_e226.mtx.gz", "young1c.mtx.gz", "4elt.graph.gz"}) {
    expect_same_rows(matrix_directory / name);
    const Triplets global = to_triplets(read(matrix_directory / name));
    const DistributedMatrix a = read_distributed(name);
    expect_local_products(a, global, promote(a.type(), Type::float64));
    expect_local_products(adjoint(a), global.transposed(true), promote(a.type(), Type::float64));
  }
  const DistributedMatrix links = read_distributed("astro-ph.graph.gz");
  const graph::PageRankOptions low_damping{.damping = 0.5};
  expect_slice_near(graph::pagerank(links, low_damping), links.own_rows(),
                    graph::pagerank(read(matrix_directory / "astro-ph.graph.gz"), low_damping), 1e-9);

  const DistributedMatrix stiffness = read_distributed("bcsstk13.mtx.gz");
  const Numbers b = generate_numbers(stiffness.shape().rows, Type::float64, random);
  const Array expected = to_array(b, Type::float64, {});
  const Array x = copy_slice(b, stiffness.own_rows(), Type::float64);
  std::ignore =
      solve::cg(read(matrix_directory / "bcsstk13.mtx.gz"), expected.copy({}), expected, {.max_iterations = 20});
  std::ignore = solve::cg(stiffness, x.copy(device), x, {.max_iterations = 20});
  expect_slice_near(x, stiffness.own_rows(), expected, 1e-9);
}

TEST_ON_EACH_DEVICE(DistributedFiles);

}  // namespace
}  // namespace sparsa::test
