#include "device/kernel_signature.hpp"

#include "device/program.hpp"
#include "support/devices.hpp"

namespace sparsa::test {
namespace {

using detail::Argument;

/// Checks `arguments` against a kernel with these `parameters`, and returns the error message or "".
std::string check_launch(std::string_view parameters, std::initializer_list<Argument> arguments,
                         const detail::Specialization& specialization = {}) {
  try {
    detail::KernelSignature("axpy.cl", {"axpy", parameters}, specialization).check_arguments(arguments);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

Array make_one_element(Type type) { return Array::zeros(type, 1); }

TEST(KernelSignatures, CheckTheArgumentCount) {
  EXPECT_EQ(check_launch("Items items, Long step", {1, 2}), "");
  EXPECT_EQ(check_launch("Items items, Long step", {1}), "kernel axpy (axpy.cl): expected 2 arguments, got 1");
  EXPECT_EQ(check_launch("Items items, Long step", {1, 2, 3}), "kernel axpy (axpy.cl): expected 2 arguments, got 3");
}

TEST(KernelSignatures, DistinguishScalarsFromBuffers) {
  EXPECT_EQ(check_launch("Long step", {make_one_element(Type::int64)}),
            "kernel axpy (axpy.cl): parameter 0, `Long step`, expects a scalar of type int64, got an array of int64");
  EXPECT_THAT(check_launch("Long step", {Array()}), testing::EndsWith("got a null buffer"));
  for (const char* buffer : {"IN(Long) x", "OUT(Long) x", "IN_UNTYPED(Long) x", "IN(Tile) x"}) {
    EXPECT_THAT(check_launch(buffer, {0}), testing::EndsWith("got a scalar of type int64")) << buffer;
  }
}

TEST(KernelSignatures, ResolveAliases) {
  const auto check_axpy = [](const Argument& alpha, Type x_type) {
    return check_launch("Scalar alpha, IN(Scalar) x", {alpha, make_one_element(x_type)}, {{{"Scalar", Type::float32}}});
  };
  EXPECT_EQ(check_axpy({2, Type::float32}, Type::float32), "");
  EXPECT_THAT(check_axpy(2, Type::float32),
              testing::EndsWith("`Scalar alpha`, expects a scalar of type float32, got a scalar of type int64"));
  EXPECT_THAT(check_axpy({2, Type::float32}, Type::int32),
              testing::EndsWith("parameter 1, `IN(Scalar) x`, expects an array of float32, got an array of int32"));
}

TEST(KernelSignatures, CompareIntegersByWidth) {
  for (const auto& [parameter, type] : {std::pair("IN(Byte) x", Type::int8),
                                        {"IN(Byte) x", Type::boolean},
                                        {"IN(UShort) x", Type::int16},
                                        {"IN(UInt) x", Type::int32},
                                        {"OUT(Long) x", Type::uint64}}) {
    EXPECT_EQ(check_launch(parameter, {make_one_element(type)}), "");
  }
  EXPECT_NE(check_launch("IN(Int) x", {make_one_element(Type::int64)}), "");
  EXPECT_NE(check_launch("IN(UShort) x", {make_one_element(Type::float16)}), "");
}

TEST(KernelSignatures, AcceptBuffersThatAreEmptyUnusedOrUntyped) {
  const Array doubles = make_one_element(Type::float64);
  EXPECT_EQ(check_launch("IN(float) x, OUT(float) y", {Array(), doubles.slice(0, 0)}), "");
  EXPECT_EQ(check_launch("IN(Value) x", {doubles}, {{{"Value", Type::none}}}), "");
  EXPECT_EQ(check_launch("IN_UNTYPED(UInt) x, OUT_UNTYPED(Byte) y", {doubles, doubles}), "");
}

TEST(KernelSignatures, RequireIntegersForStructs) {
  EXPECT_EQ(check_launch("IN(Tile) tiles", {make_one_element(Type::int32)}), "");
  EXPECT_THAT(check_launch("IN(Tile) tiles", {make_one_element(Type::float32)}),
              testing::HasSubstr("expects an array of integers that holds Tile records"));
}

TEST(KernelSignatures, IncludeExtraParameters) {
  const char* parameters = "Long size, EXTRA_PARAMETERS";
  const detail::Specialization extra{.parameters = ", OUT(double) a0, Byte a1"};
  const Array doubles = make_one_element(Type::float64);
  EXPECT_EQ(check_launch(parameters, {1}), "");
  EXPECT_EQ(check_launch(parameters, {1, doubles, {true, Type::boolean}}, extra), "");
  EXPECT_THAT(check_launch(parameters, {1}, extra), testing::HasSubstr("expected 3 arguments"));
  EXPECT_THAT(check_launch(parameters, {1, doubles, 1}, extra), testing::HasSubstr("`Byte a1`"));
}

TEST(KernelSignatures, RejectParametersThatCannotBeChecked) {
  for (const char* parameter : {"MATRIX_PARAMETERS", "Long", "Tile tile", "PART(float) x"}) {
    EXPECT_THAT(check_launch(parameter, {1}), testing::HasSubstr("is neither a scalar")) << parameter;
  }
}

TEST(KernelSignatures, AcceptExplicitlyReinterpretedArrays) {
  const Array floats = Array::copy_of({1.0F});
  const Array bits = detail::reinterpret_elements(floats, Type::int32);
  EXPECT_THAT(bits.to_vector<int32_t>(), ElementsAre(0x3f800000));
  EXPECT_EQ(check_launch("IN(Int) x", {bits}), "");
  EXPECT_THROW(detail::reinterpret_elements(floats, Type::int64), InvalidArgument);
}

class CheckedLaunches : public OnEachDevice {};
TEST_ON_EACH_DEVICE(CheckedLaunches);

TEST_P(CheckedLaunches, MismatchThrowsBeforeTheKernelRuns) {
  const detail::Program program(device, detail::kernels::gather,
                                {{{"Element", Type::float32}, {"Position", Type::int32}}});
  const Array source = array({1.0F, 2.0F});
  const Array result = array({0.0F});
  EXPECT_THAT([&] { program.for_each("gather", 1, source, 1, array<int64_t>({1}), result); },
              testing::ThrowsMessage<Error>(
                  testing::StrEq("kernel gather (device/primitives/gather.cl): parameter 3, `IN(Position) positions`, "
                                 "expects an array of int32, got an array of int64")));
  EXPECT_THROW(program.for_each("gather", 1, source, 1, array({1})), Error);
  EXPECT_THAT([&] { program.for_each("missing", 1); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("gather.cl has no kernel named missing")));
  EXPECT_THAT(result.to_vector<float>(), ElementsAre(0));

  program.for_each("gather", 1, source, 1, array({1}), result);
  EXPECT_THAT(result.to_vector<float>(), ElementsAre(2));
}

}  // namespace
}  // namespace sparsa::test
