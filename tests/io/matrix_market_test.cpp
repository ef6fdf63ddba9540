#include <fmt/format.h>

#include "support/structures.hpp"
#include "support/temporary_directory.hpp"

namespace sparsa::test {
namespace {

namespace fs = std::filesystem;
using Entries = std::vector<Entry>;

class MatrixMarket : public testing::Test {
 protected:
  fs::path write_file(const std::string& banner, const std::string& body) {
    return directory.write_file("a.mtx", "%%MatrixMarket " + banner + "\n" + body);
  }

  static Entries read_entries(const fs::path& path, std::optional<Type> type = {}) {
    return to_triplets(read(path, {}, {.type = type})).entries;
  }

  const std::string general = "matrix coordinate real general";
  TemporaryDirectory directory;
};

TEST_F(MatrixMarket, ToleratesFormattingVariations) {
  const Entries clean{{0, 0, 12}, {1, 0, -280}};
  for (const char* text : {
           "%MatrixMarket MATRIX Coordinate REAL General\r\n\r\n % note\r\n  2 2 2\r\n\t1 1 12.\r\n\r\n 2\t1  -2.8E2",
           "\xef\xbb\xbf\n%%MatrixMarket matrix coordinate double general\n2 2 2\n% note\n1 1 +12 % why\n2 1 "
           "-2.8D+02\n\n",
           "%%MatrixMarket matrix coordinate integer general\r2 2 2\r1.0 1e0 12.0\r2 1 -280\r",
       }) {
    EXPECT_EQ(read_entries(directory.write_file("a.mtx", text)), clean) << text;
  }
}

TEST_F(MatrixMarket, ExpandsEachSymmetry) {
  const Entries symmetric{{0, 0, 4}, {0, 1, 1}, {1, 0, 1}};
  EXPECT_EQ(read_entries(write_file("matrix coordinate real symmetric", "2 2 2\n1 1 4\n2 1 1\n")), symmetric);
  EXPECT_EQ(read_entries(write_file("matrix coordinate real symmetric", "2 2 2\n1 1 4\n1 2 1\n")), symmetric);
  EXPECT_EQ(read_entries(write_file("matrix coordinate complex hermitian", "2 2 1\n2 1 1 2\n")),
            (Entries{{0, 1, {1, -2}}, {1, 0, {1, 2}}}));
  EXPECT_THAT(
      read_entries(write_file("matrix array real skew-symmetric", "3 3\n1\n2\n3\n")),
      testing::UnorderedElementsAreArray(Entries{
          {0, 0, 0}, {0, 1, -1}, {0, 2, -2}, {1, 0, 1}, {1, 1, 0}, {1, 2, -3}, {2, 0, 2}, {2, 1, 3}, {2, 2, 0}}));
}

TEST_F(MatrixMarket, ReadsNumbersExactly) {
  const auto read_value = [&](const char* field, const std::string& text, std::optional<Type> type = {}) {
    return read_entries(write_file(fmt::format("matrix array {} general", field), "1 1\n" + text), type)[0]
        .value.real();
  };
  EXPECT_EQ(read_value("real", "0.1000000000000000055511151231257827021182"), 0.1);
  EXPECT_EQ(read_value("integer", "9007199254740993"), 9007199254740993);
  EXPECT_EQ(read_value("real", "1e-320"), 1e-320);
  EXPECT_EQ(read_value("real", "1e-999"), 0);
  EXPECT_EQ(read_value("real", "-1e999"), -INFINITY);
  EXPECT_EQ(read_value("real", "1.00000005960464477539063", Type::float32), 1 + 0x1p-23);
  EXPECT_THROWS_WITH(FileError, read_value("real", "1e300", Type::float32), "out of range for float32");
  EXPECT_THROWS_WITH(FileError, read_value("integer", "2147483648", Type::int32), "out of range for int32");
  EXPECT_THROWS_WITH(FileError, read_value("real", "2.5", Type::int64), "not an integer");
  EXPECT_THROWS_WITH(FileError, read_value("complex", "1 2", Type::float64),
                     "a.mtx: with_value_type: value 0 is 1+2i, which float64 cannot hold");
}

TEST_F(MatrixMarket, ReadsIndicesOfEveryLength) {
  Entries expected;
  std::string lines;
  for (int64_t index = 9; index < 1'000'000'000'000; index = 10 * index + index % 7) {
    expected.push_back({index - 1, index, 5});
    lines += fmt::format("{}\t{} 5\n", index, index + 1);
  }
  EXPECT_EQ(
      read_entries(write_file(general, fmt::format("1000000000000 1000000000000 {}\n{}", expected.size(), lines))),
      expected);
}

TEST_F(MatrixMarket, ErrorsReportFileLineAndCause) {
  const auto expect_rejected = [&](const std::string& banner, const std::string& body, const std::string& message) {
    EXPECT_THROWS_WITH(FileError, read(write_file(banner, body)), "a.mtx: " + message);
  };
  expect_rejected(general, "2 2 3\n1 1 1\n2 2 1\n", "line 4: the file ends after 2 entries");
  expect_rejected(general, "2 2 1\n1 1 1\n\n2 2 1\n", "line 5: there are more entries than the 1");
  expect_rejected(general, "2 2 1\n0 1 1\n", "line 3: the row index 0 is outside 1 to 2");
  expect_rejected(general, "2 2 1\n1 3 1\n", "line 3: the column index 3 is outside 1 to 2");
  expect_rejected(general, "2 2 1\n1 1\n", "line 3: the value is missing");
  expect_rejected(general, "2 2 1\n1 1 1,5\n", "line 3: the value \"1,5\" is not a number");
  expect_rejected(general, "2 2 1\n1 1 1 2\n", "line 3: \"2\" follows a complete entry");
  expect_rejected(general, "2 2 1\n1 1 \x1b[2J\n", "line 3: the value \"\\x1b[2J\" is not");
  expect_rejected(general, "% only a comment\n", "line 3: the size line is missing");
  expect_rejected(general, "9 9 1000000000000000\n1 1 1\n", "line 3: the file ends after 1 entries");
  expect_rejected("matrix coordinate real symmetric", "2 3 0\n",
                  "line 2: a matrix with a symmetry must be square, not 2 x 3");
  expect_rejected("matrix coordinate real symmetric", "2 2 2\n2 1 1\n1 2 1\n", "both (1, 2) and (2, 1) are listed");
  expect_rejected("matrix array integer skew-symmetric", "2 2\n-9223372036854775808\n",
                  "line 3: the value -9223372036854775808 cannot be negated");
  expect_rejected("matrix array real general", "4000000000 4000000000\n", "line 2: an array of");
  expect_rejected("matrix coordinate quaternion general", "", "line 1: the banner's field is \"quaternion\"");
  EXPECT_THROWS_WITH(FileError, read(directory.write_file("a.mtx", "")), "the file is empty");
  EXPECT_THROWS_WITH(FileError, read(directory.path / "absent.mtx"), "absent.mtx: cannot open: No such file");
  EXPECT_THROWS_WITH(FileError, read(directory.path), "Is a directory");
}

TEST_F(MatrixMarket, MemoryIsIndependentOfShape) {
  const fs::path path = write_file(general, "1000000000000000 1 1\n999999999999999 1 5\n");
  EXPECT_EQ(read_entries(path), (Entries{{999999999999998, 0, 5}}));
  EXPECT_THROWS_WITH(FileError, read_vector(path), "read it as a matrix");
}

TEST_F(MatrixMarket, CountsLinesAcrossParallelChunks) {
  constexpr int lines = 400'000;
  std::string body;
  for (int i = 0; i < lines; ++i) body += fmt::format("{} 1 0.5\r\n", 1 + i % 9);
  const auto write_with_count = [&](int count, const char* end) {
    return write_file(general, fmt::format("9 9 {}\n{}{}", count, body, end));
  };
  EXPECT_EQ(read(write_with_count(lines, "")).nnz(), lines);
  EXPECT_THROWS_WITH(FileError, read(write_with_count(lines + 1, "1 1 x")), "line 400003: the value");
  EXPECT_THROWS_WITH(FileError, read(write_with_count(300'000, "")), "line 300003: there are more entries");
}

TEST_F(MatrixMarket, RoundTripIsExact) {
  Random random(1);
  const char* names[] = {"b.mtx", "b.mtx.gz", "b.mtx.bz2", "b.mtx.xz", "b.mtx.zst"};
  int round = 0;
  for (const Type type : {Type::none, Type::int32, Type::int64, Type::float32, Type::float64, Type::complex128}) {
    Triplets triplets = generate_banded({3000, 200}, 8, 100, random);
    randomize_values(triplets, type, random);
    const Matrix a = to_matrix(triplets, {type}, {});
    const fs::path path = directory.path / names[round++ % 5];
    write(path, a);
    EXPECT_EQ(read_file_content(path).starts_with("%%MatrixMarket"), path.extension() == ".mtx");
    EXPECT_TRUE(read_entries(path) == triplets.entries) << name_of(type);
    write(path, adjoint(a));
    EXPECT_TRUE(read_entries(path) == to_triplets(to_csr(adjoint(a))).entries);
  }
}

TEST_F(MatrixMarket, ReadsAndWritesVectors) {
  write(directory.path / "x.mtx", Array::copy_of({0.1, 9.0, -0.0, 9.0, HUGE_VAL}).slice(0, 3, 2));
  const auto x = read_vector(directory.path / "x.mtx").to_vector<double>();
  EXPECT_THAT(x, ElementsAre(0.1, 0, HUGE_VAL));
  EXPECT_TRUE(std::signbit(x[1]));
  EXPECT_THAT(read_vector(write_file(general, "1 3 2\n1 3 5\n1 3 1\n")).to_vector<double>(), ElementsAre(0, 0, 6));
  EXPECT_THROWS_WITH(FileError, read_vector(write_file(general, "2 3 0\n")),
                     "one row or one column, but this is 2 x 3");
}

TEST_F(MatrixMarket, RejectsCorruptGzip) {
  write(directory.path / "a.mtx.gz", read(write_file(general, "1 1 1\n1 1 5\n")));
  std::string bytes = read_file_content(directory.path / "a.mtx.gz");
  EXPECT_THROWS_WITH(FileError, read(directory.write_file("truncated.gz", bytes.substr(0, bytes.size() - 4))),
                     "truncated");
  bytes[bytes.size() - 6] ^= 1;
  EXPECT_THROWS_WITH(FileError, read(directory.write_file("flipped.gz", bytes)), "corrupt");
}

TEST_F(MatrixMarket, FailedWritePreservesExistingFile) {
  const fs::path path = directory.write_file("kept.mtx", "old");
  EXPECT_THROW(write(path, Array::copy_of<std::int8_t>({1})), InvalidArgument);
  EXPECT_EQ(read_file_content(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(directory.path), {}), 1);
  EXPECT_THROWS_WITH(FileError, write(directory.path / "absent/y.mtx", Array::copy_of({1})),
                     "y.mtx: cannot write: No such");
  EXPECT_THROWS_WITH(FileError, write("/dev/full", Array::copy_of({1})), "No space left");
}

TEST_F(MatrixMarket, OverwritePreservesSymlinksAndPermissions) {
  const fs::path target = directory.write_file("target.mtx", "old");
  fs::permissions(target, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(target, directory.path / "link.mtx");
  write(directory.path / "link.mtx", Array::copy_of({5}));
  EXPECT_TRUE(fs::is_symlink(directory.path / "link.mtx"));
  EXPECT_THAT(read_vector(target).to_vector<int64_t>(), ElementsAre(5));
  EXPECT_EQ(fs::status(target).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

}  // namespace
}  // namespace sparsa::test
