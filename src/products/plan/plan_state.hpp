#pragma once

#include <mutex>
#include <optional>

#include "device/workspace.hpp"
#include "products/plan/packed_matrix.hpp"
#include "sparsa/products/plan.hpp"

namespace sparsa::detail {

/// The state that all copies of a Plan share: the packed matrix, and its lazily built transpose and CSR forms.
class PlanState {
 public:
  PlanState(const IndirectValues& a, const planning::Tuning& tuning)
      : device_(a.pattern.device()), tuning_(tuning), forward_(a, tuning) {}

  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] const planning::PackedMatrix& forward() const { return forward_; }

  /// Returns the packed transpose, which the first call builds on `device`'s stream.
  [[nodiscard]] const planning::PackedMatrix& get_transpose(const Device& device);

  /// Returns the packed transpose if `a` is transposed, and otherwise the packed matrix.
  [[nodiscard]] const planning::PackedMatrix& get_packed(const Plan& a, const Device& device) {
    return a.is_transposed() ? get_transpose(device) : forward_;
  }

  /// Returns `a` as CSR, for dense operands and for semirings on the CPU. The result is cached, and update_values keeps
  /// it current.
  [[nodiscard]] Matrix get_csr(const Plan& a);

  /// Workspace for the float32 copies of 16-bit vectors.
  [[nodiscard]] const Workspace& widened_vectors() const { return widened_vectors_; }

  void update_values(const Array& values);
  [[nodiscard]] int64_t nbytes() const;

 private:
  Device device_;
  planning::Tuning tuning_;
  planning::PackedMatrix forward_;
  mutable std::mutex mutex_;
  std::optional<planning::PackedMatrix> transpose_;
  std::array<std::optional<Matrix>, 2> csr_cache_;  ///< Indexed by is_transposed().
  Workspace widened_vectors_;
};

namespace planning {

/// Reconstructs `a`, including its transposition and conjugation, as COO on `device`'s stream.
Matrix unpack_plan(const Plan& a, const Device& device);

}  // namespace planning
}  // namespace sparsa::detail
