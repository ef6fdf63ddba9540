#include "products/plan/values/packed_values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "device/primitives/primitives.hpp"
#include "device/program.hpp"
#include "device/staging.hpp"

namespace sparsa::detail::planning {
namespace {

constexpr int64_t segment_slots = 128;  // SEGMENT_SLOTS in source_map.cl

/// The flags that check_narrowing.cl sets: each one rules out a storage type.
enum NarrowingLoss : std::uint8_t {
  not_one = 1,
  not_int8 = 2,
  not_int16 = 4,
  not_float32 = 8,
  not_int32 = 16,
  not_real = 32
};

Program make_value_program(const Device& device, Type value_type, Type packed_type) {
  const Type packed = packed_type == Type::none ? value_type : packed_type;
  return {device, kernels::pack_values, {{{"Value", value_type}, {"Packed", packed}}}};
}

}  // namespace

Type find_narrowest_type(const Array& values) {
  // For most arrays, a short prefix already rules out every narrower type.
  constexpr int64_t prefix_size = 1 << 14;
  if (values.size() == 0) return Type::none;
  if (values.size() > prefix_size && find_narrowest_type(values.slice(0, prefix_size)) == values.type())
    return values.type();
  if (values.stride() != 1) return find_narrowest_type(converted(values, values.type()));
  const Device& device = values.device();
  const int64_t threads = device.backend() == Backend::cpu ? 1 : 32;
  const Array flags = Array::zeros(Type::int32, 1, device);
  Program(device, kernels::check_narrowing, {{{"Value", values.type()}}})
      .for_each("check_narrowing", divide_up(values.size(), 16 * threads) * threads, values, values.size(), threads,
                !is_integer(values.type()), flags);
  const int64_t loss_flags = read_index(flags, 0);
  for (const auto& [loss, type] : {std::pair(not_one, Type::none),
                                   {not_int8, Type::int8},
                                   {not_int16, Type::int16},
                                   {not_float32, Type::float32},
                                   {not_int32, Type::int32},
                                   {not_real, Type::float64}}) {
    if ((loss_flags & loss) == 0 && size_of(type) < size_of(values.type())) return type;
  }
  return values.type();
}

int64_t SlotGeometry::packet(Type type) const {
  return is_vectorized && type != Type::none ? std::gcd(width, 16 / size_of(type)) : 1;
}

PackedValues::PackedValues(const RowPartition& partition, const Array& sources, SlotGeometry geometry,
                           const Array& samples)
    : geometry_(geometry), first_row_(partition.first_row), slots_(sources.size()) {
  const Device& device = sources.device();
  const bool reordered = partition.order.type() != Type::none;
  const Program program(device, kernels::encode_sources,
                        {{{"Position", reordered ? partition.order.type() : Type::int32}}});
  segment_starts_ = Array::uninitialized(Type::int64, divide_up(slots_, segment_slots) + 1, device);
  for (const bool is_write_pass : {false, true}) {
    if (is_write_pass) opcodes_ = Array::uninitialized(Type::int8, counts_to_offsets(segment_starts_), device);
    program.for_each("encode_sources", segments(), sources, slots_, partition.first_entry, partition.order, reordered,
                     is_write_pass, segment_starts_, opcodes_);
  }
  samples_ = Array::uninitialized(Type::int64, samples.size(), device);
  program.for_each("locate_sources", samples.size(), samples, partition.first_entry, partition.order, reordered,
                   samples_);
}

/// Launches a kernel that uses FOR_EACH_SLOT, with 16 items per segment on a GPU and one on the CPU.
template <class... Args>
void PackedValues::for_each_slot(const Program& program, const char* kernel, const Args&... args) const {
  const int item_bits = program.device().backend() == Backend::cpu ? 0 : 4;
  program.for_each(kernel, segments() << item_bits, opcodes_, segment_starts_, slots_, item_bits, args...);
}

void PackedValues::reserve(Type type, int64_t size, const Device& device) {
  if (packed_.type() != type || packed_.size() != size) packed_ = Array::uninitialized(type, size, device);
}

/// Returns an array without a type if the layout's slots are in the order of the source map.
Array PackedValues::get_slot_permutation(const Device& device) const {
  return permutation_.count == 0 || permutation_.cached_slots.size() > 0 ? permutation_.cached_slots
                                                                         : permutation_.recompute(device);
}

/// The update of one PackedValues object, which receives the new values in batches.
class PackedValues::Update {
 public:
  Update(PackedValues& target, const Array& values, Type type, const Device& device)
      : target_(target),
        type_(type),
        program_(make_value_program(device, values.type(), type)),
        slots_(target.get_slot_permutation(device)) {
    if (needs_chunked_upload(values, device)) {
      batch_bits_ = ceil_log2(staging_chunk_bytes / size_of(values.type()));
      if (target.batch_masks_.size() == 0) {
        const Array batch_masks = Array::uninitialized(Type::int64, target.segments(), device);
        program_.for_each("compute_batch_masks", target.segments(), target.opcodes_, target.segment_starts_,
                          target.slots_, batch_bits_, batch_masks);
        target.batch_masks_ = batch_masks;
      }
    }
    // The comparison transfers host values a second time, so batched values are compared only if they were
    // lane-constant before this update.
    if (target.samples_.size() > 0 && (batch_bits_ == 0 || target.is_lane_constant_)) {
      lane_values_ = gather_elements(values, target.samples_.to(values.device())).copy(device);
      differs_ = Array::zeros(Type::int32, 1, device);
    }
  }

  [[nodiscard]] bool may_be_constant() const { return lane_values_.size() > 0; }

  void compare(const Array& batch, int64_t first) const {
    if (may_be_constant()) launch("compare_with_lane", batch, first, target_.geometry_.width, lane_values_, differs_);
  }

  /// Allocates the packed array once all batches have been compared. Returns whether the values must be packed.
  bool choose_encoding() {
    const Device& device = program_.device();
    const bool is_constant = may_be_constant() && read_index(differs_, 0) == 0;
    target_.reserve(is_constant ? lane_values_.type() : type_,
                    is_constant ? lane_values_.size() : std::max(target_.slots_, target_.permutation_.count), device);
    target_.is_lane_constant_ = is_constant;
    if (is_constant) target_.packed_.to(device).assign(lane_values_);
    return !is_constant;
  }

  void pack(const Array& batch, int64_t first) const {
    const SlotGeometry& geometry = target_.geometry_;
    if (target_.is_lane_constant_) return;
    launch("pack_values", batch, first, geometry.lanes, geometry.width, geometry.packet(type_), slots_, slots_.size(),
           target_.packed_);
  }

 private:
  template <class... Args>
  void launch(const char* kernel, const Array& batch, int64_t first, const Args&... args) const {
    target_.for_each_slot(program_, kernel, batch_bits_, target_.batch_masks_, first, batch.size(), batch, args...);
  }

  PackedValues& target_;
  Type type_;
  Program program_;
  Array slots_;
  int64_t batch_bits_ = 0;
  Array lane_values_;
  Array differs_;
};

void PackedValues::update(const std::vector<PackedValues*>& targets, const Array& values, Type type,
                          const Device& device) {
  std::vector<Update> updates;
  for (PackedValues* target : targets) {
    if (type != Type::none) {
      updates.emplace_back(*target, values, type, device);
    } else {
      target->packed_ = {};
      target->is_lane_constant_ = false;
    }
    target->permutation_.cached_slots = {};
  }
  const auto run_pass = [&](void (Update::*operation)(const Array&, int64_t) const) {
    upload_in_chunks(values, device, [&](const Array& batch, int64_t first) {
      for (const Update& update : updates) (update.*operation)(batch, first);
    });
  };
  if (std::ranges::any_of(updates, &Update::may_be_constant)) run_pass(&Update::compare);
  if (std::ranges::count_if(updates, &Update::choose_encoding) > 0) run_pass(&Update::pack);
}

void PackedValues::unpack(const Array& slot_rows, const Array& slot_columns, const UnpackedEntries& entries) const {
  const Array slots = get_slot_permutation(entries.rows.device());
  const auto in_map_order = [&](const Array& by_slot) {
    return slots.size() > 0 ? gather_elements(by_slot, slots) : by_slot;
  };
  for_each_slot(Program(entries.rows.device(), kernels::encode_sources, {{{"Position", entries.rows.type()}}}),
                "unpack_coordinates", in_map_order(slot_rows), in_map_order(slot_columns), first_row_, entries.rows,
                entries.columns);
  if (entries.values.type() == Type::none) return;
  const Type type = packed_.type();
  for_each_slot(make_value_program(entries.values.device(), entries.values.type(), type), "unpack_values",
                is_lane_constant_ ? 0 : geometry_.lanes, geometry_.width,
                type == Type::none ? 0 : geometry_.packet(type), slots, slots.size(), packed_, entries.values);
}

int64_t PackedValues::nbytes() const {
  return opcodes_.nbytes() + segment_starts_.nbytes() + batch_masks_.nbytes() + samples_.nbytes() + packed_.nbytes();
}

std::string PackedValues::describe() const {
  if (packed_.type() == Type::none) return "no values";
  return is_lane_constant_ ? "constant values" : fmt::format("{} values", name_of(packed_.type()));
}

}  // namespace sparsa::detail::planning
