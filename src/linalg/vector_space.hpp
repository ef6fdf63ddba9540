// Fused vector operations with scalars on the device.
//
//   space.run(alpha = rho / curvature,  // A scalar statement.
//             r -= alpha * q,           // A vector statement.
//             rho = dot(r, r));         // A sum, which the next pass can use.
//
// One call is one pass over memory, with any number of statements, and takes one all-reduce if it has sums. In a single
// process it does not wait for the device. The scalar statements run first, in order, and then the vector statements
// run in order for each element. Results do not depend on timing or on the number of the host's threads.
#pragma once

#include "linalg/host_pass.hpp"
#include "linalg/vector_statement.hpp"
#include "sparsa/linalg/linear_operator.hpp"

namespace sparsa::detail::linalg {

/// Vectors of one size, type and device, and the scalars that are computed from them.
///
/// A vector interleaves `width` independent columns, such as the right-hand sides of a solve, and a scalar has a value
/// for each column.
class VectorSpace {
 public:
  /// `row_count` counts this rank's rows. `width` is a power of two up to `max_column_count`.
  VectorSpace(Type type, Device device, int64_t row_count, int width = 1, Communicator communicator = {});
  VectorSpace(const VectorSpace&) = delete;
  VectorSpace& operator=(const VectorSpace&) = delete;
  ~VectorSpace();

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] int64_t row_count() const { return row_count_; }
  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] int64_t element_count() const { return row_count_ * width_; }

  /// The fixed partition of the rows for sums: work-groups on a GPU, and tasks on the CPU.
  [[nodiscard]] const Grid& grid() const { return grid_; }

  [[nodiscard]] Array allocate_vector() const { return Array::uninitialized(type_, element_count(), device_); }
  [[nodiscard]] DeviceVector make_vector() const { return DeviceVector(allocate_vector()); }

  /// Returns `count` uninitialized scalars with the layout [index][column], for ArrayElement.
  [[nodiscard]] Array allocate_scalars(int64_t count) const {
    return Array::uninitialized(type_, count * width_, device_);
  }

  /// @throws Error if all slots are in use.
  [[nodiscard]] DeviceScalar make_scalar();

  /// The condition that selects the columns which vector statements update. The sums of other columns are undefined.
  /// Scalar statements run for all columns, and may assign to it.
  [[nodiscard]] const DeviceScalar& is_active() const { return is_active_; }

  /// Runs statements as one pass, on all columns.
  void run(const auto&... statements) { run_if(1, statements...); }

  /// Runs statements as one pass, which starts by setting `is_active` to `condition`.
  void run_if(const auto& condition, const auto&... statements) {
    code_.clear();
    (is_active_ = condition).encode(code_);
    (statements.encode(code_), ...);
    flush();
  }

  /// Runs the statements that have been encoded so far. A statement that cannot be fused calls it to split its pass.
  void flush();

  /// Computes y = A x for each column. With several columns, A must have a dense product.
  void multiply(const LinearOperator& a, const DeviceVector& x, const DeviceVector& y);

  /// Returns the real parts of a scalar. It waits for the device.
  [[nodiscard]] ColumnValues read(const DeviceScalar& scalar);

  /// Replaces the elements of a small array by their sums over the ranks. With several ranks, it waits for the device.
  void all_reduce(const Array& values) const;

  /// Makes the next pass go forward through memory. On a GPU, passes alternate their direction, so that each starts
  /// with what the previous one has left in the cache. The direction decides the order of a sum's terms.
  void reset_direction() { goes_backward_ = false; }

 private:
  void run_on_cpu();
  void launch_on_gpu();

  /// Copies the scalars to `host_buffer_`, with the pending sums added up and, if there are several ranks, all-reduced.
  void download_scalars();

  Type type_;
  Device device_;
  int64_t row_count_;
  int width_;
  Communicator communicator_;
  Grid grid_;
  std::array<Array, 2>
      buffers_;  // The first is current, and fused_pass.cl has its layout. The CPU has its sums in the second.
  Array host_buffer_;
  PassCode code_;
  std::unique_ptr<HostPassRunner> host_runner_;  // Null on a GPU.
  DeviceScalar is_active_{0};
  int scalar_count_ = 1;
  std::uint32_t pending_slots_ = 0;  // Bit i is set if the current buffer has only partial sums for slot i.
  bool goes_backward_ = false;
};

}  // namespace sparsa::detail::linalg
