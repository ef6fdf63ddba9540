#include "device/primitives/primitives.hpp"
#include "device/program.hpp"

namespace sparsa::detail {
namespace backends {
namespace {

Program get_segment_kernels(const Device& device, Type offset) {
  return {device, kernels::segments, {{{"Offset", offset}}}};
}

}  // namespace
}  // namespace backends

void fill(const Array& array, std::uint8_t byte) {
  const Device& device = array.device();
  if (array.size() > 0) device.context().fill(device.native_stream(), array.address_for(device), byte, array.nbytes());
}

Array make_filled_array(Type type, int64_t size, std::uint8_t byte, const Device& device) {
  Array array = Array::uninitialized(type, size, device);
  fill(array, byte);
  return array;
}

void convert(const Array& from, const Array& to) {
  if (from.size() == 0) return;
  // Converting to the signed type of the same width gives the same bits, and needs fewer compiled kernels.
  const auto to_signed = [](Type type) {
    return type == Type::boolean  ? Type::int8
           : type == Type::uint32 ? Type::int32
           : type == Type::uint64 ? Type::int64
                                  : type;
  };
  const Type source = from.type() == Type::boolean ? Type::int8 : from.type();
  Program(from.device(), kernels::convert, {{{"From", source}, {"To", to_signed(to.type())}}})
      .for_each("convert_elements", from.size(), from, from.stride(), to, to.stride());
}

Array converted(const Array& from, Type type) {
  Array to = Array::uninitialized(type, from.size(), from.device());
  convert(from, to);
  return to;
}

Array gather_elements(const Array& from, const Array& positions) {
  Array to = Array::uninitialized(from.type(), positions.size(), from.device());
  Program(from.device(), kernels::gather, {{{"Element", from.type()}, {"Position", positions.type()}}})
      .for_each("gather", positions.size(), from, from.stride(), positions, to);
  return to;
}

int64_t read_index(const Array& indices, int64_t position) {
  const Array element = indices.slice(position, 1);
  return indices.type() == Type::int32 ? element.to_vector<int32_t>()[0] : element.to_vector<int64_t>()[0];
}

int64_t counts_to_offsets(const Array& counts) {
  exclusive_scan(counts);
  return read_index(counts, counts.size() - 1);
}

CompactionResult compact(const Array& flags) {
  const Array positions = Array::uninitialized(flags.type(), counts_to_offsets(flags), flags.device());
  backends::get_segment_kernels(flags.device(), flags.type())
      .for_each("list_set_flags", flags.size() - 1, flags, positions);
  return {positions, flags};
}

int64_t find_max_segment_length(const Array& offsets) {
  const Array max_length = Array::zeros(Type::int32, 1, offsets.device());
  backends::get_segment_kernels(offsets.device(), offsets.type())
      .for_each("find_max_length", offsets.size() - 1, offsets, max_length);
  return read_index(max_length, 0);
}

}  // namespace sparsa::detail
