#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "sparsa/device/array.hpp"
#include "sparsa/formats/block_matrix.hpp"
#include "sparsa/formats/matrix.hpp"
#include "sparsa/formats/oriented.hpp"

namespace sparsa {

namespace detail {
class PlanState;
}

/// A matrix in a lossless packed format that is optimized for products on its device.
///
/// A plan is a snapshot: the matrix may be modified or freed afterwards. Copies are cheap and share the packed data.
/// Several threads and streams may multiply by one plan concurrently.
///
/// The first product with the transpose or adjoint packs the transpose too, which roughly doubles the memory use. If
/// only A' is needed, use `plan(transposed(a))`.
class Plan : public Oriented {
 public:
  /// Internal. Call `plan` to create a plan.
  explicit Plan(std::shared_ptr<detail::PlanState> state);

  [[nodiscard]] Shape shape() const;
  [[nodiscard]] std::int64_t nnz() const;
  [[nodiscard]] Type type() const;
  [[nodiscard]] const Device& device() const;

  /// The device memory in use: the packed matrix, its workspace, and the packed transpose once that has been built.
  [[nodiscard]] std::int64_t nbytes() const;

  /// A short human-readable description of the chosen layout.
  [[nodiscard]] std::string describe() const;

  /// Replaces the values without analyzing the structure again. Products on other streams must have finished.
  ///
  /// @param values The new values, on any device, with the type and order of the planned matrix's `values()`. Host
  /// values are streamed through a small buffer.
  /// @throws InvalidArgument If the type or size of `values` differs, or if the planned matrix has no values.
  void update_values(const Array& values);

  /// Internal.
  [[nodiscard]] detail::PlanState& state() const { return *state_; }

 private:
  std::shared_ptr<detail::PlanState> state_;
};

/// Analyzes `a` and packs it on its device. 16-bit values are converted to float32.
///
/// @param vector_type The type of x and y to optimize for. The default is the value type of `a`, or float64 if `a` has
/// no values. Other vector types work too, but may be slower.
/// @throws InvalidArgument If `a` has more than 1.5 billion columns.
Plan plan(const Matrix& a, Type vector_type = Type::none);

/// Plans a block matrix. The plan's `update_values` takes values in the order of `a.values()`.
///
/// @param device The device of the plan, which may differ from that of `a`.
/// @param vector_type The type of x and y to optimize for. The default is the value type of `a`.
/// @throws InvalidArgument If `a` has more than 1.5 billion columns.
Plan plan(const BlockMatrix& a, const Device& device, Type vector_type = Type::none);
inline Plan plan(const BlockMatrix& a, Type vector_type = Type::none) { return plan(a, a.device(), vector_type); }

}  // namespace sparsa
