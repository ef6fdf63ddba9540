#include "preconditioners/jacobi.hpp"

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "device/program.hpp"
#include "formats/blocks/block_structure.hpp"
#include "linalg/operator_checks.hpp"
#include "sparsa/products/blocks.hpp"

namespace sparsa::detail::preconditioning {
namespace {

static_assert(max_inverted_block_size <= 256, "a row's descriptor has 8 bits for the size of its block");

Program get_jacobi_kernels(Type type, const Device& device) { return {device, kernels::jacobi, {{{"Scalar", type}}}}; }

BlockMatrix invert_diagonal_blocks(const LinearOperator& a, const PreconditionerOptions& options) {
  const std::optional<BlockMatrix> blocks = a->extract_block_diagonal(options.block_size);
  if (!blocks) {
    fail(
        "{}: block Jacobi needs a matrix of blocks, or a matrix and a positive block_size, but block_size is {}; "
        "for cgnr it needs a BlockMatrix that is not transposed",
        options.operation, options.block_size);
  }
  return inverse_block_diagonal(*blocks);
}

}  // namespace

JacobiInverse::JacobiInverse(Array inverse_diagonal, PreconditionerOptions options)
    : PreconditionerBase({.shape = {inverse_diagonal.size(), inverse_diagonal.size()},
                          .type = inverse_diagonal.type(),
                          .device = inverse_diagonal.device()}),
      inverse_diagonal_(std::move(inverse_diagonal)),
      options_(std::move(options)) {}

void JacobiInverse::multiply(const Array& x, const Array& y) const {
  const Array factors = inverse_diagonal_.to(y.device());
  get_jacobi_kernels(y.type(), y.device())
      .for_each("multiply_by_diagonal", y.size(), factors.type() == y.type() ? factors : converted(factors, y.type()),
                x, y);
}

LinearOperator JacobiInverse::prepare(Type type, const Device& device) const {
  const Array factors = inverse_diagonal_.to(device);
  return LinearOperator(
      std::make_shared<JacobiInverse>(factors.type() == type ? factors : converted(factors, type), options_));
}

void JacobiInverse::update(const LinearOperator& a) {
  const std::optional<Array> diagonal = a->extract_diagonal();
  if (!diagonal) {
    fail("{}: a Jacobi preconditioner needs a matrix; for an operator, pass a preconditioner of your own",
         options_.operation);
  }
  get_jacobi_kernels(diagonal->type(), diagonal->device())
      .for_each("invert_diagonal", diagonal->size(), *diagonal, options_.must_be_definite, inverse_diagonal_);
}

std::shared_ptr<PreconditionerBase> make_jacobi(const LinearOperator& a, const PreconditionerOptions& options) {
  const Array inverse = Array::uninitialized(linalg::get_default_vector_type(a.type()), a.shape().rows,
                                             a.properties().device.value_or(Device()));
  auto jacobi = std::make_shared<JacobiInverse>(inverse, options);
  jacobi->update(a);
  return jacobi;
}

BlockJacobiInverse::BlockJacobiInverse(BlockMatrix inverse, const Array& row_descriptors, PreconditionerOptions options)
    : PreconditionerBase(describe_preconditioner(inverse)),
      inverse_(std::move(inverse)),
      row_blocks_{inverse_.values(), row_descriptors},
      options_(std::move(options)) {}

void BlockJacobiInverse::multiply(const Array& x, const Array& y) const { sparsa::multiply(inverse_, x, y); }

LinearOperator BlockJacobiInverse::prepare(Type type, const Device& device) const {
  return LinearOperator(std::make_shared<BlockJacobiInverse>(with_value_type(inverse_.to(device), type),
                                                             row_blocks_.row_descriptors, options_));
}

void BlockJacobiInverse::update(const LinearOperator& a) {
  row_blocks_.values.assign(invert_diagonal_blocks(a, options_).values());
}

std::shared_ptr<PreconditionerBase> make_block_jacobi(const LinearOperator& a, const PreconditionerOptions& options) {
  const BlockMatrix inverse = invert_diagonal_blocks(a, options);
  const int64_t row_count = a.shape().rows;
  const Array block_starts = inverse.structure().row_starts.to(inverse.device());
  const Array descriptors = Array::uninitialized(Type::int64, row_count, inverse.device());
  get_jacobi_kernels(inverse.type(), inverse.device())
      .for_each("compute_row_descriptors", row_count, expand_offsets(block_starts, row_count, Type::int32),
                block_starts, inverse.structure().positions(), descriptors);
  return std::make_shared<BlockJacobiInverse>(inverse, descriptors, options);
}

}  // namespace sparsa::detail::preconditioning
