#include "device/primitives/primitives.hpp"

#include <algorithm>
#include <numeric>
#include <random>
#include <ranges>

#include "device/primitives/sort.hpp"
#include "support/devices.hpp"

namespace sparsa::test {
namespace {

class Primitives : public OnEachDevice {
 protected:
  /// Returns sizes around the tile boundaries of the GPU and the host.
  static std::vector<int64_t> get_sizes() {
    if (is_quick()) return {1, 4100};
    return {1, 2, 255, 3328, 3329, 4096, 4097, 65537, 300001};
  }

  template <class T>
  std::vector<T> random_below(int64_t bound, int64_t size) {
    std::vector<T> values(size);
    for (T& value : values) value = static_cast<T>(random_() % bound);
    return values;
  }

  template <class T>
  void check_scan(int64_t bound) {
    for (const int64_t size : get_sizes()) {
      std::vector<T> counts = random_below<T>(bound, size);
      const Array scanned = array(counts);
      std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), T{0});
      EXPECT_EQ(detail::counts_to_offsets(scanned), counts.back());
      ASSERT_EQ(scanned.to_vector<T>(), counts) << size;
    }
  }

  template <class T>
  void check_sort(int bits) {
    for (const int64_t size : get_sizes()) {
      const std::vector<T> keys = random_below<T>(int64_t{1} << bits, size);
      std::vector<int32_t> order(size);
      std::ranges::iota(order, 0);
      std::ranges::stable_sort(order, {}, [&](int32_t i) { return keys[i]; });
      const Array input = array(keys);
      const detail::Sorted sorted = detail::sort(input, bits);
      ASSERT_EQ(sorted.order.to_vector<int32_t>(), order) << size;
      EXPECT_EQ(sorted.keys.to_vector<T>(), detail::gather_elements(input, sorted.order).to_vector<T>());
      EXPECT_EQ(input.to_vector<T>(), keys);
    }
  }

  /// Runs `job` with the original positions as payload, and compares the result with std::stable_sort.
  static void check_job(detail::SortJob job) {
    const std::vector<int32_t> keys = job.keys.to_vector<int32_t>();
    job.order_type = Type::int32;
    const detail::SortResult sorted = detail::sort(job);
    std::vector<int32_t> order(keys.size());
    std::ranges::iota(order, 0);
    std::ranges::stable_sort(order, {}, [&](int32_t i) { return keys[i]; });
    EXPECT_TRUE(sorted.payloads[0].to_vector<int32_t>() == order) << job.max_key;
    if (job.returns_keys) {
      EXPECT_TRUE(sorted.keys.to_vector<int32_t>() == detail::gather_elements(keys, order).to_vector<int32_t>());
    }
    if (job.offset_type == Type::none) return;
    std::vector<int64_t> offsets(job.max_key + 2);
    for (const int32_t key : keys) ++offsets[key + 1];
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    EXPECT_TRUE(sorted.offsets.to_vector<int64_t>() == offsets) << job.max_key;
  }

 private:
  std::mt19937_64 random_{1};
};
TEST_ON_EACH_DEVICE(Primitives);
TEST_SUITE_LABELS(Primitives, kernel_sample);

TEST_P(Primitives, ExclusiveScanMatchesReference) {
  check_scan<int32_t>(100);
  check_scan<int64_t>(int64_t{1} << 40);
}

TEST_P(Primitives, SortIsStable) {
  for (const int bits : {0, 3, 19}) check_sort<int32_t>(bits);
  check_sort<int64_t>(is_quick() ? 9 : 41);
}

TEST_P(Primitives, SortReturnsOffsetsWithoutKeys) {
  for (const int64_t count : is_quick() ? std::vector<int64_t>{300} : std::vector<int64_t>{512, 70'001}) {
    // Squaring makes some keys absent and others frequent.
    std::vector<int32_t> keys = random_below<int32_t>(count, count == 512 ? 8192 : 9 * count);
    for (int32_t& key : keys) key = static_cast<int32_t>(int64_t{key} * key / count);
    check_job({.keys = array(keys), .max_key = count - 1, .returns_keys = false, .offset_type = Type::int64});
  }
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(Primitives, LargeSortPartitionsByHighestDigit) {
  // Three radix passes, with partitions of similar sizes, and then with most keys in one partition.
  for (const int32_t divisor : {1, 1024}) {
    std::vector<int32_t> keys = random_below<int32_t>(5'000'000, is_quick() ? 3 : 9000);
    for (const auto [i, key] : std::views::enumerate(keys)) key /= i % 1024 == 1 ? 1 : divisor;
    check_job({.keys = array(keys), .max_key = 4'999'999, .forces_partitioning = true});
  }
  if (is_quick()) return;
  // Two radix passes that discard their digits. Some partitions are empty, and the last non-empty one is partial.
  std::vector<int32_t> keys = random_below<int32_t>(20'001, 170'000);
  for (int32_t& key : keys) key = key < 600 || key / 2000 == 3 ? 20'000 : key;
  check_job({.keys = array(keys),
             .max_key = 20'000,
             .returns_keys = false,
             .offset_type = Type::int64,
             .forces_partitioning = true});
}

TEST_P(Primitives, SortHandlesManyRandomKeysWithPayloads) {
  if (is_quick()) GTEST_SKIP() << "requires many keys";
  const std::vector<int32_t> keys = random_below<int32_t>(100'003, 1'100'000);
  const std::vector<double> values = random_below<double>(1 << 30, std::ssize(keys));
  const detail::SortResult sorted = detail::sort({.keys = array(keys),
                                                  .max_key = 100'002,
                                                  .payloads = {Array(), Array(), array(values)},
                                                  .order_type = Type::int64,
                                                  .offset_type = Type::int32});
  std::vector<int64_t> order(keys.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return keys[i]; });
  ASSERT_TRUE(sorted.payloads[0].to_vector<int64_t>() == order);
  EXPECT_TRUE(sorted.payloads[2].to_vector<double>() == detail::gather_elements(values, order).to_vector<double>());
  const std::vector<int32_t> sorted_keys = detail::gather_elements(keys, order).to_vector<int32_t>();
  EXPECT_TRUE(sorted.keys.to_vector<int32_t>() == sorted_keys);
  EXPECT_TRUE(detail::expand_offsets(sorted.offsets, std::ssize(keys), Type::int32).to_vector<int32_t>() ==
              sorted_keys);
}

TEST_P(Primitives, CompactReturnsPositionsAndPrefixCounts) {
  const auto [positions, prefix_counts] = detail::compact(array({0, 1, 1, 0, 1, 7}));
  EXPECT_THAT(positions.to_vector<int>(), ElementsAre(1, 2, 4));
  EXPECT_THAT(prefix_counts.to_vector<int>(), ElementsAre(0, 0, 1, 2, 2, 3));
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(Primitives, OffsetsAndKeysAreInverses) {
  constexpr int64_t size = 5003;
  for (const auto& [segments, used] : {std::pair(1, 1), {9, 9}, {400, 400}, {20000, 20000}, {40000, 7}}) {
    std::vector<int32_t> keys = random_below<int32_t>(used, size);
    for (int32_t& key : keys) key = key * (segments / used) + segments / used / 2;
    std::ranges::sort(keys);
    std::vector<int64_t> counts(segments + 1);
    for (const int32_t key : keys) ++counts[key + 1];
    const Array offsets = detail::compress_sorted_keys(array(keys), segments, Type::int64);
    EXPECT_EQ(detail::find_max_segment_length(offsets), std::ranges::max(counts));
    std::partial_sum(counts.begin(), counts.end(), counts.begin());
    EXPECT_EQ(offsets.to_vector<int64_t>(), counts);
    EXPECT_EQ(detail::expand_offsets(offsets, size, Type::int32).to_vector<int32_t>(), keys);
    const Array wide_keys = detail::expand_offsets(offsets, size, Type::int64);
    EXPECT_EQ(detail::compress_sorted_keys(wide_keys, segments, Type::int64).to_vector<int64_t>(), counts);
    for (int64_t& count : counts) count = std::max<int64_t>(count - 1, 0);
    EXPECT_EQ(detail::compress_sorted_keys(array(keys).slice(1, size - 1), segments, Type::int64).to_vector<int64_t>(),
              counts);
  }
}

}  // namespace
}  // namespace sparsa::test
