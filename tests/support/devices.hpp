#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sparsa/sparsa.hpp>
#include <string>
#include <vector>

#include "support/labels.hpp"

namespace sparsa::test {

using std::int32_t;
using std::int64_t;
using testing::ElementsAre;

/// Returns the devices in SPARSA_TEST_DEVICES, such as "cpu,opencl", or else the first device of each back end.
/// The tests of a listed device fail if it is missing.
std::vector<std::string> get_device_names();

/// Whether SPARSA_TEST_QUICK requests smaller inputs, for Oclgrind or a GPU sanitizer.
bool is_quick();

/// Base of the suites that TEST_ON_EACH_DEVICE instantiates for each device.
class OnEachDevice : public testing::TestWithParam<std::string> {
 protected:
  template <class T>
  Array array(std::initializer_list<T> elements) {
    return Array::copy_of(elements, device);
  }
  template <class T>
  Array array(const std::vector<T>& elements) {
    return Array::copy_of(elements, device);
  }

  Device device{GetParam()};
};

#define TEST_ON_EACH_DEVICE(Suite)                                           \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::ValuesIn(get_device_names()), \
                           [](const auto& test_info) { return test_info.param.substr(0, test_info.param.find(':')); })

/// Expects `statement` to throw an `Exception` whose message contains `substring`.
#define EXPECT_THROWS_WITH(Exception, statement, substring) \
  EXPECT_THAT([&] { statement; }, testing::ThrowsMessage<Exception>(testing::HasSubstr(substring)))

}  // namespace sparsa::test
