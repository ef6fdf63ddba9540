// Checks that the back ends agree on each operation. tests/python checks the semantics against NumPy.
#include <bit>

#include "core/dispatch.hpp"
#include "expressions/loop.hpp"
#include "support/reference.hpp"

namespace sparsa::test {
namespace {

using detail::TypeRule;

template <class T>
std::vector<T> make_edge_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> numbers{
      0, 1, 2, 7, 31, 32, 64, 100, Limits::max(), Limits::lowest(), static_cast<T>(Limits::max() / 3)};
  if constexpr (std::is_signed_v<T>) numbers.insert(numbers.end(), {-1, -2, -7});
  if constexpr (std::floating_point<T>) {
    numbers.insert(numbers.end(), {-T(0), T(0.1), T(-2.5), T(1) / 3, T(0x1p31), T(0x1p63), Limits::infinity(),
                                   -Limits::infinity(), Limits::quiet_NaN(), Limits::min()});
  }
  return numbers;
}

struct OperationResult {
  std::string name;
  bool is_exact;
  Array values;
};

/// Evaluates every operation that accepts T on every pair of edge values, in one kernel.
template <class T>
std::vector<OperationResult> evaluate_all_operations(const Device& device) {
  const std::vector<T> numbers = make_edge_values<T>();
  const int64_t count = std::ssize(numbers);
  const Array inputs = Array::copy_of(numbers, device);
  const Expression a = detail::load(inputs, detail::item() / count);
  const Expression b = detail::load(inputs, detail::item() % count);
  std::vector<OperationResult> results;
  detail::Loop loop;
  const auto add = [&](std::string_view name, bool is_exact, const Expression& value) {
    results.push_back({std::string(name), is_exact, Array::uninitialized(value.type(), count * count, device)});
    loop.store(results.back().values, detail::item(), value);
  };
  for (int i = 0; i <= static_cast<int>(Operation::erf); ++i) {
    const auto operation = static_cast<Operation>(i);
    const auto [name, operands, rule] = detail::get_operation_info(operation);
    if (std::floating_point<T> ? rule == TypeRule::bitwise || rule == TypeRule::integer
                               : rule == TypeRule::transcendental)
      continue;
    const bool is_exact = rule != TypeRule::transcendental && (std::integral<T> || operation != Operation::power);
    add(name, is_exact, operands == 1 ? apply(operation, a) : apply(operation, a, b));
  }
  add("an unfused product", true, a * b + a);
  for (const Type type : {Type::boolean, Type::int32, Type::uint64, Type::float32})
    add(name_of(type), true, cast(a, type));
  loop.run(device, count * count);
  return results;
}

class Operators : public OnEachDevice {};
TEST_ON_EACH_DEVICE(Operators);

TEST_P(Operators, ResultsMatchAcrossBackEnds) {
  if (is_quick()) GTEST_SKIP() << "Oclgrind simulates the arithmetic under test";
  for (const Type type : {Type::int32, Type::int64, Type::uint32, Type::uint64, Type::float32, Type::float64}) {
    detail::dispatch(detail::TypeList<int32_t, int64_t, uint32_t, uint64_t, float, double>{}, type, [&]<class T>() {
      const std::vector<OperationResult> expected = evaluate_all_operations<T>(Device());
      const std::vector<OperationResult> actual = evaluate_all_operations<T>(device);
      for (std::size_t i = 0; i < expected.size(); ++i) {
        detail::dispatch(detail::OperandTypes{}, expected[i].values.type(), [&]<class R>() {
          const std::vector<R> expected_values = expected[i].values.to_vector<R>();
          const std::vector<R> actual_values = actual[i].values.to_vector<R>();
          for (std::size_t k = 0; k < expected_values.size(); ++k) {
            const long double expected_value = expected_values[k];
            const long double actual_value = actual_values[k];
            const bool is_same =
                (actual_value == expected_value && std::signbit(actual_value) == std::signbit(expected_value)) ||
                (std::isnan(actual_value) && std::isnan(expected_value));
            const bool is_close =
                !expected[i].is_exact &&
                std::abs(actual_value - expected_value) <=
                    16 * std::numeric_limits<R>::epsilon() * std::abs(expected_value) + std::numeric_limits<R>::min();
            ASSERT_TRUE(is_same || is_close) << expected[i].name << " in " << name_of(type) << ", pair " << k << ": "
                                             << actual_value << ", not " << expected_value;
          }
        });
      }
    });
  }
}

TEST_P(Operators, DivisionIsDefinedForAllIntegers) {
  const Vector a(array({7, -7, INT32_MIN, 7}));
  const Vector b(array({0, 2, -1, -2}));
  EXPECT_THAT(map(std::divides<>(), a, b).to_vector<int32_t>(), ElementsAre(0, -3, INT32_MIN, -3));
  EXPECT_THAT(map(std::modulus<>(), a, b).to_vector<int32_t>(), ElementsAre(0, -1, 0, 1));
}

TEST_P(Operators, CapturedConstantsDoNotRecompile) {
  const Vector v(array({1.0, 2.0}));
  const auto add_shift = [&](double shift) {
    return map([shift](auto x) { return x + shift; }, v).to_vector<double>();
  };
  EXPECT_THAT(add_shift(0.5), ElementsAre(1.5, 2.5));
  const std::size_t modules = device.context().get_built_sources().size();
  EXPECT_THAT(add_shift(-3), ElementsAre(-2, -1));
  EXPECT_EQ(device.context().get_built_sources().size(), modules);
  EXPECT_THAT(map([](auto x) { return x - 0.5; }, v).to_vector<double>(), ElementsAre(0.5, 1.5));
}

TEST(Functions, FollowNumPyTypePromotion) {
  const auto get_result_type = [](const Function& f, Type a, Type b) {
    return map(f, Vector::filled(1, 1, a), Vector::filled(1, 1, b)).type();
  };
  EXPECT_EQ(get_result_type([](auto a, auto /*b*/) { return a * 0.5; }, Type::float32, Type::int32), Type::float32);
  EXPECT_EQ(get_result_type([](auto a, auto /*b*/) { return a + (int64_t{1} << 40); }, Type::int32, Type::int32),
            Type::int64);
  EXPECT_EQ(get_result_type(ops::plus, Type::uint32, Type::int32), Type::int64);
  EXPECT_EQ(get_result_type(ops::plus, Type::boolean, Type::boolean), Type::int64);
  EXPECT_EQ(get_result_type(ops::times, Type::float32, Type::int32), Type::float64);
  EXPECT_EQ(get_result_type(ops::logical_or, Type::float32, Type::int32), Type::boolean);
  EXPECT_THROWS_WITH(InvalidArgument, get_result_type(ops::plus, Type::uint64, Type::int32), "cast one of them");
  EXPECT_THROWS_WITH(InvalidArgument, get_result_type(std::bit_and<>(), Type::float32, Type::int32), "takes integers");
  EXPECT_THROWS_WITH(InvalidArgument, get_result_type(ops::identity, Type::int32, Type::int32), "takes 1 argument");
}

TEST(Functions, ComposeAndShareSubexpressions) {
  const Function doubled = [](auto x) { return x + x; };
  const Function doubled_repeatedly = [&](auto x) {
    for (int i = 0; i < 60; ++i) x = doubled(x);
    return x;
  };
  EXPECT_EQ(map(doubled_repeatedly, Vector::filled(300, 3, Type::int64))[299], int64_t{3} << 60);
}

TEST(Functions, EnforceSizeLimits) {
  const auto compose_repeatedly = [](int count, auto step) {
    return Function([&](auto x) {
      for (int i = 0; i < count; ++i) x = step(x);
      return x;
    });
  };
  const auto square = [](auto x) { return x * x; };
  EXPECT_EQ(map(compose_repeatedly(Function::max_steps - 1, square), Vector::filled(1, 1, Type::int32))[0], 1);
  EXPECT_THROWS_WITH(InvalidArgument, compose_repeatedly(Function::max_steps, square), "at most 1000 steps");
  EXPECT_THROWS_WITH(InvalidArgument, compose_repeatedly(1'000'000, square), "nested");
  EXPECT_THROWS_WITH(InvalidArgument, compose_repeatedly(33, [](auto x) { return x + 1; }), "at most 32 constants");
  const std::function<Expression(const Expression&, int)> build_tree = [&](const Expression& x, int depth) {
    return depth == 0 ? x : build_tree(x, depth - 1) + build_tree(x, depth - 1);
  };
  EXPECT_THROWS_WITH(InvalidArgument, build_tree(Function::argument(0), 60), "more than 100000 steps");
}

}  // namespace
}  // namespace sparsa::test
