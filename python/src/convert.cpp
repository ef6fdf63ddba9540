// Binds the conversions between matrix formats and types.
#include <nanobind/stl/pair.h>

#include "bindings.hpp"

namespace sparsa::python {

using namespace nb::literals;

void bind_convert(nb::module_& module) {
  nb::enum_<Ids>(module, "Ids").value("keep", Ids::keep).value("drop", Ids::drop);
  nb::enum_<EntryOrder>(module, "EntryOrder")
      .value("row", EntryOrder::row)
      .value("column", EntryOrder::column)
      .value("id", EntryOrder::id)
      .value("stored", EntryOrder::stored);

  for (const auto& [name, convert] : {std::pair("to_csr", nb::overload_cast<const Matrix&, Ids>(&to_csr)),
                                      {"to_csc", &to_csc},
                                      {"sorted", &sorted},
                                      {"merged", &merged},
                                      {"without_zeros", &without_zeros}}) {
    module.def(name, convert, "matrix"_a, "ids"_a, WithoutGil());
  }
  module.def("to_coo", &to_coo, "matrix"_a, "order"_a, "ids"_a, WithoutGil());
  module.def("lower_triangle", &lower_triangle, "matrix"_a, "k"_a, "ids"_a, WithoutGil());
  module.def("upper_triangle", &upper_triangle, "matrix"_a, "k"_a, "ids"_a, WithoutGil());
  module.def("take_rows", &take_rows, "matrix"_a, "rows"_a, "ids"_a, WithoutGil());
  module.def("permuted", &permuted, "matrix"_a, "rows"_a, "columns"_a, "ids"_a, WithoutGil());
  module.def("with_value_type", nb::overload_cast<const Matrix&, Type>(&with_value_type), "matrix"_a, "type"_a,
             WithoutGil());
  module.def("with_index_type", &with_index_type, "matrix"_a, "index_type"_a, "offset_type"_a, WithoutGil());
  module.def("arrange_values", &arrange_values, "matrix"_a, "values"_a, "order"_a, WithoutGil());
  module.def("resolved", &resolved, "matrix"_a, WithoutGil());
  module.def("to_dense", &to_dense, "matrix"_a, WithoutGil());
  module.def("diagonal", nb::overload_cast<const Matrix&, std::int64_t>(&diagonal), "matrix"_a, "k"_a, WithoutGil());
  module.def(
      "from_dense",
      [](std::pair<std::int64_t, std::int64_t> shape, const Array& elements) {
        return from_dense({shape.first, shape.second}, elements);
      },
      "shape"_a, "elements"_a, WithoutGil());
}

}  // namespace sparsa::python
