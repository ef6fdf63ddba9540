#include "device/context.hpp"
#include "support/devices.hpp"

namespace sparsa::test {
namespace {

class Arrays : public OnEachDevice {};
TEST_ON_EACH_DEVICE(Arrays);
TEST_SUITE_LABELS(Arrays, sanitize_opencl);

TEST_P(Arrays, SlicesShareMemoryWithAnyStride) {
  const Array elements = array({0, 1, 2, 3, 4, 5, 6});
  EXPECT_THAT(elements.slice(1, 3, 2).to_vector<int>(), ElementsAre(1, 3, 5));
  EXPECT_THAT(elements.slice(6, 4, -2).slice(1, 2).to_vector<int>(), ElementsAre(4, 2));
  elements.slice(0, 3, 3).assign(Array::copy_of({7, 8, 9}));
  EXPECT_THAT(elements.to_vector<int>(), ElementsAre(7, 1, 2, 8, 4, 5, 9));
  EXPECT_THROWS_WITH(InvalidArgument, std::ignore = elements.slice(5, 3), "not all within 7");
}

TEST_P(Arrays, AssignsBetweenOverlappingSlices) {
  const Array elements = array({0, 1, 2, 3, 4});
  elements.slice(1, 4).assign(elements.slice(0, 4));
  EXPECT_THAT(elements.to_vector<int>(), ElementsAre(0, 0, 1, 2, 3));
}

TEST_P(Arrays, DistinguishesOverlapFromInterleaving) {
  const Array elements = Array::zeros(Type::float32, 10, device);
  EXPECT_TRUE(elements.slice(0, 5).overlaps(elements.slice(4, 5)));
  EXPECT_TRUE(elements.slice(0, 4, 2).overlaps(elements.slice(8, 3, -2)));
  EXPECT_FALSE(elements.slice(0, 5).overlaps(elements.slice(5, 5)));
  EXPECT_FALSE(elements.slice(0, 5, 2).overlaps(elements.slice(1, 5, 2)));
  EXPECT_FALSE(elements.overlaps(elements.copy(device)));
}

TEST_P(Arrays, ConvertsOnlyByPromotion) {
  EXPECT_THAT(array({1, -2}).converted(Type::float64).to_vector<double>(), ElementsAre(1, -2));
  EXPECT_THROWS_WITH(InvalidArgument, std::ignore = array({1.5}).converted(Type::int32), "does not promote");
  EXPECT_THROWS_WITH(InvalidArgument, std::ignore = array({1.5}).to_vector<float>(), "float64");
}

TEST_P(Arrays, RecoversFromFailedAllocation) {
  EXPECT_THROWS_WITH(OutOfMemory, Array::zeros(Type::float64, int64_t{1} << 45, device), "");
  EXPECT_THAT(Array::zeros(Type::int64, 2, device).to_vector<int64_t>(), ElementsAre(0, 0));
}

TEST_P(Arrays, PoolReusesMemoryOnlyOnSameStream) {
  if (std::getenv("SPARSA_NO_MEMORY_POOL") != nullptr) GTEST_SKIP() << "the memory pool is disabled";
  const auto allocate_on = [](const Device& stream) { return Array::zeros(Type::int32, 12345, stream).address().base; };
  void* const first = allocate_on(device);
  EXPECT_EQ(allocate_on(device), first);
  if (device.backend() == Backend::cpu) return;
  EXPECT_NE(allocate_on(device.new_stream()), first);
}

TEST(Devices, RejectsUnknownAndMissingDevices) {
  for (const char* name : {"gpu", "", "cuda:x", "cuda:-1", "cpu:1", "opencl:"}) {
    EXPECT_THROWS_WITH(InvalidArgument, Device{name}, "unknown device");
  }
  EXPECT_THROW(Device("cuda:99"), DeviceError);
  EXPECT_THROW(Device("opencl:99"), DeviceError);
  EXPECT_EQ(devices().front().name, "cpu");
}

TEST(Views, RejectsNullAndMisalignedPointers) {
  EXPECT_THROWS_WITH(InvalidArgument, Array::view(static_cast<float*>(nullptr), 2), "null pointer");
  double storage[2] = {};
  EXPECT_THROWS_WITH(InvalidArgument, Array::view({{storage, 4}, Type::float64, 1}, {}), "aligned to 8");
}

}  // namespace
}  // namespace sparsa::test
