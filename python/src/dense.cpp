// Binds DenseMatrix, SpMM and SDDMM.
#include <nanobind/stl/optional.h>

#include "bindings.hpp"

namespace sparsa::python {
namespace {

using namespace nb::literals;
using Pair = std::pair<std::int64_t, std::int64_t>;

template <class Operator>
void bind_dense_products(nb::module_& module) {
  module.def(
      "multiply_dense",
      [](Scalar alpha, const Operator& a, const DenseMatrix& x, Scalar beta, const DenseMatrix& y) {
        multiply(alpha, a, x, beta, y);
      },
      "alpha"_a, "a"_a, "x"_a, "beta"_a, "y"_a, WithoutGil());
  module.def(
      "spmm",
      [](const Operator& a, const DenseMatrix& x, const DenseMatrix& y, const std::optional<Function>& combine,
         Reduction reduction, const DenseMatrix& weights, const DenseMatrix& arg_indices,
         const DenseMatrix& arg_index_mask, std::optional<EntryOrder> order) {
        spmm(a, x, y, {combine, reduction, weights, arg_indices, arg_index_mask, order});
      },
      "a"_a, "x"_a, "y"_a, "combine"_a.none(), "reduction"_a, "weights"_a, "arg_indices"_a, "arg_index_mask"_a,
      "order"_a.none(), WithoutGil());
}

}  // namespace

void bind_dense(nb::module_& module) {
  nb::class_<DenseMatrix>(module, "DenseMatrix")
      .def(nb::init<>())
      .def_static("view", &import_dense_view, "array"_a, "device"_a, "writable"_a)
      .def_static(
          "row_major",
          [](const Array& elements, Pair shape) {
            return DenseMatrix::row_major(elements, {shape.first, shape.second});
          },
          "elements"_a, "shape"_a)
      .def(
          "allocate_like",
          [](const DenseMatrix& prototype, const Device& device) {
            return DenseMatrix::uninitialized(prototype.type(), prototype.shape(), device);
          },
          "device"_a, WithoutGil())
      .def("to", &DenseMatrix::to, "device"_a, WithoutGil())
      .def("assign", &DenseMatrix::assign, "source"_a, WithoutGil())
      .def(
          "set_zero",
          [](const DenseMatrix& matrix) {
            matrix.assign({Array::zeros(matrix.type(), 1, matrix.device()), matrix.shape(), 0, 0});
          },
          WithoutGil());

  nb::enum_<Reduction>(module, "Reduction")
      .value("sum", Reduction::sum)
      .value("mean", Reduction::mean)
      .value("max", Reduction::max)
      .value("min", Reduction::min);

  bind_dense_products<Matrix>(module);
  bind_dense_products<Plan>(module);
  module.def(
      "sddmm",
      [](const Matrix& a, const DenseMatrix& u, const DenseMatrix& v, const DenseMatrix& out,
         const std::optional<Function>& combine,
         const DenseMatrix& arg_index_mask) { sddmm(a, u, v, out, {combine, arg_index_mask}); },
      "a"_a, "u"_a, "v"_a, "out"_a, "combine"_a.none(), "arg_index_mask"_a, WithoutGil());
  module.def("has_distinct_ids", &has_distinct_ids, "a"_a, WithoutGil());
  module.def("id_count", &id_count, "a"_a, WithoutGil());
}

}  // namespace sparsa::python
