// A least-significant-digit radix sort. A very large input is first partitioned by its most significant digit, and each
// partition is then sorted separately, which needs less scratch memory.
#include "device/primitives/sort.hpp"

#include <algorithm>
#include <ranges>

#include "device/primitives/primitives.hpp"
#include "device/program.hpp"

namespace sparsa::detail {
namespace backends {
namespace {

// With 8 or fewer partitions, the scratch memory of a sort that fills a GPU would still be too large for the memory
// pool.
constexpr int partition_bits = 6;
constexpr int64_t partition_count = 1 << partition_bits;

Array allocate_for_sort(const SortJob& job, Type type, int64_t size) {
  return Array::uninitialized(type, type == Type::none ? 0 : size, job.keys.device());
}

Payloads allocate_payloads(const SortJob& job, int64_t size) {
  return {allocate_for_sort(job, job.order_type != Type::none ? job.order_type : job.payloads[0].type(), size),
          allocate_for_sort(job, job.payloads[1].type(), size), allocate_for_sort(job, job.payloads[2].type(), size)};
}

/// A counting sort on the CPU, whose caches can hold a counter per key value, so that one pass suffices.
SortResult sort_by_counting(const SortJob& job) {
  const int64_t size = job.keys.size();
  SortResult result{allocate_for_sort(job, Type::none, 0), allocate_payloads(job, size), {}};
  result.offsets = Array::uninitialized(std::max(job.offset_type, index_type_for(size)), job.max_key + 2);
  sort_pass_on_host({{job.keys, job.payloads, {}}, result, 0, job.max_key + 1, job.order_type != Type::none});
  if (job.returns_keys) result.keys = expand_offsets(result.offsets, size, job.keys.type());
  return result;
}

/// The passes that sort by the keys' low `bits`.
struct RadixPasses {
  int bits;
  int count;
  bool drops_digits;

  /// The type of the keys after a pass that leaves `bits_left`.
  [[nodiscard]] Type get_key_type(const SortJob& job, int bits_left) const {
    if (bits_left == 0 && !job.returns_keys && (drops_digits || job.offset_type == Type::none)) return Type::none;
    return !drops_digits || bits_left > 16 ? job.keys.type() : bits_left > 8 ? Type::int16 : Type::int8;
  }
};

/// Runs the passes on `sorted`. Pass i writes its payloads to targets[i]. The last pass writes its keys to `last_keys`,
/// unless that is empty. If `generates_indices`, the first payload starts as each key's position.
SortResult run_passes(const SortJob& job, const RadixPasses& passes, SortResult sorted, bool generates_indices,
                      std::span<const Payloads> targets, const Array& last_keys = {}) {
  const Device device = sorted.keys.device();
  const int64_t size = sorted.keys.size();
  if (passes.drops_digits) sorted.offsets = Array::zeros(index_type_for(size), 2, device);
  for (int pass = 0, shift = 0; pass < passes.count; ++pass) {
    // Measured on graphs, it is faster for the wider digits to come last.
    const int digit_bits = (passes.bits - shift) / (passes.count - pass);
    const int bits_left = passes.bits - shift - digit_bits;
    const bool writes_last_keys = bits_left == 0 && last_keys.size() > 0;
    SortResult next{writes_last_keys ? last_keys : allocate_for_sort(job, passes.get_key_type(job, bits_left), size),
                    targets[pass],
                    {}};
    const int64_t buckets = int64_t{1} << (shift + digit_bits);
    if (passes.drops_digits) next.offsets = allocate_for_sort(job, index_type_for(size), buckets + 1);
    const SortPass step{.from = sorted,
                        .to = next,
                        .shift = passes.drops_digits ? 0 : shift,
                        .digits = int64_t{1} << digit_bits,
                        .generates_indices = pass == 0 && generates_indices,
                        .drops_digit = passes.drops_digits};
    device.backend() == Backend::cpu ? sort_pass_on_host(step) : sort_pass_on_gpu(step);
    sorted = next;
    shift += digit_bits;
  }
  return sorted;
}

std::vector<Payloads> make_alternating_targets(const Payloads& first, const Payloads& second, int count) {
  std::vector<Payloads> targets(count, first);
  for (int pass = 1; pass < count; pass += 2) targets[pass] = second;
  return targets;
}

SortResult sort_unpartitioned(const SortJob& job, const RadixPasses& passes) {
  const int64_t size = job.keys.size();
  // All passes alternate between two sets of payload buffers, because the pool would not cache the largest arrays.
  SortResult sorted =
      run_passes(job, passes, {job.keys, job.payloads, {}}, job.order_type != Type::none,
                 make_alternating_targets(allocate_payloads(job, size),
                                          allocate_payloads(job, passes.count > 1 ? size : 0), passes.count));
  if (passes.drops_digits) sorted.offsets = converted(sorted.offsets.slice(0, job.max_key + 2), job.offset_type);
  return sorted;
}

Payloads slice_payloads(Payloads payloads, int64_t first, int64_t size) {
  for (Array& payload : payloads) {
    if (payload.type() != Type::none) payload = payload.slice(first, size);
  }
  return payloads;
}

/// Sorts a partition in place, and returns its bucket offsets. For an odd number of passes to end in place, the first
/// writes to `second_scratch`; without that, the result is copied back.
Array sort_partition(const SortJob& job, const RadixPasses& passes, const SortResult& partition,
                     const Payloads& scratch, const std::optional<Payloads>& second_scratch) {
  const int64_t size = partition.keys.size();
  std::vector<Payloads> targets = make_alternating_targets(slice_payloads(scratch, 0, size), partition.payloads,
                                                           passes.count - (second_scratch ? 1 : 0));
  if (second_scratch) targets.insert(targets.begin(), slice_payloads(*second_scratch, 0, size));
  const bool keeps_keys = passes.get_key_type(job, 0) != Type::none;
  const SortResult sorted = run_passes(job, passes, partition, false, targets, keeps_keys ? partition.keys : Array());
  if (passes.count % 2 == 1 && !second_scratch) {
    for (const auto& [to, from] : std::views::zip(partition.payloads, sorted.payloads)) {
      if (from.type() != Type::none) to.assign(from);
    }
  }
  return sorted.offsets;
}

/// One pass moves all elements into the result, partitioned by the key bits above `passes.bits`. Each partition is then
/// sorted in place, so the scratch memory need only be as large as the largest partition.
SortResult sort_in_partitions(const SortJob& job, const RadixPasses& passes) {
  const Device& device = job.keys.device();
  const int64_t size = job.keys.size();
  const Type count_type = index_type_for(size);
  SortResult result{allocate_for_sort(job, passes.get_key_type(job, passes.bits), size), allocate_payloads(job, size),
                    allocate_for_sort(job, count_type, partition_count + 1)};
  const SortResult unsorted{job.keys, job.payloads, Array::zeros(count_type, 2, device)};
  sort_pass_on_gpu({unsorted, result, passes.bits, partition_count, job.order_type != Type::none});
  const std::vector<int64_t> starts = download_indices(result.offsets);
  const int64_t max_partition_size =
      std::ranges::max(std::views::zip_transform(std::minus(), starts | std::views::drop(1), starts));

  const Payloads scratch = allocate_payloads(job, max_partition_size);
  std::optional<Payloads> second_scratch;
  if (passes.count % 2 == 1 && max_partition_size <= size / 2) {
    second_scratch = allocate_payloads(job, max_partition_size);
  }
  if (passes.drops_digits) result.offsets = allocate_for_sort(job, job.offset_type, job.max_key + 2);
  for (int64_t partition = 0; partition < partition_count; ++partition) {
    const int64_t start = starts[partition];
    const int64_t count = starts[partition + 1] - start;
    const SortResult slice{result.keys.slice(start, count), slice_payloads(result.payloads, start, count), {}};
    Array offsets = count > 0 ? sort_partition(job, passes, slice, scratch, second_scratch) : Array();
    const int64_t first_key = partition << passes.bits;
    if (!passes.drops_digits || first_key > job.max_key) continue;
    const int64_t keys = std::min(int64_t{1} << passes.bits, job.max_key + 1 - first_key);
    if (count == 0) offsets = Array::zeros(Type::int32, keys + 1, device);
    Program(device, kernels::shift_offsets, {{{"From", offsets.type()}, {"To", job.offset_type}}})
        .for_each("shift_offsets", keys + 1, offsets, start, result.offsets.slice(first_key, keys + 1));
  }
  if (passes.get_key_type(job, 0) == Type::none) result.keys = {};
  return result;
}

/// Whether the scratch memory exceeds what the pool caches. Drivers allocate and free such blocks slowly, especially
/// when memory is nearly full.
bool exceeds_pool_capacity(const SortJob& job) {
  int64_t bytes = job.keys.nbytes() + job.keys.size() * size_of(job.order_type);
  for (const Array& payload : job.payloads) bytes += payload.nbytes();
  return bytes > job.keys.device().info().memory_bytes / MemoryPool::cache_divisor;
}

}  // namespace
}  // namespace backends

SortResult sort(const SortJob& job) {
  using namespace backends;
  const bool on_host = job.keys.device().backend() == Backend::cpu;
  const int64_t size = job.keys.size();
  if (on_host && job.max_key < size + (1 << 16)) return sort_by_counting(job);

  const int key_bits = static_cast<int>(8 * size_of(job.keys.type())) - 1;
  const int bits = std::clamp(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(job.max_key))), 1, key_bits);
  const int digit_bits = on_host ? 11 : 8;
  // A pass cannot run in place, so each partition needs at least two passes.
  const bool is_partitioned =
      !on_host && bits > partition_bits + digit_bits && (job.forces_partitioning || exceeds_pool_capacity(job));
  const int low_bits = is_partitioned ? bits - partition_bits : bits;
  const bool returns_offsets = job.offset_type != Type::none;
  // Splitting a bucket reads half a tile, so there must not be many more buckets than tiles.
  const bool drops_digits =
      !on_host && returns_offsets && !job.returns_keys && job.max_key < size / 8 && bits > digit_bits;
  const RadixPasses passes{low_bits, static_cast<int>(divide_up(low_bits, digit_bits)), drops_digits};
  SortResult sorted = is_partitioned ? sort_in_partitions(job, passes) : sort_unpartitioned(job, passes);
  if (returns_offsets && !drops_digits) {
    sorted.offsets = compress_sorted_keys(sorted.keys, job.max_key + 1, job.offset_type);
  }
  return sorted;
}

Sorted sort(const Array& keys, int bits) {
  const SortResult sorted =
      sort({.keys = keys, .max_key = (int64_t{1} << bits) - 1, .order_type = index_type_for(keys.size())});
  return {sorted.keys, sorted.payloads[0]};
}

}  // namespace sparsa::detail
