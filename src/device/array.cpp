#include "sparsa/device/array.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/fail.hpp"
#include "device/context.hpp"
#include "device/primitives/primitives.hpp"
#include "device/staging.hpp"

namespace sparsa {
namespace detail::backends {
namespace {

using std::int64_t;

/// Keeps byte counts far from overflow.
constexpr int64_t max_array_elements = int64_t{1} << 56;

void check_extent(Type type, int64_t size, int64_t stride) {
  if (type == Type::none && size != 0) fail("Array: size must be 0 if the type is none, got {}", size);
  if (size < 0) fail("Array: size must be >= 0, got {}", size);
  if (size > 1 && (stride > max_array_elements / size || stride < -max_array_elements / size)) {
    fail<OutOfMemory>("Array: size {} with stride {} spans more than 2^56 elements", size, stride);
  }
}

/// Copies `from` to `to`, between any two devices. Both arrays must be contiguous and nonempty.
void transfer(const Array& from, const Array& to) {
  const Device& source = from.device();
  const Device& target = to.device();
  if (source.shares_memory_with(target)) {
    source.synchronize();
    target.context().copy(target.native_stream(), from.address_for(target), to.address_for(target), to.nbytes());
  } else if (needs_chunked_upload(from, target)) {
    upload_in_chunks(from, target, [&](const Array& chunk, int64_t first) {
      target.context().copy(target.native_stream(), chunk.address(), to.slice(first, chunk.size()).address_for(target),
                            chunk.nbytes());
    });
  } else if (source.backend() == Backend::cpu) {
    const void* host = to_pointer(from.address());
    target.context().start_upload(target.native_stream(), host, to.address_for(target), to.nbytes());
    target.synchronize();
  } else if (target.backend() == Backend::cpu) {
    void* host = to_pointer(to.address());
    source.context().download(source.native_stream(), from.address_for(source), host, to.nbytes());
  } else {
    transfer(from.copy(Device()), to);
  }
}

}  // namespace
}  // namespace detail::backends

Array Array::uninitialized(Type type, int64_t size, const Device& device) {
  detail::backends::check_extent(type, size, 1);
  Array array;
  array.device_ = device;
  array.type_ = type;
  array.size_ = size;
  if (size > 0) {
    auto allocation =
        std::make_shared<detail::Allocation>(device.context().pool(), array.nbytes(), detail::get_stream_key(device));
    array.address_.base = allocation->memory();
    array.allocation_ = allocation.get();
    array.owner_ = std::move(allocation);
  }
  return array;
}

Array Array::zeros(Type type, int64_t size, const Device& device) {
  return detail::make_filled_array(type, size, 0, device);
}

Array Array::view(const ExternalMemory& memory, const Device& device) {
  detail::backends::check_extent(memory.type, memory.size, memory.stride);
  if (memory.size > 0) {
    if (memory.address.base == nullptr) detail::fail("Array::view: got a null pointer for {} elements", memory.size);
    // A GPU loads a complex number with one instruction; the host loads its real and imaginary parts separately.
    const bool is_loaded_by_parts = device.backend() == Backend::cpu && is_complex(memory.type);
    const int64_t alignment = size_of(memory.type) / (is_loaded_by_parts ? 2 : 1);
    const auto base = device.backend() == Backend::opencl ? 0 : reinterpret_cast<std::intptr_t>(memory.address.base);
    if ((base + memory.address.offset) % alignment != 0) {
      detail::fail("Array::view: {} elements on {} must be aligned to {} bytes", name_of(memory.type), device.name(),
                   alignment);
    }
  }
  Array array;
  array.device_ = device;
  array.address_ = memory.size > 0 ? memory.address : Address();
  array.type_ = memory.type;
  array.size_ = memory.size;
  array.stride_ = memory.size > 1 ? memory.stride : 1;
  array.read_only_ = memory.read_only;
  array.owner_ = memory.owner;
  return array;
}

Array Array::slice(int64_t first, int64_t count, int64_t step) const {
  detail::backends::check_extent(type_, count, step);
  const auto is_in_range = [&](int64_t index) { return index >= 0 && index < size_; };
  if (count > 0 ? !is_in_range(first) || !is_in_range(first + (count - 1) * step) : first < 0 || first > size_) {
    detail::fail("slice: {} elements from index {} with step {} are not all within {} elements", count, first, step,
                 size_);
  }
  Array view = *this;
  if (count > 0) view.address_.offset += first * stride_ * size_of(type_);
  view.size_ = count;
  view.stride_ = count > 1 ? stride_ * step : 1;
  return view;
}

Array Array::to(const Device& device) const {
  if (!device_.shares_memory_with(device)) return copy(device);
  Array view = *this;
  view.device_ = device;
  return view;
}

Array Array::as_read_only() const {
  Array view = *this;
  view.read_only_ = true;
  return view;
}

Array detail::reinterpret_elements(const Array& array, Type type) {
  if (size_of(type) != size_of(array.type_)) {
    fail("reinterpret_elements: {} and {} differ in size", name_of(array.type_), name_of(type));
  }
  Array view = array;
  view.type_ = type;
  return view;
}

Array Array::copy(const Device& device) const {
  Array result = uninitialized(type_, size_, device);
  result.assign(*this);
  return result;
}

Array Array::converted(Type type) const {
  if (promote(type_, type) != type) detail::fail("converted: {} does not promote to {}", name_of(type_), name_of(type));
  return detail::converted(*this, type);
}

void Array::assign(const Array& source) const {
  if (source.type_ != type_ || source.size_ != size_) {
    detail::fail("assign: the source has {} elements of {}, but the target has {} of {}", source.size_,
                 name_of(source.type_), size_, name_of(type_));
  }
  if (size_ == 0) return;
  if (read_only_ || stride_ == 0) detail::fail("assign: the target is read-only");
  Array contiguous = source;
  if (source.stride_ != 1 || overlaps(source)) contiguous = detail::converted(source, type_);
  if (stride_ == 1) {
    detail::backends::transfer(contiguous, *this);
  } else {
    detail::convert(contiguous.copy(device_), *this);
  }
  device_.synchronize();
}

bool Array::overlaps(const Array& other) const {
  if (size_ == 0 || other.size_ == 0 || !device_.shares_memory_with(other.device_)) return false;
  const bool by_handle = device_.backend() == Backend::opencl;
  if (by_handle && address_.base != other.address_.base) return false;
  struct Extent {
    int64_t begin, end, step, width;
  };
  const auto get_extent = [&](const Array& array) {
    const int64_t width = size_of(array.type_);
    const int64_t first =
        (by_handle ? 0 : reinterpret_cast<std::intptr_t>(array.address_.base)) + array.address_.offset;
    const int64_t last = first + (array.size_ - 1) * array.stride_ * width;
    return Extent{std::min(first, last), std::max(first, last) + width, std::abs(array.stride_) * width, width};
  };
  const Extent a = get_extent(*this);
  const Extent b = get_extent(other);
  if (a.end <= b.begin || b.end <= a.begin) return false;
  if (a.step != b.step || a.step == 0) return true;
  // Arrays of equal stride can interleave without overlapping, as two columns of a row-major matrix do.
  const int64_t phase = ((b.begin - a.begin) % a.step + a.step) % a.step;
  return phase < a.width || phase + b.width > a.step;
}

Address Array::address_for(const Device& user) const {
  return allocation_ != nullptr ? address_for(detail::get_stream_key(user)) : address_;
}

Address Array::address_for(const detail::StreamKey& stream_key) const {
  if (allocation_ != nullptr) allocation_->record_use(stream_key);
  return address_;
}

void* Array::pointer(Type expected) const {
  if (expected != type_)
    detail::fail("data: the array's element type is {}, not {}", name_of(type_), name_of(expected));
  if (device_.backend() == Backend::opencl) detail::fail("data: OpenCL memory has no pointer; use address()");
  return detail::to_pointer(address_);
}

}  // namespace sparsa
