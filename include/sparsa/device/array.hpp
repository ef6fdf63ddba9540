#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <vector>

#include "sparsa/core/type.hpp"
#include "sparsa/device/device.hpp"

namespace sparsa {

class Array;

namespace detail {
class Allocation;
struct StreamKey;

/// Views the bits of `array` as elements of `type`, which must have the same size.
Array reinterpret_elements(const Array& array, Type type);
}  // namespace detail

/// The location of an array's first element: a pointer or a `cl_mem`, and an offset from it in bytes.
struct Address {
  void* base = nullptr;
  std::int64_t offset = 0;
};

/// Describes memory that the caller owns, for `Array::view`, which also has an overload for typed pointers.
struct ExternalMemory {
  Address address;
  Type type = Type::none;
  std::int64_t size = 0;
  std::int64_t stride = 1;  ///< In elements. It may be negative.
  bool read_only = false;
  std::shared_ptr<const void> owner = nullptr;  ///< Kept alive as long as the array or a copy of it exists.
};

/// A contiguous container or span in host memory, of a supported element type.
template <class Range>
concept HostRange = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                    Element<std::ranges::range_value_t<Range>>;

/// A one-dimensional array on a device. It either owns its memory or views the caller's.
/// Like `std::span`, a copy refers to the same elements, and `const` does not protect them.
class Array {
 public:
  /// An empty array of `Type::none`, which represents the absent values of a pattern.
  Array() = default;

  /// A view of a `std::vector`, `std::span` or the like, on the CPU. A temporary container does not convert.
  template <HostRange Range>
    requires std::ranges::borrowed_range<Range>
  Array(Range&& range)  // NOLINT(bugprone-forwarding-reference-overload): the concept excludes Array
      : Array(view(std::ranges::data(range), std::ranges::ssize(range))) {}

  /// Allocates `size` elements of `type` on `device`.
  /// @throws InvalidArgument if `size` is negative, or is positive and `type` is `Type::none`.
  /// @throws OutOfMemory if the allocation fails.
  static Array uninitialized(Type type, std::int64_t size, const Device& device = {});

  /// Allocates as `uninitialized` does, and queues the zeroing of the elements on `device`'s stream.
  static Array zeros(Type type, std::int64_t size, const Device& device = {});

  /// Copies a host container or an initializer list to `device`.
  template <HostRange Range>
  static Array copy_of(const Range& range, const Device& device = {}) {
    return Array(range).copy(device);
  }
  template <Element T>
  static Array copy_of(std::initializer_list<T> elements, const Device& device = {}) {
    return Array(elements).copy(device);
  }

  /// A view of host memory, or of CUDA memory if `device` is a CUDA device. It is read-only if T is const.
  /// @param stride The distance between consecutive elements, in elements.
  template <Element T>
  static Array view(T* first, std::int64_t size, const Device& device = {}, std::int64_t stride = 1) {
    void* base = const_cast<std::remove_const_t<T>*>(first);
    return view({{base, 0}, type_of<T>, size, stride, std::is_const_v<T>}, device);
  }

  /// A view of memory on `device`, which may be a `cl_mem`.
  /// @throws InvalidArgument if the size is negative, or a nonempty view is untyped, null or misaligned.
  static Array view(const ExternalMemory& memory, const Device& device);

  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::int64_t stride() const { return stride_; }
  [[nodiscard]] std::int64_t nbytes() const { return size_ * size_of(type_); }
  [[nodiscard]] bool read_only() const { return read_only_; }

  /// A view of these elements that operations reject as an output.
  [[nodiscard]] Array as_read_only() const;
  [[nodiscard]] Address address() const { return address_; }

  /// The host or CUDA pointer to the first element.
  /// @throws InvalidArgument if T is not the element type, or the array is on an OpenCL device.
  template <Element T>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(pointer(type_of<T>));
  }

  /// A view of the `count` elements `first`, `first + step` and so on. `step` may be zero or negative.
  /// @throws InvalidArgument if an element is out of range.
  [[nodiscard]] Array slice(std::int64_t first, std::int64_t count, std::int64_t step = 1) const;

  /// Returns the array on `device` and its stream: a view if the devices share memory, and otherwise a copy.
  [[nodiscard]] Array to(const Device& device) const;

  /// A contiguous copy on `device` that owns its memory. Blocks until the copy is complete.
  [[nodiscard]] Array copy(const Device& device) const;

  /// A contiguous copy converted to `type`, queued on the array's stream.
  /// @throws InvalidArgument if the element type does not promote to `type`.
  [[nodiscard]] Array converted(Type type) const;

  /// Overwrites the elements with those of `source`, which may be on any device. Blocks until the copy is complete.
  /// @throws InvalidArgument if the types or sizes differ, or this array is read-only or has stride 0.
  void assign(const Array& source) const;

  /// Copies the elements to the host.
  /// @throws InvalidArgument if T is not the element type.
  template <Element T>
  [[nodiscard]] std::vector<T> to_vector() const {
    if constexpr (std::same_as<T, bool>) {
      const Array on_host = copy(Device());
      return std::vector<bool>(on_host.data<bool>(), on_host.data<bool>() + size_);
    } else {
      std::vector<T> elements(static_cast<std::size_t>(size_));
      Array(elements).assign(*this);
      return elements;
    }
  }

  /// Whether the arrays have any byte in common. If their strides differ, it is enough that their address ranges
  /// intersect.
  [[nodiscard]] bool overlaps(const Array& other) const;

  /// Internal: returns the address, and records that `user`'s stream accesses the memory, so that the memory pool does
  /// not reuse it too early.
  [[nodiscard]] Address address_for(const Device& user) const;
  [[nodiscard]] Address address_for(const detail::StreamKey& stream_key) const;

 private:
  friend Array detail::reinterpret_elements(const Array& array, Type type);

  [[nodiscard]] void* pointer(Type expected) const;

  Device device_;
  Address address_;
  std::int64_t size_ = 0;
  std::int64_t stride_ = 1;
  Type type_ = Type::none;
  bool read_only_ = false;
  std::shared_ptr<const void> owner_;
  detail::Allocation* allocation_ = nullptr;  // Null for a view.
};

}  // namespace sparsa
