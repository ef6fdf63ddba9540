// Validates the arguments of SDDMM and dispatches to the CPU or GPU implementation.
#include "core/fail.hpp"
#include "formats/dense_copy.hpp"
#include "formats/derived_cache.hpp"
#include "products/dense/dense_product.hpp"
#include "products/dense/operands.hpp"
#include "products/product.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa {
namespace detail::dense_products {
namespace {

/// The row and column of each entry in storage order, cached in the matrix.
struct SddmmCoordinates {
  SddmmCoordinates(const Matrix& a, const Device& device) {
    const Matrix coo = to_coo(a.to(device), EntryOrder::stored);
    rows = coo.rows();
    columns = coo.columns();
    device.synchronize();  // Products on other streams may follow.
  }

  Array rows;
  Array columns;
};

}  // namespace
}  // namespace detail::dense_products

void sddmm(const Matrix& a, const DenseMatrix& u, const DenseMatrix& v, const DenseMatrix& out,
           const SddmmOptions& options) {
  using namespace detail::dense_products;
  using namespace detail;
  const auto uses_argument = [&](int position) { return !options.combine || options.combine->uses(position); };
  const DenseMatrix& reference_operand = uses_argument(0) || !is_present(v) ? u : v;
  const Type stored_type = reference_operand.type();
  const int64_t width = reference_operand.shape().columns;
  if (!is_value(get_compute_type(stored_type)))
    fail("sddmm: U and V must be floating-point, int32 or int64, got {}", name_of(stored_type));
  if (uses_argument(0)) check_dense_operand("sddmm: U", u, {a.shape().rows, width}, stored_type, a);
  if (uses_argument(1)) check_dense_operand("sddmm: V", v, {a.shape().columns, width}, stored_type, a);
  check_id_matrix("sddmm: gate", options.gate, {a.shape().rows, width}, a);
  check_rows_by_id("sddmm: out", out, a);
  check_distinct_ids("sddmm", a);
  if (out.type() != stored_type && out.type() != get_compute_type(stored_type)) {
    fail("sddmm: out must have type {}, got {}", name_of(stored_type), name_of(out.type()));
  }
  const int64_t head_count = out.shape().columns;
  if (head_count == 0 ? width > 0 : width % head_count != 0)
    fail("sddmm: the number of heads (columns of out) must divide the {} columns of U and V, got {}", width,
         head_count);
  check_writable(out, "sddmm: out");
  for (const Array* input : {&a.parts().rows, &a.parts().columns, &a.ids(), &options.gate.elements()}) {
    if (out.elements().overlaps(*input)) fail("sddmm: out must not overlap gate, or the indices or ids of the matrix");
  }
  const std::optional<Expression> term =
      trace_combine_function(options.combine, get_compute_type(stored_type), "sddmm");
  if (a.nnz() == 0 || head_count == 0) return;

  const Device& device = out.device();
  const auto& [rows, columns] = a.derived().get<SddmmCoordinates>(a, device);
  const RowMajorOperand u_operand(uses_argument(0) ? u : DenseMatrix(), a, out, 0);
  const RowMajorOperand v_operand(uses_argument(1) ? v : DenseMatrix(), a, out, 1);
  const auto run_sddmm = device.backend() == Backend::cpu ? sample_products_on_cpu : sample_products_on_gpu;
  run_sddmm(
      {rows, columns, a.ids(), u_operand.matrix(), v_operand.matrix(), options.gate, out, stored_type, width, term});
}

}  // namespace sparsa
