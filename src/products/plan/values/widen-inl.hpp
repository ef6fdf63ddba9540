// Reads packed values on the CPU. Highway compiles this file once per target, which requires the toggling guard.
#if defined(SPARSA_WIDEN_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPARSA_WIDEN_INL
#undef SPARSA_WIDEN_INL
#else
#define SPARSA_WIDEN_INL
#endif

#include <hwy/highway.h>

#include "products/host_arithmetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace sparsa::detail::planning::HWY_NAMESPACE {

constexpr int64_t prefetch_distance = 8192;  ///< In bytes.

template <class T, class Stored>
void widen_values(const void* packed, int64_t count, bool conjugates, T* HWY_RESTRICT to) {
  const auto* from = static_cast<const Stored*>(packed);
  for (int64_t i = 0; i < count; ++i) to[i] = widen_value<T>(from[i], conjugates);
}

/// Reads packed values of any type as `T`, so that the product loops are compiled for `T` alone.
template <class T>
class PackedValueReader {
 public:
  PackedValueReader(const Array& packed, bool conjugates)
      : packed_(static_cast<const std::byte*>(to_pointer(packed.address()))),
        element_bytes_(size_of(packed.type())),
        conjugates_(conjugates) {
    if (packed.type() == Type::none || (packed.type() == type_of<T> && !conjugates)) return;
    dispatch(PackedValueTypes{}, packed.type(), [this]<class Stored>() {
      if constexpr (WidensTo<Stored, T>) widen_ = &widen_values<T, Stored>;
    });
  }

  [[nodiscard]] int64_t element_bytes() const { return element_bytes_; }

  [[nodiscard]] bool widens() const { return widen_ != nullptr; }

  /// The address to prefetch while reading element `index`. It may lie past the end, which is safe for a prefetch.
  [[nodiscard]] const std::byte* prefetch_address(int64_t index) const {
    return packed_ != nullptr ? address(index) + prefetch_distance : nullptr;
  }

  /// Returns `count` values from index `first` on: in place if they need no conversion, and otherwise in `buffer`.
  /// Returns null if all values are 1.
  const T* read(int64_t first, int64_t count, T* buffer) const {
    if (widen_ == nullptr) return reinterpret_cast<const T*>(address(first));
    widen_(address(first), count, conjugates_, buffer);
    return buffer;
  }

 private:
  [[nodiscard]] const std::byte* address(int64_t index) const { return packed_ + index * element_bytes_; }

  const std::byte* packed_;
  int64_t element_bytes_;
  bool conjugates_;
  void (*widen_)(const void*, int64_t, bool, T*) = nullptr;
};

/// Uninitialized storage for `Size` elements. A plain array of std::complex would be zeroed on every call.
template <class T, int Size>
struct UninitializedBuffer {
  T* data() { return reinterpret_cast<T*>(bytes); }

  alignas(64) std::byte bytes[Size * sizeof(T)];
};

}  // namespace sparsa::detail::planning::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
