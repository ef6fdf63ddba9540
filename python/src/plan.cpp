// Binds Plan.
#include <nanobind/stl/string.h>

#include "bindings.hpp"

namespace sparsa::python {

using namespace nb::literals;

void bind_plan(nb::module_& module) {
  bind_operator<Plan>(module, "Plan")
      .def("describe", &Plan::describe)
      .def("update_values", &Plan::update_values, "values"_a, WithoutGil());
  module.def("plan", nb::overload_cast<const Matrix&, Type>(&plan), "matrix"_a, "vector_type"_a, WithoutGil());
  module.def("plan_blocks", nb::overload_cast<const BlockMatrix&, const Device&, Type>(&plan), "blocks"_a, "device"_a,
             "vector_type"_a, WithoutGil());
}

}  // namespace sparsa::python
