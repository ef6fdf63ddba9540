#include "support/structures.hpp"
#include "support/temporary_directory.hpp"

namespace sparsa::test {
namespace {

using Entries = std::vector<Entry>;

class GraphFiles : public testing::Test {
 protected:
  Entries read_entries(const char* name, const std::string& text, const ReadOptions& options = {}) {
    return to_triplets(sorted(read(directory.write_file(name, text), {}, options))).entries;
  }

  void expect_rejected(const char* name, const std::string& text, const std::string& message,
                       const ReadOptions& options = {}) {
    EXPECT_THROWS_WITH(FileError, read_entries(name, text, options), name + (": " + message));
  }

  TemporaryDirectory directory;
};

TEST_F(GraphFiles, ReadsEdgeListDialects) {
  for (const char* text : {
           "0 1 0\n1 20 5.5\n",
           "# a comment\n% another\n// a third\n\n  0\t1\t0\r\n1   20 5.5 # why",
           "source,target,weight\n0,1,0\n1, 20, 5.5\n",
           "\xef\xbb\xbf\"from\";\"to\";\"cost\"\r\n\"0\";\"1\";\"0\"\r\n;;\r\n1;20;5,5;\r\n",
           "My graph of 2020\n\nsrc dst w\n0 1 0\n1.0 2e1 +5.5\n",
           ",Source,Target,Weight\n0,0,1,0.0\n1,1,20,5.5\n",
           "weight\tto node id\tfrom_node_id\tlabel\n0\t1\t0\tx\n5.5\t20\t1\ty\n",
           "sep=;\nV1;V2;V3\n0;1;0\n1;20;5.5\n",
       }) {
    EXPECT_EQ(read_entries("e.csv", text), (Entries{{0, 1, 0}, {1, 20, 5.5}})) << text;
  }
}

TEST_F(GraphFiles, PreservesVertexIds) {
  const Matrix a = read(directory.write_file("e.txt", "7 3\n"));
  EXPECT_EQ(a.shape(), (Shape{8, 8}));
  EXPECT_EQ(a.type(), Type::none);
  EXPECT_EQ(read_entries("e.txt", "1 2\n900000000000000001 1\n"), (Entries{{1, 2}, {900000000000000001, 1}}));
  EXPECT_EQ(read_entries("e.csv", "u,v,timestamp\n1,2,1700000000\n"), (Entries{{1, 2}}));
  EXPECT_EQ(read_entries("e.txt", "1 2 0.5 1700000000\n", {.type = Type::none}), (Entries{{1, 2}}));
}

TEST_F(GraphFiles, UndirectedAddsOnlyMissingReverseEdges) {
  EXPECT_EQ(read_entries("e.txt", "0 1 4\n1 0 4\n2 1 5\n2 2 6\n", {.undirected = true}),
            (Entries{{0, 1, 4}, {1, 0, 4}, {1, 2, 5}, {2, 1, 5}, {2, 2, 6}}));
  expect_rejected("e.txt", "0 1 4\n1 0 5\n", "the edges 0 to 1 and 1 to 0 have different weights",
                  {.undirected = true});
  expect_rejected("e.graph", "0 0\n", "only an edge list", {.undirected = true});
}

TEST_F(GraphFiles, RejectsMalformedEdgeLists) {
  expect_rejected("e.txt", "# c\n0 1\n2\n", "line 3: the target is missing");
  expect_rejected("e.txt", "0 1 2\n1 2\n", "line 2: the weight is missing");
  expect_rejected("e.txt", "0 1\n1 2 3\n", "line 2: the row has 3 fields, but the table has 2 columns");
  expect_rejected("e.txt", "0 1\n#N/A 2\n", "line 2: the source \"#N/A\" is not a number");
  expect_rejected("e.csv", "0,1\n#REF!,2\n", "line 2: the source");
  expect_rejected("e.txt", "0 -1\n", "line 1: the target -1 is outside");
  expect_rejected("e.txt", "0 1.5\n", "line 1: the target \"1.5\" is not an integer");
  expect_rejected("e.txt", "1x 2\n0 1\n", "line 1: the source \"1x\" is not a number");
  expect_rejected("e.txt", "0 1 0,5\n", "line 1: the weight \"0,5\" is not a number");
  expect_rejected("e.csv", "0;1.000\n", "line 1: the target \"1.000\" is ambiguous");
  expect_rejected("e.txt", "0 1 2 3\n", "line 1: there are 4 fields");
  expect_rejected("e.txt", "ann bob\nbob cat\n", "line 1: \"ann bob\" is not an edge");
  expect_rejected("e.txt", "ann bob 1\n0 1 1\n", "line 1: the source \"ann\" is not a number");
  expect_rejected("e.txt", "", "line 1: the file has no edges");
}

TEST_F(GraphFiles, HeaderOverridesFileExtension) {
  EXPECT_EQ(read_entries("a.txt", "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 3\n"),
            (Entries{{0, 1, 3}}));
}

TEST_F(GraphFiles, ReadsAndValidatesMetis) {
  const Entries path{{0, 2}, {2, 0}};
  EXPECT_EQ(read_entries("g.graph", "% c\n4 1\n3\n\n% c\n1\n\n\n"), path);
  EXPECT_EQ(read_entries("g.graph", "4 1\r\n 3 \r\n\r\n1"), path);
  EXPECT_EQ(read_entries("g.graph", "2 1 111 2\n9 8 7 2 5\n9 8 7 1 5\n"), (Entries{{0, 1, 5}, {1, 0, 5}}));
  expect_rejected("g.graph", "2 1\n2\n3\n", "line 3: the neighbor 3 is outside 1 to 2");
  expect_rejected("g.graph", "2 2\n2\n1\n", "line 3: 2 vertices list 2 neighbors, but the header (line 1) declares");
  expect_rejected("g.graph", "2 1\n\n2\n1\n", "line 4: there are more vertices than the 2");
  expect_rejected("g.graph", "3 1\n3\n1\n", "vertex 2 lists 1, but 1 does not list 2");
  expect_rejected("g.graph", "2 1 1\n2\n1 5\n", "line 2: the edge's weight is missing");
}

TEST_F(GraphFiles, RoundTripIsExact) {
  Random random(1);
  for (const char* name : {"a.txt", "a.csv.gz", "a.tsv.zst", "a.npz", "a.npz.xz"}) {
    for (const Type type : {Type::none, Type::int64, Type::float32, Type::float64}) {
      for (Triplets triplets :
           {generate_banded({900, 200}, 8, 100, random), Triplets{{2, 2}, {{1, 0}}}, Triplets{{3, 4}}}) {
        randomize_values(triplets, type, random);
        write(directory.path / name, to_matrix(triplets, {type}, {}));
        const Matrix read_back = read(directory.path / name);
        EXPECT_EQ(read_back.shape(), triplets.shape);
        EXPECT_EQ(std::pair(is_integer(read_back.type()), read_back.type() == Type::none),
                  std::pair(is_integer(type), type == Type::none));
        EXPECT_TRUE(to_triplets(read_back).entries == triplets.entries) << name;
      }
    }
  }
}

TEST_F(GraphFiles, MetisWriterRejectsUnrepresentableMatrices) {
  const std::filesystem::path path = directory.path / "g.graph.gz";
  const auto write_graph = [&](Triplets triplets) { write(path, to_matrix(triplets, {}, {})); };
  const Entries valid{{0, 2, 7}, {2, 0, 7}};
  write_graph({{4, 4}, valid});
  EXPECT_THROWS_WITH(InvalidArgument, write_graph({{2, 2}, {{0, 1, 7}}}), "entry (0, 1) has no equal transposed entry");
  EXPECT_THROWS_WITH(InvalidArgument, write_graph({{2, 2}, {{1, 1, 7}}}), "diagonal");
  EXPECT_THROWS_WITH(InvalidArgument, write_graph({{2, 2}, {{0, 1, 0.5}, {1, 0, 0.5}}}), "int64 cannot hold");
  EXPECT_EQ(to_triplets(read(path)).entries, valid);
}

TEST_F(GraphFiles, ProgressIncreasesToOne) {
  std::string text;
  for (int i = 0; i < 200'000; ++i) text += "10 20\n";
  std::vector<double> fractions;
  EXPECT_EQ(read(directory.write_file("e.txt", text), {},
                 {.progress = [&](double fraction) { fractions.push_back(fraction); }})
                .nnz(),
            200'000);
  ASSERT_GT(fractions.size(), 2);
  EXPECT_TRUE(std::ranges::is_sorted(fractions));
  EXPECT_EQ(fractions.back(), 1);
}

class Pictures : public OnEachDevice {};
TEST_ON_EACH_DEVICE(Pictures);

TEST_P(Pictures, SpyShowsEachEntryAtAnySize) {
  constexpr int64_t last = INT64_MAX - 1;
  const Matrix small = Matrix::coo({4, 4}, array({0, 1, 2, 3, 3}), array({0, 1, 2, 3, 0}));
  EXPECT_EQ(spy_text(small), "┌──┐\n│⡑⢄│\n└──┘\n");
  const Matrix large = Matrix::coo({last + 1, last + 1}, array<int64_t>({0, last}), array<int64_t>({last, 0}));
  EXPECT_EQ(spy_text(large, 4), "┌──┐\n│⡀⠈│\n└──┘\n");
  EXPECT_THAT(spy_png(large), testing::StartsWith("\x89PNG"));
  EXPECT_THAT(spy_png(Matrix::coo({0, 0}, array<int>({}), array<int>({}))), testing::StartsWith("\x89PNG"));
}

}  // namespace
}  // namespace sparsa::test
