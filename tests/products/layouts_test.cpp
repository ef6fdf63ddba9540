// Tests each of the planner's layouts on small inputs, by lowering the tuning thresholds.
#include <fmt/format.h>

#include <algorithm>

#include "products/plan/plan_state.hpp"
#include "support/structures.hpp"

namespace sparsa::test {
namespace {

using testing::HasSubstr;

class Layouts : public OnEachDevice {
 protected:
  Layouts() { tuning.min_runs_for_staging = 0; }

  Plan build_plan(Triplets& triplets, const Storage& storage = {}) {
    return Plan(std::make_shared<detail::PlanState>(
        detail::IndirectValues::from_matrix(to_matrix(triplets, storage, device)), tuning));
  }

  /// Checks the layout's name, its products, lossless unpacking, the rows that a NaN in x reaches, and update_values.
  void check_layout(Triplets triplets, const char* layout, const Storage& storage = {}) {
    randomize_values(triplets, storage.values, random);
    Plan p = build_plan(triplets, storage);
    EXPECT_THAT(p.describe(), HasSubstr(layout));
    expect_products(p, triplets, storage.values, random);
    expect_lossless(p, triplets);
    if (std::exchange(checks_semiring, false)) expect_semiring_product(p, triplets);
    if (is_quick()) return;  // The rest runs the same kernels.
    expect_nan_in_its_rows_only(p, triplets);
    randomize_values(triplets, storage.values, random);
    p.update_values(to_array(triplets.values(), storage.values, {}));
    expect_products(p, triplets, storage.values, random);
  }

  /// Checks a layout that only GPUs have. The CPU stores the same pattern as plain tiles.
  void check_gpu_layout(const Triplets& triplets, const char* layout, const Storage& storage = {}) {
    check_layout(triplets, tuning.on_cpu ? "16-bit columns" : layout, storage);
  }

  /// Uses a semiring whose identities are not 0 and 1, which exposes padding and row segments that assume those.
  void expect_semiring_product(const Plan& p, const Triplets& triplets) {
    const Numbers x = generate_numbers(triplets.shape.columns, Type::float64, random);
    Numbers expected(triplets.shape.rows, -INFINITY);
    for (const auto& [row, column, value] : triplets.entries) {
      const double term = static_cast<double>(value.real()) - static_cast<double>(x[column].real()) - 9;
      expected[row] = std::max<long double>(expected[row].real(), term);
    }
    const Array y = Array::zeros(Type::float64, triplets.shape.rows, device);
    multiply(p, to_array(x, Type::float64, device), y, {ops::maximum, [](auto a, auto b) { return a - b - 9; }});
    EXPECT_TRUE(to_numbers(y) == expected);
  }

  void expect_lossless(const Plan& p, const Triplets& triplets) {
    const auto [coo, values] = p.state().forward().unpack(device);
    EXPECT_TRUE(to_triplets(Matrix::coo(coo.shape(), coo.rows(), coo.columns(), values)).entries == triplets.entries);
  }

  void expect_nan_in_its_rows_only(const Plan& p, const Triplets& triplets) {
    Numbers x(triplets.shape.columns, 1);
    for (std::size_t column = 0; column < x.size(); column += 97) x[column] = column % 2 == 0 ? NAN : INFINITY;
    x.back() = NAN;
    std::vector<bool> reads_non_finite(triplets.shape.rows);
    for (const Entry& entry : triplets.entries) {
      if (!std::isfinite(x[entry.column].real())) reads_non_finite[entry.row] = true;
    }
    const Array y = Array::zeros(p.type(), triplets.shape.rows, device);
    multiply(p, to_array(x, p.type(), device), y);
    std::vector<bool> is_non_finite;
    for (const Number value : to_numbers(y)) is_non_finite.push_back(!std::isfinite(value.real()));
    EXPECT_TRUE(is_non_finite == reads_non_finite);
  }

  void lower_panel_thresholds() {
    tuning.panel_columns = 64;
    tuning.max_staged_columns = 512;
    tuning.min_nnz_for_panels = 0;
    tuning.max_unsplit_row_length = 1000;
  }

  void lower_column_sorted_thresholds() {
    tuning.min_runs_for_sorted_blocks = 0;
    tuning.compute_units = 2;
    tuning.resident_panels = 1;
    tuning.sorted_block_accumulators = 1024;
  }

  bool checks_semiring = true;  // Only the first check of each test multiplies over a semiring.
  Random random{1};
  detail::planning::Tuning tuning{device, Type::float64};
  int64_t n = is_quick() ? 1200 : 6000;
};
TEST_ON_EACH_DEVICE(Layouts);

TEST_LABELS(slow_on_oclgrind);
TEST_P(Layouts, Diagonals) {
  check_layout(generate_diagonals({n, n + 7}, {-50, -1, 0, 1, 50}, random), "5 diagonals, float64 values");
  std::vector<int64_t> diagonal_offsets;
  for (int64_t offset = 16; offset > -16; --offset) diagonal_offsets.push_back(offset);
  check_layout(generate_diagonals({n + 5, n}, diagonal_offsets, random), "32 diagonals", {Type::float32, Format::coo});
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(Layouts, DiagonalsStoreConstantsOnce) {
  Triplets triplets = generate_diagonals({n, n}, {-1, 0, 1}, random);
  for (Entry& entry : triplets.entries) entry.value = entry.row == entry.column ? 0.1 : -0.3;
  Plan p = build_plan(triplets);
  EXPECT_EQ(p.describe(), "3 diagonals, constant values");
  expect_products(p, triplets, Type::float64, random);
  expect_lossless(p, triplets);
  expect_nan_in_its_rows_only(p, triplets);

  triplets.entries[n].value = 0.7;
  p.update_values(to_array(triplets.values(), Type::float64, device));
  EXPECT_EQ(p.describe(), "3 diagonals, float64 values");
  expect_products(p, triplets, Type::float64, random);
}

TEST_P(Layouts, InfiniteConstantDoesNotAffectEmptyRows) {
  Triplets triplets = generate_diagonals({n, n}, {0}, random);
  Numbers expected(n);
  for (Entry& entry : triplets.entries) expected[entry.row] = entry.value = INFINITY;
  const Array y = Array::zeros(Type::float64, n, device);
  multiply(build_plan(triplets), to_array(Numbers(n, 1), Type::float64, device), y);
  EXPECT_TRUE(to_numbers(y) == expected);
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(Layouts, DuplicateEntryDisablesDiagonalLayout) {
  Triplets triplets = generate_diagonals({n, n}, {-2, -1, 0, 1, 2}, random);
  const auto is_first_row = [](const Entry& entry) { return entry.row == 0; };
  std::erase_if(triplets.entries, is_first_row);
  triplets.entries.insert(triplets.entries.begin(), {{0, 1}, {0, 1}});
  check_layout(triplets, "tiles");
}

TEST_P(Layouts, TilesWithDictionaries) {
  check_layout(generate_banded({n, n}, 20, 100, random), "16-bit columns, float64 values");
  check_layout(generate_banded({4 * n, n}, 2, 9, random), "16-bit columns");
}

TEST_P(Layouts, TilesWith32BitColumns) {
  check_gpu_layout(generate_banded({n, 200 * n}, 10, 200 * n, random), "32-bit columns");
}

TEST_P(Layouts, ColumnSortedBlocksForScatteredColumns) {
  lower_column_sorted_thresholds();
  // The gap before the last columns is too wide for a column delta. Rows are unsorted, and some are empty or long.
  Triplets triplets = generate_banded({n, 150'000}, 10, 150'000, random);
  triplets.shape.columns = 200'000;
  for (int64_t row = 0; row < n; row += 50) triplets.entries.push_back({row, 199'999 - row});
  add_long_row(triplets, n / 2, 300, random);
  add_long_row(triplets, n / 3, 25'000, random);  // Its segments are stored in a row block too.
  check_gpu_layout(triplets, "slabs");
  if (is_quick()) return;
  std::ranges::sort(triplets.entries, {}, &Entry::column);
  check_gpu_layout(triplets, "slabs", {Type::float64, Format::csc});
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(Layouts, ColumnSortedBlocksWithWiderVectorType) {
  tuning = {device, Type::float32};
  tuning.min_runs_for_sorted_blocks = 0;
  tuning.compute_units = tuning.resident_panels = 1;
  Triplets triplets =
      generate_banded({tuning.on_cpu ? n : tuning.sorted_block_accumulators * 3 / 4, 200'000}, 2, 200'000, random);
  const Plan p = build_plan(triplets, {Type::float32});
  EXPECT_THAT(p.describe(), HasSubstr(tuning.on_cpu ? "tiles" : "1 slab"));
  expect_products(p, triplets, Type::complex128, random);
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(Layouts, TileTooWideForSharedMemoryAmongNarrowTiles) {
  tuning.max_staged_columns = 1024;
  Triplets triplets = generate_banded({8 * n, 8 * n}, 12, 30, random);
  for (int64_t row = n / 2; row < n / 2 + 40; ++row) add_long_row(triplets, row, 50, random);
  check_layout(triplets, "16-bit columns");
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(Layouts, RunsOfColumns) {
  for (const int64_t size : {2, 3, 4}) {
    check_layout(expand_to_blocks(generate_banded({n / size, n / size}, 8, 30, random), size),
                 fmt::format("runs of {}", size).c_str());
  }
  Triplets scattered = expand_to_blocks(generate_banded({n, 100 * n}, 3, 100 * n, random), 3);
  std::erase_if(scattered.entries, [](const Entry& entry) { return entry.row % 3 != 0; });
  for (Entry& entry : scattered.entries) entry.row /= 3;
  scattered.shape.rows = n;
  check_gpu_layout(scattered, "32-bit columns for runs of 3");
}

TEST_P(Layouts, TallCpuTilesAndRowSegmentsOfEachLength) {
  if (!tuning.on_cpu) GTEST_SKIP() << "only the CPU has this layout";
  tuning.host_tile_entries = 512;
  tuning.host_block_bytes = 8192;
  check_layout(generate_banded({n, 40 * n}, 10, 40 * n, random), "tiles of up to 2");
  for (const Type type : {Type::float32, Type::float64, Type::int32, Type::complex64}) {
    for (const int64_t run : {1, 2, 3, 4}) {
      // Row i has i runs, which start anywhere, and end in the last column. The longest rows span several tiles.
      Triplets triplets{{300, 1600}};
      for (int64_t row = 0; row < 300; ++row) {
        if (row % 3 == 0) triplets.entries.push_back({row, 7});
        for (int64_t i = row * run - 1; i >= 0; --i) triplets.entries.push_back({row, 1599 - i - i / run});
      }
      expect_products(build_plan(triplets), triplets, Type::float64, random);
      randomize_values(triplets, type, random);
      const Plan p = build_plan(triplets, {type});
      EXPECT_THAT(p.describe(), HasSubstr(run > 1 ? fmt::format("runs of {}", run) : "columns, "));
      expect_products(p, triplets, type, random);
      expect_lossless(p, triplets);
      if (type != Type::int32) expect_nan_in_its_rows_only(p, triplets);
    }
  }
}

TEST_LABELS(kernel_sample, sanitize_opencl);
TEST_P(Layouts, PanelsForLongRows) {
  lower_panel_thresholds();
  tuning.compute_units = 2;
  Triplets triplets = generate_banded({n, n}, 6, 30, random);
  for (const int64_t row : {int64_t{0}, n / 2, n - 1}) add_long_row(triplets, row, 3 * n, random);
  check_gpu_layout(triplets, "column panels");
}

TEST_LABELS(slow_on_oclgrind, kernel_sample, sanitize_opencl);
TEST_P(Layouts, PanelsForHotColumns) {
  lower_panel_thresholds();
  tuning.max_unsplit_row_length = 1 << 20;
  check_gpu_layout(generate_power_law({n / 4, 8 * n}, 25 * n, random), "hot columns");
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(Layouts, PanelsWithWiderVectorType) {
  Triplets triplets = generate_banded({100, 50'000}, 6, 30, random);
  add_long_row(triplets, 5, 34'000, random);
  randomize_values(triplets, Type::float32, random);
  tuning = {device, Type::float32};
  tuning.compute_units = tuning.resident_panels = 1;
  const Plan p = build_plan(triplets, {Type::float32});
  EXPECT_THAT(p.describe(), HasSubstr(tuning.on_cpu ? "tiles" : "column panels"));
  expect_products(p, triplets, Type::complex128, random);
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(Layouts, SeveralRowPartitions) {
  tuning.max_partition_size = n;
  Triplets triplets = generate_banded({3 * n / 2, n}, 1, 50, random);
  add_long_row(triplets, n, 5 * n / 2, random);
  check_layout(triplets, "bands", {Type::float64, Format::csc, Type::int64, Type::int64});
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(Layouts, LongRowInSingleColumnPanel) {
  Triplets triplets = generate_banded({n, 100'000}, 4, 30, random);
  add_long_row(triplets, 9, 25'000, random);
  check_gpu_layout(triplets, "1 column panel");
}

TEST_LABELS(slow_on_pocl, slow_on_oclgrind);
TEST_P(Layouts, ValueCompressionIsLossless) {
  Triplets triplets = generate_banded({n / 4, n / 4}, 20, 100, random);
  Plan p = build_plan(triplets);
  EXPECT_THAT(p.describe(), HasSubstr("no values"));
  expect_products(transposed(p), triplets.transposed(), Type::float64, random);
  const std::pair<double, const char*> steps[] = {{-128, "int8"},   {128, "int16"},     {32768, "float32"},
                                                  {0.5, "float32"}, {-0.0, "float32"},  {16777217, "int32"},
                                                  {0.1, "float64"}, {1e300, "float64"}, {1, "no"}};
  for (const auto& [value, stored] : steps) {
    triplets.entries[77].value = value;
    p.update_values(to_array(triplets.values(), Type::float64, device));
    EXPECT_THAT(p.describe(), HasSubstr(std::string(stored) + " values"));
    expect_lossless(p, triplets);
    expect_products(p, triplets, Type::float64, random);
    expect_products(transposed(p), triplets.transposed(), Type::float64, random);
  }
}

TEST_LABELS(slow_on_pocl);
TEST_P(Layouts, PlanIsNoLargerThanCsr) {
  if (is_quick()) GTEST_SKIP() << "requires a large matrix";
  for (Triplets triplets :
       {generate_banded({50'000, 50'000}, 30, 200, random), generate_power_law({50'000, 900'000}, 2'200'000, random)}) {
    std::ranges::sort(triplets.entries, {}, [](const Entry& entry) { return std::pair(entry.row, entry.column); });
    randomize_values(triplets, Type::float64, random);
    const Matrix a = to_matrix(triplets, {}, device);
    const Plan p = plan(a);
    EXPECT_LE(p.nbytes(), a.nbytes() * 105 / 100) << p.describe();
    expect_products(p, triplets, Type::float64, random);
  }
}

}  // namespace
}  // namespace sparsa::test
