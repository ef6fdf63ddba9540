// Binds Matrix.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

#include "bindings.hpp"

namespace sparsa::python {

using namespace nb::literals;

void bind_matrix(nb::module_& module) {
  const auto copy = nb::rv_policy::copy;
  auto matrix = bind_operator<Matrix>(module, "Matrix");
  // `major` holds the offsets of CSR or CSC, or the row indices of COO. `minor` holds the remaining indices.
  for (const auto& [name, factory] : {std::pair("csr", &Matrix::csr), {"csc", &Matrix::csc}, {"coo", &Matrix::coo}}) {
    matrix.def_static(
        name,
        [make = factory](std::pair<std::int64_t, std::int64_t> shape, const Array& major, const Array& minor,
                         const Array& values, bool validate) {
          return make({shape.first, shape.second}, major, minor, values,
                      validate ? Validation::check : Validation::skip);
        },
        "shape"_a, "major"_a, "minor"_a, "values"_a, "validate"_a, WithoutGil());
  }
  matrix.def_prop_ro("format", [](const Matrix& a) { return name_of(a.format()); })
      .def_prop_ro("offsets", &Matrix::offsets, copy)
      .def_prop_ro("rows", &Matrix::rows, copy)
      .def_prop_ro("columns", &Matrix::columns, copy)
      .def_prop_ro("values", &Matrix::values, copy)
      .def_prop_ro("ids", &Matrix::ids, copy)
      .def_prop_ro("is_sorted",
                   [](const Matrix& a) {
                     return (a.format() == Format::csc ? a.by_columns() : a.by_rows()) >= Sortedness::sorted;
                   })
      .def(
          "with_ids",
          [](const Matrix& a, const Array& ids, bool validate) {
            return a.with_ids(ids, validate ? Validation::check : Validation::skip);
          },
          "ids"_a, "validate"_a, WithoutGil())
      .def("with_values", &Matrix::with_values, "values"_a)
      .def("find_unsorted_entry", &Matrix::find_unsorted_entry, WithoutGil())
      .def("overlaps", &Matrix::overlaps, "array"_a)
      .def("to", &Matrix::to, "device"_a, WithoutGil())
      .def("multiply_warp_per_row", &multiply_on_stream<Matrix, Method::warp_per_row>, "device"_a, "alpha"_a, "x"_a,
           "beta"_a, "y"_a);
}

}  // namespace sparsa::python
