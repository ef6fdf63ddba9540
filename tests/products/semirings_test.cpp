#include <algorithm>
#include <map>
#include <set>

#include "support/structures.hpp"
#include "support/vectors.hpp"

namespace sparsa::test {
namespace {

/// A semiring, and its reference implementation on doubles.
struct SemiringCase {
  const char* name;
  Semiring semiring;
  Type type;
  double zero;
  double (*add)(double, double);
  double (*multiply)(double, double);
};

double min_reals(double a, double b) { return std::min(a, b); }
double max_reals(double a, double b) { return std::max(a, b); }
double add_reals(double a, double b) { return a + b; }

std::vector<SemiringCase> get_semiring_cases(const Device& device) {
  const int modulus = 1009;
  std::vector<SemiringCase> all{{"or_and", semirings::or_and(), Type::boolean, 0, max_reals,
                                 [](double a, double x) { return 1.0 * (a != 0 && x != 0); }},
                                {"min_plus", semirings::min_plus(), Type::float64, INFINITY, min_reals, add_reals},
                                {"modular",
                                 {{[=](auto a, auto b) { return (a + b) % modulus; }, 0}, ops::times},
                                 Type::int32,
                                 0,
                                 [](double a, double b) { return std::fmod(a + b, modulus); },
                                 [](double a, double x) { return a * x; }}};
  // The rest are slow to compile on PoCL and Oclgrind.
  if (is_quick() || (device.backend() != Backend::cpu && !device.info().is_gpu)) return all;
  all.insert(all.end(), {{"min_plus in integers", semirings::min_plus(), Type::int32, INFINITY, min_reals, add_reals},
                         {"max_min", semirings::max_min(), Type::int64, -INFINITY, max_reals, min_reals},
                         {"plus_times", semirings::plus_times(), Type::float32, 0, add_reals,
                          [](double a, double x) { return a * x; }},
                         {"no annihilator",
                          {ops::plus, [](auto a, auto x) { return abs(a - x); }},
                          Type::int64,
                          0,
                          add_reals,
                          [](double a, double x) { return std::abs(a - x); }},
                         {"bits",
                          {std::bit_or<>(), ops::second},
                          Type::uint32,
                          0,
                          [](double a, double b) { return 1.0 * (int(a) | int(b)); },
                          [](double /*a*/, double x) { return x; }}});
  return all;
}

class Semirings : public OnEachDevice {
 protected:
  Triplets with_digit_values(Triplets triplets) {
    for (Entry& entry : triplets.entries) entry.value = static_cast<double>(random() % 10);
    return triplets;
  }

  static Reals compute_reference_product(const Triplets& a, const Reals& x, const SemiringCase& test_case,
                                         const Reals& selectors) {
    Reals y(a.shape.rows, test_case.zero);
    for (const auto& [row, column, value] : a.entries) {
      if (selectors[row] != 0)
        y[row] = test_case.add(y[row], test_case.multiply(static_cast<double>(value.real()), x[column]));
    }
    return y;
  }

  static std::vector<Entry> compute_reference_product(const Triplets& a, const Triplets& b,
                                                      const SemiringCase& test_case, const Triplets* mask) {
    std::multimap<int64_t, Entry> b_rows;
    for (const Entry& entry : b.entries) b_rows.emplace(entry.row, entry);
    std::map<std::pair<int64_t, int64_t>, double> sums;
    for (const Entry& left : a.entries) {
      for (auto [right, end] = b_rows.equal_range(left.column); right != end; ++right) {
        double& sum = sums.try_emplace({left.row, right->second.column}, test_case.zero).first->second;
        sum = test_case.add(sum, test_case.multiply(static_cast<double>(left.value.real()),
                                                    static_cast<double>(right->second.value.real())));
      }
    }
    std::set<std::pair<int64_t, int64_t>> allowed;
    for (const Entry& entry : mask != nullptr ? mask->entries : std::vector<Entry>())
      allowed.emplace(entry.row, entry.column);
    std::vector<Entry> entries;
    for (const auto& [position, sum] : sums) {
      if (mask == nullptr || allowed.contains(position)) entries.push_back({position.first, position.second, sum});
    }
    return entries;
  }

  Random random{1};
  int64_t n = is_quick() ? 300 : 5000;
};
TEST_ON_EACH_DEVICE(Semirings);

TEST_P(Semirings, MultipliesSmallExamples) {
  const Matrix a = Matrix::csr({2, 2}, array({0, 2, 3}), array({0, 1, 0}), array({1, 2, 3}));
  const Vector x(array({5.0, 4.0}));
  EXPECT_THAT(to_reals(multiply(a, x, semirings::max_times())), ElementsAre(8, 15));
  EXPECT_THAT(to_reals(multiply(a, x, semirings::min_plus())), ElementsAre(6, 8));
  EXPECT_THAT(to_reals(multiply(plan(a), x, semirings::min_plus())), ElementsAre(6, 8));
}

TEST_LABELS(slow_on_pocl);
TEST_P(Semirings, PushAndPullMatchReferenceInAnyStorage) {
  Triplets triplets = generate_banded({n, n + 50}, 12, n, random);
  add_long_row(triplets, 7, 2 * n, random);
  for (int64_t row = 0; row < n; row += 7) triplets.entries.push_back({row, 11});
  triplets = with_digit_values(triplets);
  const Matrix a = to_matrix(triplets, {Type::int32}, device);
  for (const SemiringCase& test_case : get_semiring_cases(device)) {
    int pushes = 0;
    for (const double density : {0.8, 0.02, 0.004, 0.0}) {
      Reals x = generate_elements(n + 50, density, test_case.zero, random);
      x[11] = density == 0.02 ? 1 : test_case.zero;
      for (const double selected : {1.0, 0.1, 0.9}) {
        SCOPED_TRACE(testing::Message() << test_case.name << ", x " << density << ", mask " << selected);
        Reals selectors = generate_elements(n, selected, 0, random);
        selectors[7] = 1;
        const Reals expected = compute_reference_product(triplets, x, test_case, selectors);
        for (const int storage : {0, 1}) {
          if (is_quick() && storage != (density < 0.5)) continue;
          std::optional<Mask> mask;
          if (selected < 1) mask = make_dense_and_sparse(selectors, 0, Type::int32, device)[storage];
          const Vector y = multiply(a, make_dense_and_sparse(x, test_case.zero, test_case.type, device)[storage],
                                    test_case.semiring, mask);
          EXPECT_EQ(to_reals(y), expected);
          EXPECT_EQ(count(y), n - std::ranges::count(expected, test_case.zero));
          pushes += y.is_sparse();
        }
      }
    }
    EXPECT_EQ(pushes > 0, test_case.name != std::string("no annihilator"));
    EXPECT_LT(pushes, is_quick() ? 12 : 24);
  }
}

TEST_LABELS(slow_on_pocl);
TEST_P(Semirings, FloatSumIsIndependentOfStorageAndEarlierCalls) {
  if (is_quick()) GTEST_SKIP() << "other tests cover these kernels";
  Triplets triplets = generate_banded({n, n}, 200, 300, random);
  randomize_values(triplets, Type::float32, random);
  const Matrix a = to_matrix(triplets, {Type::float32}, device);
  for (const double density : {0.02, 0.031, 0.5}) {
    const Reals x = generate_elements(n, density, 0, random);
    std::vector<Vector> forms = make_dense_and_sparse(x, 0, Type::float32, device);
    forms.push_back(make_dense_and_sparse(x, 3, Type::float32, device)[1]);
    const Reals first = to_reals(multiply(a, forms[0], semirings::plus_times()));
    for (const Vector& form : forms) EXPECT_EQ(to_reals(multiply(a, form, semirings::plus_times())), first);
  }
}

TEST_LABELS(slow_on_pocl);
TEST_P(Semirings, OperandsAndResultsMayDifferInType) {
  const Matrix a = Matrix::csr({3, 2}, array({0, 2, 3, 3}), array({0, 1, 0}), array({1.5, 2.5, 3.5}));
  const Semiring any_above{ops::logical_or, [](auto entry, auto x) { return entry > x; }};
  const Array y = array({true, false, true});
  multiply(a, array({2.0, 3.0}), y, any_above);
  EXPECT_THAT(y.to_vector<bool>(), ElementsAre(false, true, false));
  EXPECT_THAT(to_reals(multiply(a, Vector(array({INT32_MAX, -1})), semirings::min_plus())),
              ElementsAre(1.5, INFINITY, INFINITY));
  EXPECT_THROWS_WITH(InvalidArgument, multiply(a, array({2.0, 3.0}), y, semirings::min_plus()), "product is float64");
}

TEST_LABELS(slow_on_pocl);
TEST_P(Semirings, SpgemmWithAndWithoutMask) {
  const int64_t rows = n / 10;
  Triplets left = generate_banded({rows, rows + 9}, 5, 40, random);
  Triplets right = generate_banded({rows + 9, 2000}, 20, 60, random);
  // These rows exceed one warp's hash table and one column window.
  add_long_row(right, 3, 700, random);
  left.entries.push_back({rows - 1, 3});
  add_long_row(left, 5, 40, random);
  left = with_digit_values(left);
  right = with_digit_values(right);
  Triplets allowed = generate_banded({rows, 2000}, 60, 300, random);
  add_long_row(allowed, rows - 1, 600, random);
  const Matrix a = to_matrix(left, {Type::int32, Format::coo}, device);
  const Matrix b = to_matrix(right, {Type::int32}, device);
  const Matrix mask = to_matrix(allowed, {Type::none}, device);
  for (const SemiringCase& test_case : get_semiring_cases(device)) {
    SCOPED_TRACE(test_case.name);
    EXPECT_TRUE(to_triplets(multiply(a, b, test_case.semiring)).entries ==
                compute_reference_product(left, right, test_case, nullptr));
    EXPECT_TRUE(to_triplets(multiply(a, b, test_case.semiring, mask)).entries ==
                compute_reference_product(left, right, test_case, &allowed));
    if (is_quick()) break;
  }
  EXPECT_THROWS_WITH(InvalidArgument, multiply(b, b), "cannot multiply");
  EXPECT_THROWS_WITH(InvalidArgument, multiply(a, b, semirings::plus_times(), a), "but the mask");
}

// A wheel's hub has a row that is too long for the windows of a GPU, and that the other rows must search, not scan.
TEST_LABELS(kernel_sample);
TEST_P(Semirings, SpgemmWithHubVertex) {
  const int64_t size = is_quick() ? 1100 : device.info().is_gpu ? 600'000 : 4200 * device.info().compute_units;
  Triplets wheel{{size, size}};
  for (int64_t i = 1; i < size; ++i) {
    if (is_quick() && i % 64 > 2) continue;
    wheel.entries.insert(wheel.entries.end(), {{i, 0, 1}, {i, i % (size - 1) + 1, 5}});
  }
  for (int64_t i = 1; i < size; ++i) wheel.entries.insert(wheel.entries.end(), {{0, i, 1}, {0, i, 2}});
  std::vector<Entry> expected;
  std::vector<bool> is_on_rim(size);
  for (const Entry& edge : wheel.entries) {
    if (edge.row == 0 || edge.column == 0) continue;
    is_on_rim[edge.row] = true;
    expected.insert(expected.end(), {{edge.row, edge.column, 3}, {0, edge.column, 15}});
  }
  for (const Entry& edge : wheel.entries) {
    if (edge.row != 0 && is_on_rim[edge.column]) expected.push_back({edge.row, 0, 5});
  }
  std::ranges::sort(expected, {}, [](const Entry& entry) { return std::pair(entry.row, entry.column); });
  const Matrix a = to_matrix(wheel, {Type::int32}, device);
  EXPECT_TRUE(to_triplets(multiply(a, a, semirings::plus_times(), a)).entries == expected);
}

TEST_LABELS(slow_on_pocl);
TEST_P(Semirings, SpgemmWithClusteredAndScatteredColumns) {
  if (is_quick()) GTEST_SKIP() << "the wide rows are slow on Oclgrind";
  const SemiringCase plus_times{
      "", semirings::plus_times(), Type::float64, 0, add_reals, [](double a, double b) { return a * b; }};
  // Entries in a row of B that A never reaches keep the CPU from dropping the empty columns.
  for (const auto& [width, unreached] : {std::pair{33, 0}, {20'001, 0}, {3'000'000, 0}, {300'000, 30'000}}) {
    Triplets left = with_digit_values(generate_banded({60, 50}, 20, 50, random));
    Triplets right = generate_banded({50, width}, 40, width, random);
    right.entries.insert(right.entries.end(), {{7, 0}, {7, width - 1}});
    ++left.shape.columns;
    ++right.shape.rows;
    for (int64_t column = 0; column < unreached; ++column) right.entries.push_back({50, column});
    right = with_digit_values(right);
    const Matrix product =
        multiply(to_matrix(left, {Type::float64}, device), to_matrix(right, {Type::float64}, device));
    EXPECT_TRUE(to_triplets(product).entries == compute_reference_product(left, right, plus_times, nullptr)) << width;
  }
}

TEST_LABELS(slow_on_pocl);
TEST_P(Semirings, SpgemmWithHypersparseOperands) {
  if (is_quick()) GTEST_SKIP() << "the empty rows are slow on Oclgrind";
  const int64_t inner = 100'000;
  const int64_t width = INT32_MAX;
  Triplets left{{5, inner}, {{0, 7}, {0, inner - 1}, {0, 7}, {3, 500}, {3, 7}, {4, 9}}};
  Triplets right{{inner, width}, {{7, width - 1}, {7, 0}, {500, 0}, {8, 5}, {inner - 1, 70'000}, {500, 12}}};
  Triplets allowed{{5, width}, {{0, width - 1}, {0, 6}, {3, 0}, {3, 70'000}}};
  left = with_digit_values(left);
  right = with_digit_values(right);
  const Matrix a = to_matrix(left, {Type::int32, Format::csc}, device);
  const Matrix b = to_matrix(right, {Type::int32, Format::coo}, device);
  const Matrix mask = to_matrix(allowed, {Type::none}, device);
  const SemiringCase min_plus = get_semiring_cases(device)[1];
  const Matrix product = multiply(a, b, min_plus.semiring);
  EXPECT_EQ(product.shape(), (Shape{5, width}));
  EXPECT_EQ(to_triplets(product).entries, compute_reference_product(left, right, min_plus, nullptr));
  EXPECT_EQ(to_triplets(multiply(a, b, min_plus.semiring, mask)).entries,
            compute_reference_product(left, right, min_plus, &allowed));
  Triplets empty{left.shape};
  EXPECT_EQ(multiply(to_matrix(empty, {Type::int32}, device), b).nnz(), 0);
}

TEST_LABELS(slow_on_pocl);
TEST_P(Semirings, FloatSpgemmIsIdenticalAcrossBackEnds) {
  Triplets triplets = generate_banded({n / 10, n / 10}, 30, 40, random);
  randomize_values(triplets, Type::float32, random);
  const Matrix a = merged(to_matrix(triplets, {Type::float32}, Device()));
  EXPECT_TRUE(to_triplets(multiply(a.to(device), a.to(device))).entries == to_triplets(multiply(a, a)).entries);
}

TEST(IntegerSemirings, InfiniteOperandDoesNotOverflow) {
  const Matrix a = from_dense({1, 2}, Array::copy_of({INT32_MAX, 1}));
  const Matrix b = from_dense({2, 1}, Array::copy_of({1, INT32_MAX}));
  EXPECT_THAT(multiply(a, b, semirings::min_plus()).values().to_vector<int32_t>(), ElementsAre(INT32_MAX));
  EXPECT_EQ(multiply(a, Vector(b.values()), semirings::min_plus())[0], INT32_MAX);
}

TEST_P(Semirings, HandlesEmptyOperands) {
  for (const Shape shape : {Shape{0, 3}, Shape{3, 0}, Shape{3, 3}}) {
    Triplets empty{shape};
    const Matrix a = to_matrix(empty, {Type::int32}, device);
    const Vector x = Vector::filled(shape.columns, 1, Type::float64, device);
    EXPECT_EQ(to_reals(multiply(a, x, semirings::min_plus())), Reals(shape.rows, INFINITY));
    EXPECT_EQ(multiply(a, transposed(a)).nnz(), 0);
    EXPECT_EQ(union_of(a, a, ops::plus).nnz(), 0);
    EXPECT_EQ(reduce(a, ops::plus), 0);
  }
}

}  // namespace
}  // namespace sparsa::test
