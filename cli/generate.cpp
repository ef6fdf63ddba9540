#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "commands.hpp"
#include "report.hpp"

namespace sparsa::cli {
namespace {

using std::int64_t;

/// Draws uniform numbers directly from the engine, because the standard distributions differ between C++ libraries.
class PortableRandom {
 public:
  explicit PortableRandom(std::uint64_t seed) : engine_(seed) {}

  int64_t draw_index(int64_t bound) { return static_cast<int64_t>(engine_() % bound); }
  double draw_fraction() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  double draw_value() { return 2 * draw_fraction() - 1; }

 private:
  std::mt19937_64 engine_;
};

struct GeneratedEntries {
  int64_t size = 0;  ///< The number of rows and of columns.
  std::vector<std::int32_t> rows = {};
  std::vector<std::int32_t> columns = {};
  std::vector<double> values = {};

  void add(int64_t row, int64_t column, double value) {
    rows.push_back(static_cast<std::int32_t>(row));
    columns.push_back(static_cast<std::int32_t>(column));
    values.push_back(value);
  }
};

/// Generates the 5-point or 7-point Laplacian on a square or cubic grid or, if `is_full_stencil`, the stencil that
/// includes the diagonal neighbors, with random values.
GeneratedEntries generate_stencil(const Options& options, int dimensions, bool is_full_stencil) {
  const auto side = std::max<int64_t>(std::llround(std::pow(options.rows, 1.0 / dimensions)), 1);
  const int64_t depth = dimensions == 3 ? side : 1;
  PortableRandom random(options.seed);
  GeneratedEntries entries{side * side * depth};
  const auto is_inside = [](int64_t coordinate, int64_t extent) { return coordinate >= 0 && coordinate < extent; };
  for (int64_t node = 0; node < entries.size; ++node) {
    for (int neighbor = 0; neighbor < 27; ++neighbor) {
      const int dz = neighbor / 9 - 1;
      const int dy = neighbor / 3 % 3 - 1;
      const int dx = neighbor % 3 - 1;
      const int distance = std::abs(dx) + std::abs(dy) + std::abs(dz);
      if ((distance > 1 && !is_full_stencil) || !is_inside(node % side + dx, side) ||
          !is_inside(node / side % side + dy, side) || !is_inside(node / side / side + dz, depth)) {
        continue;
      }
      entries.add(node, node + (dz * side + dy) * side + dx,
                  is_full_stencil ? random.draw_value()
                  : distance == 0 ? 2 * dimensions
                                  : -1);
    }
  }
  return entries;
}

/// Generates distinct random columns in each row, at most `half_bandwidth` from the diagonal.
GeneratedEntries generate_random_band(const Options& options, int64_t half_bandwidth) {
  PortableRandom random(options.seed);
  GeneratedEntries entries{options.rows};
  std::vector<int64_t> columns(options.entries_per_row);
  for (int64_t row = 0; row < entries.size; ++row) {
    const int64_t first = std::max<int64_t>(row - half_bandwidth, 0);
    const int64_t width = std::min(row + half_bandwidth + 1, entries.size) - first;
    for (int64_t& column : columns) column = first + random.draw_index(width);
    std::ranges::sort(columns);
    std::for_each(columns.begin(), std::unique(columns.begin(), columns.end()),
                  [&](int64_t column) { entries.add(row, column, random.draw_value()); });
  }
  return entries;
}

/// A directed graph with skewed degrees: Graph500's R-MAT probabilities, with shuffled vertex numbers.
GeneratedEntries generate_rmat(const Options& options) {
  const auto levels = std::lround(std::log2(options.rows));
  PortableRandom random(options.seed);
  GeneratedEntries entries{int64_t{1} << levels};
  std::vector<std::int32_t> permutation(entries.size);
  std::ranges::iota(permutation, 0);
  for (int64_t i = 1; i < entries.size; ++i) std::swap(permutation[i], permutation[random.draw_index(i + 1)]);
  for (int64_t edge = 0; edge < entries.size * options.entries_per_row; ++edge) {
    int64_t source = 0;
    int64_t target = 0;
    for (long level = 0; level < levels; ++level) {
      const double sample = random.draw_fraction();
      const int quadrant = (sample >= 0.57) + (sample >= 0.76) + (sample >= 0.95);
      source = 2 * source + quadrant / 2;
      target = 2 * target + quadrant % 2;
    }
    entries.rows.push_back(permutation[source]);
    entries.columns.push_back(permutation[target]);
  }
  const Matrix edges = merged(Matrix::coo({entries.size, entries.size}, entries.rows, entries.columns), Ids::drop);
  entries = {entries.size, edges.rows().to_vector<std::int32_t>(), edges.columns().to_vector<std::int32_t>(),
             std::vector<double>(edges.nnz())};
  for (double& value : entries.values) value = random.draw_value();
  return entries;
}

const std::map<std::string, GeneratedEntries (*)(const Options&)>& get_generators() {
  static const std::map<std::string, GeneratedEntries (*)(const Options&)> generators{
      {"poisson2d", [](const Options& options) { return generate_stencil(options, 2, false); }},
      {"poisson3d", [](const Options& options) { return generate_stencil(options, 3, false); }},
      {"grid27", [](const Options& options) { return generate_stencil(options, 3, true); }},
      {"banded", [](const Options& options) { return generate_random_band(options, 16 * options.entries_per_row); }},
      {"random", [](const Options& options) { return generate_random_band(options, options.rows); }},
      {"rmat", generate_rmat}};
  return generators;
}

}  // namespace

std::vector<std::string> list_matrix_kinds() {
  std::vector<std::string> kinds;
  for (const auto& [kind, generator] : get_generators()) kinds.push_back(kind);
  return kinds;
}

void run_generate(const Options& options) {
  // A 16-byte entry is stored in about three copies before it reaches the file.
  const int64_t max_nnz = Device().info().memory_bytes / 48;
  if (options.rows * std::max<int64_t>(options.entries_per_row, options.kind == "grid27" ? 27 : 7) > max_nnz) {
    throw OutOfMemory(
        fmt::format("generate: --rows {} with --per-row {} exceeds this machine's memory, which holds about {} entries",
                    options.rows, options.entries_per_row, max_nnz));
  }
  const GeneratedEntries entries = get_generators().at(options.kind)(options);
  const Matrix a = Matrix::coo({entries.size, entries.size}, entries.rows, entries.columns, entries.values);
  if (options.output.empty()) return write(std::cout, a);
  write(options.output, to_csr(a, Ids::drop));
  std::cerr << options.output << ": " << format_summary(a) << '\n';
}

}  // namespace sparsa::cli
