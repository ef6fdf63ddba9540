// Validates the arguments of SpMM and dispatches to the CPU or GPU implementation.
#include "core/fail.hpp"
#include "formats/dense_copy.hpp"
#include "products/dense/dense_product.hpp"
#include "products/dense/operands.hpp"
#include "products/plan/plan_state.hpp"
#include "products/product.hpp"

namespace sparsa {
namespace detail::dense_products {
namespace {

std::string_view get_reduction_name(Reduction reduction) {
  switch (reduction) {
    case Reduction::sum:
      return "sum";
    case Reduction::mean:
      return "mean";
    case Reduction::max:
      return "max";
    case Reduction::min:
      return "min";
  }
  return "unknown";
}

void check_spmm_output(const Matrix& a, const RowOutput& out, const SpmmOptions& options) {
  const DenseMatrix& y = out.y;
  const Type type = get_compute_type(y.type());
  if (!is_value(type)) fail("spmm: Y must be floating-point, int32 or int64, got {}", name_of(y.type()));
  check_dense_operand("spmm: Y", y, {a.shape().rows, y.shape().columns}, y.type(), a);
  check_id_matrix("spmm: winners", out.arg_indices, y.shape(), a);
  for (const DenseMatrix* output : {&y, &out.arg_indices}) {
    check_writable(*output, "spmm: Y or winners");
    check_no_overlap(output->elements(), a);
    for (const Array* input : {&options.weights.elements(), &options.gate.elements()}) {
      if (output->elements().overlaps(*input)) fail("spmm: Y and winners must not overlap weights or gate");
    }
  }
  const bool is_max_or_min = out.reduction == Reduction::max || out.reduction == Reduction::min;
  if (is_present(out.arg_indices) && !is_max_or_min) {
    fail("spmm: winners requires the reduction max or min, got {}", get_reduction_name(out.reduction));
  }
  if (is_present(options.gate) && out.reduction != Reduction::sum) {
    fail("spmm: gate requires the reduction sum, got {}", get_reduction_name(out.reduction));
  }
  if ((is_complex(type) && out.reduction != Reduction::sum) || (is_integer(type) && out.reduction == Reduction::mean)) {
    fail("spmm: the reduction {} is not defined for {}", get_reduction_name(out.reduction), name_of(type));
  }
  check_scalars(out.alpha, out.beta, type);
}

/// Whether the rows of `options.weights`, which must be present, are indexed by entry id instead of storage order.
bool has_weights_by_id(const Matrix& a, const SpmmOptions& options) {
  if (!options.weight_order && a.type() != Type::none && a.ids().type() != Type::none) {
    fail(
        "spmm: the matrix has both ids and values, so the order of the given values is ambiguous; pass "
        "order=\"stored\" if they are ordered like A.values, or order=\"id\" if by id (in C++, set weight_order)");
  }
  const EntryOrder order = options.weight_order.value_or(EntryOrder::id);
  if (order != EntryOrder::id && order != EntryOrder::stored)
    fail("spmm: weight_order must be id or stored, got EntryOrder({})", static_cast<int>(order));
  return order == EntryOrder::id;
}

/// If `rounds_weights`, real weights of any type are accepted for floating-point operands. Otherwise their type must
/// promote to that of the operands.
void run_spmm(const Matrix& a, const DenseMatrix& x_argument, const RowOutput& out, const SpmmOptions& options,
              bool rounds_weights) {
  check_spmm_output(a, out, options);
  const Device& device = out.y.device();
  const Type type = get_compute_type(out.y.type());
  const int64_t width = out.y.shape().columns;
  const auto uses_argument = [&](int position) { return !options.combine || options.combine->uses(position); };
  if (uses_argument(0)) check_dense_operand("spmm: X", x_argument, {a.shape().columns, width}, out.y.type(), a);
  check_id_matrix("spmm: gate", options.gate, {a.shape().columns, width}, a);
  if (is_present(options.gate)) check_distinct_ids("spmm with a gate", a);
  if (out.arg_indices.elements().overlaps(out.y.elements()) ||
      out.arg_indices.elements().overlaps(x_argument.elements())) {
    fail("spmm: winners must not overlap X or Y");
  }

  const bool has_weights = is_present(options.weights);
  const bool by_id = has_weights && has_weights_by_id(a, options);
  if (has_weights) check_rows_by_id("spmm: weights", options.weights, by_id ? a : a.with_ids({}));
  const DenseMatrix weights = !uses_argument(1) ? DenseMatrix()
                              : has_weights     ? options.weights
                                                : DenseMatrix::column(a.values());
  if (const int64_t head_count = weights.shape().columns;
      has_weights && uses_argument(1) && width > 0 && (head_count == 0 || width % head_count != 0)) {
    fail("spmm: the number of heads (columns of weights) must divide the {} columns of Y, got {}", width, head_count);
  }
  const Type weight_type = get_compute_type(weights.type());
  if (weight_type != Type::none &&
      (!is_value(weight_type) ||
       !(promote(weight_type, type) == type || (rounds_weights && is_floating(type) && !is_complex(weight_type))))) {
    fail("spmm: weights of type {} cannot be converted to the type of X and Y, {}", name_of(weights.type()),
         name_of(out.y.type()));
  }
  std::optional<Expression> term = trace_combine_function(options.combine, type, "spmm");
  // A combine function that returns x equals the product with weights of 1.
  if (term && term->node()->kind == NodeKind::parameter && uses_argument(0)) term.reset();
  if (a.shape().rows == 0 || width == 0) return;

  const RowWorkList& work = RowWorkList::get_cached(a, device);
  const RowMajorOperand x(uses_argument(0) ? x_argument : DenseMatrix(), a, out.y, 0);
  const RowSegmentSums segments(work, out);
  const auto multiply = device.backend() == Backend::cpu ? multiply_dense_on_cpu : multiply_dense_on_gpu;
  multiply({work, out, segments, x.matrix(), weights, by_id && a.ids().type() != Type::none,
            !has_weights && a.is_conjugated(), a.ids(), options.gate, term});
  segments.reduce_and_store();
}

}  // namespace
}  // namespace detail::dense_products

void multiply(Scalar alpha, const Matrix& a, const DenseMatrix& x, Scalar beta, const DenseMatrix& y) {
  detail::dense_products::run_spmm(a, x, {y, alpha, beta}, {}, false);
}

void multiply(Scalar alpha, const Plan& a, const DenseMatrix& x, Scalar beta, const DenseMatrix& y) {
  multiply(alpha, a.state().get_csr(a), x, beta, y);
}

void spmm(const Matrix& a, const DenseMatrix& x, const DenseMatrix& y, const SpmmOptions& options) {
  detail::dense_products::run_spmm(a, x, {y, 1, 0, options.reduction, options.winners}, options, true);
}

void spmm(const Plan& a, const DenseMatrix& x, const DenseMatrix& y, const SpmmOptions& options) {
  using namespace detail::dense_products;
  if (is_present(options.weights) || is_present(options.winners) || is_present(options.gate)) {
    detail::fail(
        "spmm: weights, winners and gate (the gradients of max and min) need entry ids, but a plan has no ids; pass "
        "the Matrix");
  }
  spmm(a.state().get_csr(a), x, y, options);
}

}  // namespace sparsa
