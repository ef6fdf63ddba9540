#pragma once

#include <memory>

#include "sparsa/core/scalar.hpp"
#include "sparsa/device/array.hpp"

namespace sparsa {

namespace detail {
struct VectorStorage;
}

/// A vector on a device with a default value, the fill. The elements that differ from the fill are its entries.
///
/// The storage is dense or sparse, and operations switch between the two. That affects their cost, but never their
/// result. As with an Array, a copy refers to the same elements.
class Vector {
 public:
  struct Entries {
    Array indices;  ///< Ascending.
    Array values;
  };

  /// Creates a dense vector that shares `elements`.
  /// @throws InvalidArgument If the element type is unsupported, or cannot represent `fill`.
  explicit Vector(const Array& elements, Scalar fill = 0);

  /// Creates a dense vector whose elements all equal `fill`.
  /// @throws InvalidArgument If `type` is unsupported, or cannot represent `fill`.
  static Vector filled(std::int64_t size, Scalar fill, Type type, const Device& device = {});

  /// Creates a sparse vector on the device of `values`, from copies of both arrays.
  /// @param indices Distinct indices in [0, size), in any order.
  /// @throws InvalidArgument If an index is out of range or repeated, or the arrays differ in size.
  static Vector sparse(std::int64_t size, const Array& indices, const Array& values, Scalar fill = 0);

  /// Creates a sparse vector with one entry.
  /// @throws InvalidArgument If `index` is not in [0, size), or `type` cannot represent `value` or `fill`.
  static Vector single(std::int64_t size, std::int64_t index, Scalar value, Scalar fill, Type type,
                       const Device& device = {});

  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] Type type() const;
  [[nodiscard]] const Device& device() const;
  [[nodiscard]] Scalar fill() const;
  [[nodiscard]] bool is_sparse() const;

  /// Reads one element, and synchronizes the stream.
  /// @throws InvalidArgument If `index` is not in [0, size()).
  [[nodiscard]] Scalar operator[](std::int64_t index) const;

  /// Returns copies of the elements that differ from the fill, with their indices.
  [[nodiscard]] Entries entries() const;

  /// Converts this vector to dense storage, permanently, and returns the array that holds its elements from then on.
  [[nodiscard]] Array array();

  /// Returns a copy in the current storage format on `device`, or in dense or sparse storage on the same device.
  [[nodiscard]] Vector copy(const Device& device) const;
  [[nodiscard]] Vector to_dense() const;
  [[nodiscard]] Vector to_sparse() const;

  template <Element T>
  [[nodiscard]] std::vector<T> to_vector() const {
    return to_dense().array().to_vector<T>();
  }

  /// Internal.
  explicit Vector(detail::VectorStorage storage);
  [[nodiscard]] detail::VectorStorage& storage() const { return *storage_; }

 private:
  std::shared_ptr<detail::VectorStorage> storage_;
};

}  // namespace sparsa
