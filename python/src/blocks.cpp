// Binds BlockMatrix and its CSR view.
#include <nanobind/stl/pair.h>

#include "bindings.hpp"

namespace sparsa::python {

using namespace nb::literals;

void bind_blocks(nb::module_& module) {
  using Pair = std::pair<std::int64_t, std::int64_t>;
  const auto copy = nb::rv_policy::copy;
  bind_operator<BlockMatrix>(module, "BlockMatrix")
      .def_static(
          "from_cells",
          [](const Array& row_sizes, const Array& column_sizes, const Array& rows, const Array& columns,
             const Array& positions,
             const Array& values) { return BlockMatrix(row_sizes, column_sizes, {rows, columns, positions}, values); },
          "row_sizes"_a, "column_sizes"_a, "rows"_a, "columns"_a, "positions"_a, "values"_a, WithoutGil())
      .def_static(
          "from_bsr",
          [](Pair shape, Pair block_shape, const Array& offsets, const Array& columns, const Array& values) {
            return BlockMatrix::bsr({shape.first, shape.second}, {block_shape.first, block_shape.second}, offsets,
                                    columns, values);
          },
          "shape"_a, "block_shape"_a, "offsets"_a, "columns"_a, "values"_a, WithoutGil())
      .def_prop_ro("cell_count", &BlockMatrix::cell_count)
      .def_prop_ro("values", &BlockMatrix::values, copy)
      .def("to", &BlockMatrix::to, "device"_a, WithoutGil())
      .def("column_blocks", &BlockMatrix::column_blocks, "first"_a, "end"_a, WithoutGil())
      .def("update_values", &BlockMatrix::update_values, "values"_a, WithoutGil())
      .def("scale_columns", &BlockMatrix::scale_columns, "factors"_a, WithoutGil())
      .def(
          "multiply_normal",
          [](const BlockMatrix& jacobian, const Array& damping, const Device& device, nb::handle x, nb::handle y) {
            const Array x_view = import_array_view(x, device, false);
            const Array y_view = import_array_view(y, device, true);
            const nb::gil_scoped_release gil_release;
            const bool needs_no_conversion = damping.type() == Type::none || damping.type() == y_view.type();
            multiply_normal(jacobian, needs_no_conversion ? damping : damping.to(device).converted(y_view.type()),
                            x_view, y_view);
          },
          "damping"_a, "device"_a, "x"_a, "y"_a)
      .def("squared_column_norms", &squared_column_norms, WithoutGil())
      .def("normal_block_diagonal", &normal_block_diagonal, "damping"_a, WithoutGil())
      .def("diagonal", nb::overload_cast<const BlockMatrix&>(&diagonal), WithoutGil())
      .def("block_diagonal", nb::overload_cast<const BlockMatrix&>(&block_diagonal), WithoutGil())
      .def("inverse_block_diagonal", &inverse_block_diagonal, WithoutGil());

  nb::class_<CsrView>(module, "CsrView")
      .def(nb::init<const BlockMatrix&, const Device&>(), "blocks"_a, "device"_a, WithoutGil())
      .def_prop_ro("matrix", &CsrView::matrix, copy)
      .def_prop_ro("permutation", &CsrView::permutation, copy)
      .def("update_values", &CsrView::update_values, "values"_a, WithoutGil());
}

}  // namespace sparsa::python
