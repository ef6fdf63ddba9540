// Reads the third-party files in the directory SPARSA_TEST_DATA, and compares them with the statistics in its manifest.
#include "support/reference.hpp"
#include "support/temporary_directory.hpp"

namespace sparsa::test {
namespace {

struct ManifestRow {
  explicit ManifestRow(const std::string& line) {
    std::istringstream stream(line);
    for (std::string field; std::getline(stream, field, '\t');) fields.push_back(field);
  }

  [[nodiscard]] const std::string& path() const { return fields[0]; }
  [[nodiscard]] bool has_field(std::size_t column) const { return !fields[column].empty(); }
  [[nodiscard]] double get_number(std::size_t column) const {
    return has_field(column) ? std::stod(fields[column]) : 0;
  }

  static constexpr std::size_t rows = 2, columns = 3, entries = 4, symmetry = 5, sum_re = 6, sum_im = 7, norm2 = 8,
                               abs_sum = 9;
  std::vector<std::string> fields;
};

class PublicData : public OnEachDevice {
 protected:
  void SetUp() override {
    const char* variable = std::getenv("SPARSA_TEST_DATA");
    if (variable == nullptr) GTEST_SKIP() << "SPARSA_TEST_DATA is not set";
    directory = variable;
    std::istringstream lines(read_file_content(directory / "MANIFEST.tsv"));
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("real/") || line.starts_with("format/")) manifest.emplace_back(line);
    }
    ASSERT_FALSE(manifest.empty());
  }

  template <class Operator>
  void expect_manifest_product(const Operator& a, const ManifestRow& row) {
    const Type type = promote(a.type(), Type::float64);
    Numbers x;
    for (int64_t j = 0; j < a.shape().columns; ++j) x.emplace_back(1 + static_cast<double>(j % 7) / 8);
    const Array y = Array::uninitialized(type, a.shape().rows, device);
    multiply(a, to_array(x, type, device), y);
    Number sum = 0;
    long double squares = 0;
    for (const Number value : to_numbers(y)) {
      sum += value;
      squares += std::norm(value);
    }
    const double scale = row.get_number(ManifestRow::abs_sum);
    if (!std::isfinite(scale)) {
      EXPECT_FALSE(std::isfinite(squares));
      return;
    }
    EXPECT_NEAR(sum.real(), row.get_number(ManifestRow::sum_re), 1e-12 * scale);
    EXPECT_NEAR(sum.imag(), row.get_number(ManifestRow::sum_im), 1e-12 * scale);
    EXPECT_NEAR(std::sqrt(squares), row.get_number(ManifestRow::norm2), 1e-12 * scale);
  }

  std::filesystem::path directory;
  std::vector<ManifestRow> manifest;
};
TEST_ON_EACH_DEVICE(PublicData);
TEST_SUITE_LABELS(PublicData, slow_on_pocl, slow_on_oclgrind);

TEST_P(PublicData, EachFileMatchesManifest) {
  for (const ManifestRow& row : manifest) {
    SCOPED_TRACE(row.path());
    if (row.path().starts_with("format/invalid")) {
      EXPECT_THROWS_WITH(FileError, read(directory / row.path(), device), row.path() + ": line ");
      continue;
    }
    const bool undirected = row.fields[ManifestRow::symmetry].contains("mirror each edge");
    const Matrix a = read(directory / row.path(), device, {.undirected = undirected});
    if (!row.has_field(ManifestRow::rows)) continue;
    EXPECT_EQ(a.shape().rows, row.get_number(ManifestRow::rows));
    EXPECT_EQ(a.shape().columns, row.get_number(ManifestRow::columns));
    EXPECT_EQ(a.nnz(), row.get_number(ManifestRow::entries));
    if (!row.has_field(ManifestRow::abs_sum)) continue;
    expect_manifest_product(a, row);
    expect_manifest_product(plan(a, Type::float64), row);
  }
}

}  // namespace
}  // namespace sparsa::test
