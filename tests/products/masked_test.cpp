#include <algorithm>
#include <numeric>

#include "device/context.hpp"
#include "support/vectors.hpp"

namespace sparsa::test {
namespace {

class Masked : public OnEachDevice {
 protected:
  /// Calls `check(u's elements, u, v's elements, v)` for each pair of storages, with few entries and with many.
  /// Only the CPU tests every type, because the other back ends compile kernels for each.
  template <class Check>
  void for_each_pair(double u_fill, double v_fill, const Check& check) {
    std::vector<Type> types{Type::int32};
    if (device.backend() == Backend::cpu)
      types = {Type::int32, Type::int64, Type::uint32, Type::uint64, Type::float32, Type::float64};
    for (const Type type : types) {
      for (const double density : {0.02, 0.7}) {
        const Reals first = generate_elements(n, density, u_fill, random);
        Reals second = generate_elements(n, density, v_fill, random);
        for (int64_t i = 0; i < n; i += 3) second[i] = first[i] != u_fill ? 4 : second[i];
        for (const int storages : {0, 1, 2, 3}) {
          if (is_quick() && storages % 3 != 0) continue;
          SCOPED_TRACE(testing::Message() << name_of(type) << ", " << density << ", storages " << storages);
          check(first, make_dense_and_sparse(first, u_fill, type, device)[storages % 2], second,
                make_dense_and_sparse(second, v_fill, type, device)[storages / 2]);
        }
      }
    }
  }

  template <class Transform>
  static Reals transform_pairs(const Reals& u, const Reals& v, const Transform& function) {
    Reals result(u.size());
    std::ranges::transform(u, v, result.begin(), function);
    return result;
  }

  Random random{1};
  int64_t n = is_quick() ? 300 : 9000;
};
TEST_ON_EACH_DEVICE(Masked);

TEST_P(Masked, MaskPredicateAppliesToFillElements) {
  for (const Vector& mask : make_dense_and_sparse({0, 5, 0}, 0, Type::int32, device)) {
    Vector r(array({1, 1, 1}));
    assign(r, 9, {mask, [](auto m) { return m == 0; }});
    EXPECT_THAT(r.to_vector<int32_t>(), ElementsAre(9, 1, 9));
  }
}

TEST_P(Masked, AssignModifiesOnlySelectedElements) {
  for (const int threshold : {0, 4}) {
    for_each_pair(2, 0, [&](const Reals& old, Vector r, const Reals& selectors, const Vector& mask) {
      assign(r, 10, {mask, [threshold](auto m) { return m >= threshold; }}, ops::plus);
      EXPECT_EQ(to_reals(r),
                transform_pairs(old, selectors, [&](double a, double m) { return m >= threshold ? a + 10 : a; }));
      EXPECT_EQ(r.fill(), 2);
    });
  }
}

TEST_LABELS(kernel_sample);
TEST_P(Masked, UpdateReturnsChangedElements) {
  for (const double fill : {HUGE_VAL, 6.0}) {
    for_each_pair(7, fill, [&](const Reals& old, Vector r, const Reals& candidates, const Vector& values) {
      const Changes changes = update(r, values, ops::minimum);
      const Reals has_changed = transform_pairs(candidates, old, std::less<>());
      EXPECT_EQ(to_reals(r), transform_pairs(old, candidates, std::ranges::min));
      EXPECT_EQ(to_reals(changes.where), has_changed);
      EXPECT_EQ(to_reals(changes.values),
                transform_pairs(old, candidates, [&](double a, double b) { return b < a ? b : fill; }));
      EXPECT_EQ(count(changes.where), std::ranges::count(has_changed, 1));
    });
  }
}

TEST_P(Masked, MapFilterUnionAndIntersection) {
  const auto op = [](auto a, auto b) { return 10 * a + b; };
  for_each_pair(3, 0, [&](const Reals& a, const Vector& u, const Reals& b, const Vector& v) {
    const Vector mapped = map(op, u, v);
    EXPECT_EQ(to_reals(mapped), transform_pairs(a, b, op));
    EXPECT_EQ(mapped.fill(), 30);
    EXPECT_EQ(to_reals(filter(u, [](auto x) { return x < 5; })),
              transform_pairs(a, a, [](double x, double /*same*/) { return x < 5 ? x : 3; }));
    EXPECT_EQ(to_reals(union_of(u, v, op)), transform_pairs(a, b, [&](double x, double y) {
                return y == 0 ? x : x == 3 ? y : op(x, y);
              }));
    EXPECT_EQ(to_reals(intersection_of(u, v, op)),
              transform_pairs(a, b, [&](double x, double y) { return x != 3 && y != 0 ? op(x, y) : 3; }));
  });
}

TEST_P(Masked, ReduceAndCountIncludeFillElements) {
  for_each_pair(20, 0, [&](const Reals& a, const Vector& u, const Reals& b, const Vector& v) {
    EXPECT_EQ(reduce(u, ops::plus), std::reduce(a.begin(), a.end()));
    EXPECT_EQ(reduce(u, ops::maximum), 20);
    EXPECT_EQ(reduce(ops::times, {u, v}, ops::plus), std::inner_product(a.begin(), a.end(), b.begin(), 0.0));
    EXPECT_EQ(count(u), n - std::ranges::count(a, 20));
    EXPECT_EQ(count(u, [](auto x) { return x > 5; }), std::ranges::count_if(a, [](double x) { return x > 5; }));
  });
}

TEST_P(Masked, FloatSumIsIdenticalAcrossStoragesAndBackEnds) {
  Reals elements = generate_elements(3 * n, 0.05, 0, random);
  for (double& element : elements) element *= std::uniform_real_distribution<double>(-1, 1)(random);
  const Scalar expected = reduce(make_dense_and_sparse(elements, 0, Type::float32, Device())[0], ops::plus);
  EXPECT_NEAR(expected.as<double>(), std::reduce(elements.begin(), elements.end()), 1e-3);
  for (const Vector& v : make_dense_and_sparse(elements, 0, Type::float32, device))
    EXPECT_EQ(reduce(v, ops::plus), expected);
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(Masked, SparseVectorMemoryIsIndependentOfSize) {
  constexpr int64_t size = int64_t{1} << 50;
  Vector r = Vector::sparse(size, array<int64_t>({size - 1, 3}), array({1.0, 2.0}));
  assign(r, 5, Vector::sparse(size, array<int64_t>({3, 1 << 30}), array({true, true})), ops::plus);
  const auto [indices, values] = r.entries();
  EXPECT_THAT(indices.to_vector<int64_t>(), ElementsAre(3, 1 << 30, size - 1));
  EXPECT_THAT(values.to_vector<double>(), ElementsAre(7, 5, 1));
  EXPECT_EQ(r[size - 2], 0);
}

TEST_P(Masked, OperandsMayOverlapOrBeStrided) {
  std::vector<int32_t> numbers(2 * n);
  std::ranges::iota(numbers, 1);
  const Array all = array(numbers);
  Vector r(all.slice(2, n - 1, 2));
  assign(r, Vector(all.slice(0, n - 1, 2)), r);
  for (int64_t i = 2; i < 2 * n; i += 2) numbers[i] -= 2;
  EXPECT_EQ(all.to_vector<int32_t>(), numbers);
}

TEST(Vectors, SwitchStorageWithDensity) {
  Vector r = Vector::single(1000, 7, 1, 0, Type::int32);
  assign(r, 2, Vector::single(1000, 8, true, false, Type::boolean));
  EXPECT_TRUE(r.is_sparse());
  assign(r, 3, {r, ops::logical_not});
  EXPECT_FALSE(r.is_sparse());
  EXPECT_EQ(reduce(r, ops::plus), 1 + 2 + 3 * 998);
  EXPECT_TRUE(std::signbit(Vector(Array::copy_of({0.0, -0.0})).to_sparse()[1].as<double>()));
  EXPECT_THAT(ascending_order(Vector(Array::copy_of({5, 0, 5, 2}))).to_vector<int32_t>(), ElementsAre(1, 3, 0, 2));
}

TEST(Vectors, RejectLossyAndInvalidOperations) {
  Vector r = Vector::filled(3, 0, Type::int32);
  const Array two = Array::copy_of({1, 2});
  EXPECT_THROWS_WITH(InvalidArgument, Vector::sparse(3, Array::copy_of({1, 1}), two), "index 1 is listed twice");
  EXPECT_THROWS_WITH(InvalidArgument, Vector::sparse(2, two, two), "list of indices");
  EXPECT_THROWS_WITH(InvalidArgument, Vector(two, INFINITY), "int32 cannot hold");
  EXPECT_THROWS_WITH(InvalidArgument, assign(r, 0.5, r), "int32 cannot hold");
  EXPECT_THROWS_WITH(InvalidArgument, assign(r, 0.5, r, ops::times), "cast it");
  EXPECT_THROWS_WITH(InvalidArgument, assign(r, Vector::filled(3, INT64_MAX, Type::int64), r), "cast it");
  EXPECT_THROWS_WITH(InvalidArgument, assign(r, 1, Vector(two)), "got 3 and 2");
  EXPECT_THROWS_WITH(InvalidArgument, reduce(r, ops::minus), "associative");
  EXPECT_THROWS_WITH(InvalidArgument, reduce(r, {ops::plus, 1}), "zero must be 0, the identity of add");
  EXPECT_THROWS_WITH(InvalidArgument, reduce(r, [](auto a, auto b) { return a + b + a * b; }), "zero is required");
  const std::vector<int32_t> constants{1, 2, 3};
  Vector viewed{Array(constants)};
  EXPECT_THROWS_WITH(InvalidArgument, assign(viewed, 1, r), "read-only");
}

}  // namespace
}  // namespace sparsa::test
