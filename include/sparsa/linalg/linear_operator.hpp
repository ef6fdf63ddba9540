// The interface between matrices, preconditioners and solvers. docs/extending.md shows how to implement it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "sparsa/algorithms/distributed.hpp"
#include "sparsa/formats/block_matrix.hpp"
#include "sparsa/formats/dense_matrix.hpp"
#include "sparsa/formats/operator_matrix.hpp"
#include "sparsa/products/plan.hpp"

namespace sparsa {

/// A linear map of any kind. Every kind of matrix converts to it, and so does a subclass of `Implementation`.
///
/// Copies are cheap and refer to one implementation. If the communicator has several ranks, each call is collective,
/// and shapes and vectors are those of the calling rank.
class LinearOperator {
 public:
  class Implementation;

  struct Properties {
    Shape shape;
    Type type = Type::none;             ///< Vectors must have this type or a wider one. `none` accepts every type.
    std::optional<Device> device = {};  ///< Absent if the operator accepts vectors on any device.
    Communicator communicator = {};
    std::int64_t first_row = 0;  ///< The global index of this rank's first row.

    bool has_adjoint = false;
    bool has_dense_product = false;    ///< Whether `apply` takes a DenseMatrix.
    bool has_entries = false;          ///< Whether `assemble_csr` takes about as much memory as the operator.
    bool has_diagonal = false;         ///< Whether `extract_diagonal` is cheap enough for a default preconditioner.
    bool has_definite_blocks = false;  ///< Whether the operator has diagonal blocks that are known to be definite.
    bool may_vary = false;             ///< Whether it may be nonlinear or change between calls, as an inner solve does.
  };

  explicit LinearOperator(std::shared_ptr<const Implementation> implementation)
      : implementation_(std::move(implementation)) {}

  /// The operator shares the matrix's arrays.
  LinearOperator(const Matrix& a);
  LinearOperator(const Plan& a);
  LinearOperator(const BlockMatrix& a);
  LinearOperator(const OperatorMatrix& a);
  LinearOperator(const DistributedMatrix& a);

  [[nodiscard]] const Properties& properties() const;
  [[nodiscard]] Shape shape() const { return properties().shape; }
  [[nodiscard]] Type type() const { return properties().type; }
  [[nodiscard]] const Communicator& communicator() const { return properties().communicator; }

  /// Computes y = alpha A x + beta y, queued on y's stream. With beta = 0, y is only written.
  /// @throws InvalidArgument if the sizes, types or devices of `x` and `y` do not fit the operator, or they overlap.
  void apply(Scalar alpha, const Array& x, Scalar beta, const Array& y) const;
  void apply(const Array& x, const Array& y) const { apply(1, x, 0, y); }

  /// Gives access to the optional capabilities, as in `a->extract_diagonal()`.
  const Implementation* operator->() const { return implementation_.get(); }

  /// Returns the implementation if it is a `Derived`, and otherwise null.
  template <class Derived>
  [[nodiscard]] const Derived* target() const {
    return dynamic_cast<const Derived*>(implementation_.get());
  }

 private:
  std::shared_ptr<const Implementation> implementation_;
};

/// The base class of linear maps. A subclass must define `multiply`; the other functions are optional capabilities.
class LinearOperator::Implementation : public std::enable_shared_from_this<Implementation> {
 public:
  explicit Implementation(Properties properties) : properties_(std::move(properties)) {}
  Implementation(const Implementation&) = delete;
  Implementation& operator=(const Implementation&) = delete;
  virtual ~Implementation() = default;

  [[nodiscard]] const Properties& properties() const { return properties_; }

  /// Computes y = A x on y's stream, for contiguous vectors whose sizes, type and device have been checked.
  virtual void multiply(const Array& x, const Array& y) const = 0;

  /// Computes y = alpha A x + beta y for checked vectors with any strides. The default uses temporary vectors.
  virtual void multiply_add(Scalar alpha, const Array& x, Scalar beta, const Array& y) const;

  /// Computes Y = A X. It is called only if `has_dense_product` is set.
  virtual void multiply_dense(const DenseMatrix& x, const DenseMatrix& y) const;

  /// Returns the conjugate transpose. The default throws InvalidArgument.
  [[nodiscard]] virtual LinearOperator make_adjoint() const;

  /// Returns A'A + D², where `damping` is the diagonal of D or has no type. The operator must have been prepared.
  /// The default composes two products. The result has scratch memory, so only one thread at a time may apply it.
  [[nodiscard]] virtual LinearOperator make_normal_operator(const Array& damping) const;

  /// Returns the operator for many products with vectors of `type` on `device`'s stream, with any conversion of its
  /// values done once. The functions below then return arrays of that type on that stream.
  [[nodiscard]] virtual LinearOperator prepare(Type type, const Device& device) const;

  /// Returns the diagonal. The default takes it from `assemble_csr`.
  [[nodiscard]] virtual std::optional<Array> extract_diagonal() const;

  /// Returns a matrix with this operator's diagonal blocks of `block_size` rows, or for 0 with its natural blocks.
  /// The result may have off-diagonal blocks too. The default takes the blocks from `assemble_csr`.
  [[nodiscard]] virtual std::optional<BlockMatrix> extract_block_diagonal(std::int64_t block_size) const;

  /// Returns the entries as CSR. For a distributed operator, they are those of this rank's diagonal block.
  [[nodiscard]] virtual std::optional<Matrix> assemble_csr() const { return {}; }

  /// For a distributed operator, returns the block of this rank's rows and columns. Others return themselves.
  [[nodiscard]] virtual LinearOperator get_local_block() const { return LinearOperator(shared_from_this()); }

  /// Returns a snapshot with faster products, if there is one that repays its setup.
  /// @param includes_adjoint whether to set up the products with the adjoint too.
  [[nodiscard]] virtual std::optional<LinearOperator> make_plan(bool /*includes_adjoint*/) const { return {}; }

  /// Returns an operator that is safe to keep. A Matrix is copied. All other kinds return themselves.
  [[nodiscard]] virtual LinearOperator make_snapshot() const { return LinearOperator(shared_from_this()); }

  /// Returns the operator with a copy of `values`. A Matrix is left unchanged. The other kinds of matrix are updated in
  /// place, as by their `update_values`. The default throws InvalidArgument.
  [[nodiscard]] virtual LinearOperator replace_values(const Array& values) const;

  /// Returns whether writing to `array` could change the operator's values.
  [[nodiscard]] virtual bool overlaps(const Array& /*array*/) const { return false; }

 private:
  Properties properties_;
};

inline const LinearOperator::Properties& LinearOperator::properties() const { return implementation_->properties(); }

/// Returns the conjugate transpose, which shares the operator's memory.
/// @throws InvalidArgument if the operator has none.
inline LinearOperator adjoint(const LinearOperator& a) { return a->make_adjoint(); }

}  // namespace sparsa
