// The values are small integers, so every sum is exact and max and min have ties.
#include <omp.h>

#include <numeric>

#include "device/context.hpp"
#include "device/primitives/primitives.hpp"
#include "support/structures.hpp"

namespace sparsa::test {
namespace {

using DenseValues = std::vector<double>;  // Row-major.

class DenseProducts : public OnEachDevice {
 protected:
  DenseValues generate_values(Shape shape) {
    DenseValues elements(shape.rows * shape.columns);
    for (double& element : elements) element = static_cast<double>(random() % 7) - 3;
    return elements;
  }

  DenseMatrix make_dense(const DenseValues& elements, Shape shape, Type type = Type::float32) {
    return DenseMatrix::row_major(detail::converted(elements, type).copy(device), shape);
  }

  static DenseValues to_values(const DenseMatrix& matrix) {
    const DenseMatrix packed = DenseMatrix::uninitialized(matrix.type(), matrix.shape());
    packed.assign(matrix);
    return detail::converted(packed.elements(), Type::float64).to_vector<double>();
  }

  /// Generates a matrix with empty rows, duplicates, and a row long enough to be split into segments.
  Triplets generate_skewed() {
    Triplets triplets = generate_banded({is_quick() ? 5 : 300, 40}, 20, 40, random);
    add_long_row(triplets, 2, is_quick() ? 520 : 1300, random);
    for (Entry& entry : triplets.entries) entry.value = generate_values({1, 1})[0];
    return triplets;
  }

  /// Generates distinct ids in random order, with gaps.
  std::vector<int32_t> generate_ids_with_gaps(int64_t count) {
    std::vector<int32_t> ids(count + 5);
    std::ranges::iota(ids, 0);
    std::ranges::shuffle(ids, random);
    ids.resize(count);
    return ids;
  }

  /// Returns the reduction of `term(entry, column)` over each row, and the entry indices that attain the max or min.
  static std::pair<DenseValues, DenseValues> reduce_rows(const Triplets& a, int64_t width, Reduction reduction,
                                                         const std::function<double(int64_t, int64_t)>& term) {
    DenseValues y(a.shape.rows * width);
    DenseValues arg_indices(y.size(), -1);
    DenseValues counts(a.shape.rows);
    for (int64_t e = 0; e < std::ssize(a.entries); ++e) {
      ++counts[a.entries[e].row];
      for (int64_t c = 0, index = a.entries[e].row * width; c < width; ++c, ++index) {
        const double value = term(e, c);
        if (reduction == Reduction::sum || reduction == Reduction::mean) {
          y[index] += value;
        } else if (arg_indices[index] < 0 || (reduction == Reduction::max ? value > y[index] : value < y[index])) {
          y[index] = value;
          arg_indices[index] = static_cast<double>(e);
        }
      }
    }
    for (int64_t index = 0; reduction == Reduction::mean && index < std::ssize(y); ++index) {
      y[index] = static_cast<float>(y[index] / std::max(counts[index / width], 1.0));
    }
    return {y, arg_indices};
  }

  static DenseValues compute_product(const Triplets& a, const DenseValues& x, int64_t width) {
    return reduce_rows(a, width, Reduction::sum,
                       [&](int64_t e, int64_t c) {
                         return static_cast<double>(a.entries[e].value.real()) * x[a.entries[e].column * width + c];
                       })
        .first;
  }

  [[nodiscard]] bool on_cpu() const { return device.backend() == Backend::cpu; }

  Random random{7};
};
TEST_ON_EACH_DEVICE(DenseProducts);

TEST_P(DenseProducts, SpmmSupportsAnyWidth) {
  Triplets triplets = generate_skewed();
  const Matrix a = to_matrix(triplets, {Type::float32}, device);
  std::vector<int64_t> widths{3, 16};
  if (!is_quick()) widths.insert(widths.end(), {1, 41, 1028});
  for (int64_t width = 2; width < 140 && device.backend() != Backend::opencl; width += 1 + width / 8)
    widths.push_back(width);
  for (const int64_t width : widths) {
    const DenseValues x = generate_values({40, width});
    const DenseMatrix y = make_dense(DenseValues(a.shape().rows * width, NAN), {a.shape().rows, width});
    multiply(a, make_dense(x, {40, width}), y);
    EXPECT_EQ(to_values(y), compute_product(triplets, x, width)) << width;
  }
}

TEST_P(DenseProducts, SpmmSupportsStridesTransposesAndPlans) {
  Triplets triplets = generate_skewed();
  const Matrix a = to_matrix(triplets, {Type::float32, Format::csr, Type::int64, Type::int64}, device);
  const Shape shape{a.shape().rows, 6};
  const DenseValues x = generate_values(shape);
  const DenseValues old_y = generate_values({40, 6});
  DenseValues expected = compute_product(triplets.transposed(), x, 6);
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = 2 * expected[i] - old_y[i];
  const DenseMatrix by_columns = DenseMatrix::column_major(Array::zeros(Type::float64, shape.rows * 6, device), shape);
  by_columns.assign(make_dense(x, shape, Type::float64));
  const auto check = [&](const auto& matrix) {
    const Array storage = Array::zeros(Type::float64, 1000, device);
    const DenseMatrix y(storage, {40, 6}, -20, 3, 801);
    y.assign(make_dense(old_y, {40, 6}, Type::float64));
    multiply(2, transposed(matrix), by_columns, -1, y);
    EXPECT_EQ(to_values(y), expected);
    y.assign(make_dense(DenseValues(240), {40, 6}, Type::float64));
    EXPECT_THAT(storage.to_vector<double>(), testing::Each(0));
  };
  check(a);
  if (!is_quick()) check(plan(a));
}

TEST_LABELS(kernel_sample);
TEST_P(DenseProducts, SpmmSupportsReductionsOperatorsHeadsAndArgIndices) {
  Triplets triplets = generate_skewed();
  const std::vector<int32_t> ids = generate_ids_with_gaps(std::ssize(triplets.entries));
  const Matrix a = to_matrix(triplets, {Type::none, Format::coo}, device).with_ids(array(ids));
  const auto check = [&](Reduction reduction, const auto& combine, int64_t width, int64_t heads) {
    const Shape shape{a.shape().rows, width};
    const DenseValues x = generate_values({40, width});
    const DenseValues weights = generate_values({a.nnz() + 5, heads});
    const bool has_arg_indices = reduction == Reduction::max || reduction == Reduction::min;
    const DenseMatrix y = DenseMatrix::uninitialized(Type::float32, shape, device);
    const DenseMatrix arg_indices =
        has_arg_indices ? DenseMatrix::uninitialized(Type::int32, shape, device) : DenseMatrix();
    spmm(a, make_dense(x, {40, width}), y,
         {combine, reduction, make_dense(weights, {a.nnz() + 5, heads}), arg_indices, {}, EntryOrder::id});
    auto [expected, entries] = reduce_rows(triplets, width, reduction, [&](int64_t e, int64_t c) {
      return combine(x[triplets.entries[e].column * width + c], weights[ids[e] * heads + c / (width / heads)]);
    });
    EXPECT_THAT(to_values(y), testing::Pointwise(testing::DoubleNear(1e-6), expected));
    for (double& entry : entries) entry = entry < 0 ? -1 : ids[static_cast<int64_t>(entry)];
    EXPECT_TRUE(!has_arg_indices || to_values(arg_indices) == entries);
  };
  check(Reduction::max, [](auto x, auto w) { return x * w; }, 4, 1);
  check(Reduction::mean, [](auto x, auto w) { return x * w; }, 24, 3);
  if (is_quick()) return;
  check(Reduction::min, [](auto x, auto w) { return x - 2 * w; }, 5, 5);
  check(Reduction::sum, [](auto /*x*/, auto w) { return w; }, 2, 2);
}

TEST_P(DenseProducts, MaxReturnsZeroForEmptyRowAndPropagatesNan) {
  const Matrix a = Matrix::csr({3, 3}, array({0, 0, 1, 5}), array({0, 1, 2, 2, 1}));
  const DenseMatrix y = make_dense({7, 7, 7}, {3, 1});
  const DenseMatrix arg_indices = make_dense({7, 7, 7}, {3, 1}, Type::int64);
  spmm(a, make_dense({-5, 9, NAN}, {3, 1}), y, {.reduction = Reduction::max, .winners = arg_indices});
  EXPECT_THAT(to_values(y), ElementsAre(0, -5, testing::IsNan()));
  EXPECT_THAT(to_values(arg_indices), ElementsAre(-1, 0, 2));
}

TEST_P(DenseProducts, HalfPrecisionAccumulatesInFloat32) {
  const int64_t length = is_quick() ? 2100 : 5000;
  Triplets row{{1, 1}, std::vector<Entry>(length, {0, 0})};
  const Matrix ones = with_value_type(to_matrix(row, {Type::float32}, device), Type::float16);
  const Array y = array<Half>({0});
  multiply(ones, array<Half>({1}), y);
  EXPECT_EQ(y.to_vector<Half>()[0], length);
  if (is_quick()) return;
  multiply(1, plan(ones), array<Half>({1}), 1, y);
  EXPECT_EQ(y.to_vector<Half>()[0], 2 * length);

  Triplets triplets = generate_skewed();
  const Matrix a = to_matrix(triplets, {Type::float32}, device);
  const DenseValues x = generate_values({40, 24});
  const DenseMatrix rounded = DenseMatrix::uninitialized(Type::bfloat16, {a.shape().rows, 24}, device);
  multiply(a, make_dense(x, {40, 24}, Type::bfloat16), rounded);
  EXPECT_EQ(to_values(rounded),
            to_values(make_dense(compute_product(triplets, x, 24), rounded.shape(), Type::bfloat16)));
}

TEST_P(DenseProducts, HalfPrecisionRoundsToNearestEven) {
  const std::vector<float> inputs{1 + 0x1p-11F, 1 + 0x3p-11F, 0x1p-25F, 0x3p-25F, -65519, 65520, 1 + 0x3p-8F, NAN};
  const auto round_trip = [&](Type type) {
    return detail::converted(detail::converted(array(inputs), type), Type::float32).to_vector<float>();
  };
  EXPECT_THAT(round_trip(Type::float16),
              ElementsAre(1, 1 + 0x1p-9F, 0, 0x1p-23F, -65504, INFINITY, 1 + 0x3p-8F, testing::IsNan()));
  EXPECT_THAT(round_trip(Type::bfloat16),
              ElementsAre(1, 1, 0x1p-25F, 0x3p-25F, -65536, 65536, 1 + 0x1p-6F, testing::IsNan()));
  EXPECT_THROWS_WITH(InvalidArgument, with_value_type(array(inputs), Type::float16), "value 5 is 65520");
}

TEST_P(DenseProducts, SpmmSupportsComplexAndIntegerTypes) {
  using C = std::complex<double>;
  const Matrix a = Matrix::csr({2, 2}, array({0, 2, 3}), array({0, 1, 1}), array<C>({{0, 1}, 2, {0, 3}}));
  const DenseMatrix y = DenseMatrix::row_major(array<C>({1, 2, 1, 2}), {2, 2});
  multiply(adjoint(a), y, y);
  EXPECT_THAT(y.elements().to_vector<C>(), ElementsAre(C(0, -1), C(0, -2), C(2, -3), C(4, -6)));
  const Matrix big = Matrix::coo({1, 1}, array({0}), array({0}), array({16777217}));
  const DenseMatrix integers = make_dense({1, 3}, {1, 2}, Type::int32);
  multiply(big, integers, integers);
  EXPECT_THAT(to_values(integers), ElementsAre(16777217, 50331651));
}

TEST_P(DenseProducts, SddmmWritesOutputByIdAndHead) {
  Triplets triplets = generate_skewed();
  const std::vector<int32_t> ids = generate_ids_with_gaps(std::ssize(triplets.entries));
  const Matrix a = to_matrix(triplets, {Type::none, Format::csc}, device).with_ids(array(ids));
  const auto check = [&](const auto& combine, int64_t width, int64_t heads, Type type) {
    const DenseValues u = generate_values({a.shape().rows, width});
    const DenseValues v = generate_values({40, width});
    DenseValues expected((a.nnz() + 5) * heads, 99);
    const DenseMatrix out = make_dense(expected, {a.nnz() + 5, heads});
    sddmm(a, make_dense(u, {a.shape().rows, width}, type), make_dense(v, {40, width}, type), out, {combine});
    for (int64_t e = 0; e < a.nnz(); ++e) {
      std::fill_n(&expected[ids[e] * heads], heads, 0);
      for (int64_t c = 0; c < width; ++c) {
        expected[ids[e] * heads + c / (width / heads)] +=
            combine(u[triplets.entries[e].row * width + c], v[triplets.entries[e].column * width + c]);
      }
    }
    EXPECT_EQ(to_values(out), expected) << width;
  };
  const auto times = [](auto u, auto v) { return u * v; };
  check(times, 8, 1, Type::float32);
  if (is_quick()) return;
  check(times, 3 * 41, 3, Type::float16);
  check([](auto u, auto v) { return u - v; }, 5, 5, Type::float32);
  for (int64_t width = 0; width < 20 && on_cpu(); ++width) check(times, width, 1, Type::bfloat16);
}

TEST_P(DenseProducts, ArgIndexMaskKeepsOnlySelectedEntries) {
  const Matrix a = Matrix::csr({2, 2}, array({0, 2, 3}), array({0, 1, 1}), array({1.0F, 2.0F, 3.0F}));
  const DenseMatrix arg_index_mask = make_dense({0, 1, 2, -1}, {2, 2}, Type::int64);
  const DenseMatrix g = make_dense({10, 20, 30, 40}, {2, 2});
  const DenseMatrix x_gradient = make_dense(DenseValues(4), {2, 2});
  const DenseMatrix value_gradient = make_dense(DenseValues(3), {3, 1});
  spmm(transposed(a), g, x_gradient, {.gate = arg_index_mask});
  sddmm(a, g, make_dense({1, 2, 3, 4}, {2, 2}), value_gradient, {.gate = arg_index_mask});
  EXPECT_THAT(to_values(x_gradient), ElementsAre(10, 0, 90, 40));
  EXPECT_THAT(to_values(value_gradient), ElementsAre(10, 80, 90));
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(DenseProducts, IsDeterministicAndDoesNotAllocate) {
  if (is_quick()) GTEST_SKIP() << "requires a long row";
  Triplets triplets = generate_skewed();
  add_long_row(triplets, 7, device.info().is_gpu ? 1'000'000 : 50'000, random);
  randomize_values(triplets, Type::float32, random);
  const Matrix a = to_matrix(triplets, {Type::float32}, device);
  const auto x = DenseMatrix::row_major(to_array(generate_numbers(640, a.type(), random), a.type(), device), {40, 16});
  const DenseMatrix y = DenseMatrix::uninitialized(a.type(), {a.shape().rows, 16}, device);
  multiply(a, x, y);
  const std::vector<float> first = y.elements().to_vector<float>();
  const int64_t allocations = device.context().pool().allocation_count();
  const int threads = omp_get_max_threads();
  for (int run = 0; run < 50; ++run) {
    omp_set_num_threads(run < 49 ? 1 + run % 5 : threads);
    multiply(a, x, y);
    EXPECT_TRUE(y.elements().to_vector<float>() == first);
  }
  EXPECT_EQ(device.context().pool().allocation_count(), allocations);
}

TEST_P(DenseProducts, RejectsInvalidArguments) {
  const Matrix a = Matrix::csr({2, 2}, array({0, 2, 3}), array({0, 1, 1}));
  const DenseMatrix x = make_dense(DenseValues(6), {2, 3});
  const DenseMatrix y = make_dense(DenseValues(6), {2, 3});
  EXPECT_THROWS_WITH(InvalidArgument, DenseMatrix(x.elements(), {2, 3}, 4, 1), "is not within 6 elements");
  EXPECT_THROWS_WITH(InvalidArgument, multiply(a, x, DenseMatrix(y.elements(), {2, 3}, 2, 1)),
                     "two elements to the same address");
  EXPECT_THROWS_WITH(InvalidArgument, multiply(a, make_dense(DenseValues(6), {3, 2}), y), "X must be 2 x 3, got 3 x 2");
  EXPECT_THROWS_WITH(InvalidArgument, multiply(a, make_dense(DenseValues(6), {2, 3}, Type::float64), y),
                     "type float32, got float64");
  EXPECT_THROWS_WITH(InvalidArgument, spmm(a, x, y, {.weights = make_dense(DenseValues(2), {2, 1})}),
                     "each of 3 entries");
  EXPECT_THROWS_WITH(InvalidArgument, spmm(a, x, y, {.weights = make_dense(DenseValues(6), {3, 2})}),
                     "must divide the 3 columns of Y, got 2");
  EXPECT_THROWS_WITH(InvalidArgument, spmm(a, x, y, {.winners = make_dense(DenseValues(6), {2, 3}, Type::int32)}),
                     "winners requires the reduction max or min, got sum");
  EXPECT_THROWS_WITH(InvalidArgument, sddmm(a.with_ids(array({0, 9, 1})), x, y, make_dense(DenseValues(3), {3, 1})),
                     "each of 10 ids");
  EXPECT_THROWS_WITH(InvalidArgument, sddmm(a.with_ids(array({0, 1, 1})), x, y, make_dense(DenseValues(3), {3, 1})),
                     "must be distinct");
}

}  // namespace
}  // namespace sparsa::test
