#include <algorithm>

#include "device/primitives/primitives.hpp"
#include "device/primitives/sort.hpp"
#include "device/program.hpp"

namespace sparsa::detail {
namespace backends {
namespace {

/// Views a payload of 4- or 8-byte elements as integers. The sort only moves payloads, so types of one size can share
/// a compiled kernel.
Array view_as_integers(const Array& payload) {
  const int64_t bytes = size_of(payload.type());
  return reinterpret_elements(payload, bytes == 4 ? Type::int32 : bytes == 8 ? Type::int64 : payload.type());
}

}  // namespace
}  // namespace backends

void sort_pass_on_gpu(const SortPass& pass) {
  const Device& device = pass.from.keys.device();
  const int64_t size = pass.from.keys.size();
  std::array<std::size_t, 3> payload_order{0, 1, 2};
  std::ranges::stable_partition(payload_order, [&](std::size_t i) { return pass.to.payloads[i].type() != Type::none; });
  const auto from = [&](int i) { return backends::view_as_integers(pass.from.payloads[payload_order[i]]); };
  const auto to = [&](int i) { return backends::view_as_integers(pass.to.payloads[payload_order[i]]); };
  const int64_t max_element_bytes = std::max({int64_t{4}, size_of(pass.from.keys.type()), size_of(to(0).type()),
                                              size_of(to(1).type()), size_of(to(2).type())});

  const bool is_native = device.context().limits().has_native_warps;
  // Larger tiles write longer runs, which matters more than occupancy.
  const bool uses_large_tiles = is_native && device.context().limits().shared_bytes >= 96 * 1024;
  const int group_size = uses_large_tiles ? 512 : 256;
  const int64_t per_thread = (is_native ? 64 : 32) / max_element_bytes;
  const Type count_type = index_type_for(size);
  const Program program(device, kernels::sort,
                        {{{"Key", pass.from.keys.type()},
                          {"SortedKey", pass.to.keys.size() > 0 ? pass.to.keys.type() : pass.from.keys.type()},
                          {"Count", count_type},
                          {"First", to(0).type()},
                          {"Second", to(1).type()},
                          {"Third", to(2).type()}},
                         {{"GROUP_SIZE", group_size},
                          {"RESIDENT_GROUPS", uses_large_tiles ? 1 : 2},
                          {"PER_THREAD", per_thread},
                          {"MAX_ELEMENT_BYTES", max_element_bytes}}});
  const int64_t tile = group_size * per_thread;
  const int64_t tiles = divide_up(size, tile);
  const Array starts = Array::uninitialized(count_type, pass.digits * tiles, device);
  program.launch("count_digits", {tiles, group_size}, pass.from.keys, size, pass.shift, pass.digits, starts, tiles);
  exclusive_scan(starts);
  if (pass.to.offsets.size() > 0) {
    program.launch("split_buckets", {pass.from.offsets.size() - 1, group_size}, pass.from.keys, size, pass.digits,
                   starts, tiles, pass.from.offsets, pass.to.offsets);
  }
  program.launch("scatter_keys", {tiles, group_size, 2 * tile * max_element_bytes}, pass.from.keys, size, pass.shift,
                 pass.digits, starts, tiles, device.info().compute_units, pass.to.keys.size() > 0,
                 pass.drops_digit ? std::countr_zero(static_cast<unsigned>(pass.digits)) : 0, pass.to.keys,
                 pass.generates_indices, from(0), from(1), from(2), to(0), to(1), to(2));
}

}  // namespace sparsa::detail
