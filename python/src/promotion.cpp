// Binds the type promotion rules. Each function returns None where Sparsa has no type for the result.
#include <nanobind/stl/optional.h>

#include "bindings.hpp"

namespace sparsa::python {

using namespace nb::literals;

void bind_promotion(nb::module_& module) {
  module.def("widen_to_value_type", &widen_to_value_type, "type"_a);
  module.def("widen_to_floating_type", &widen_to_floating_type, "type"_a);
  module.def("promote_for_product", &promote_for_product, "value_type"_a, "x_type"_a, "scalar_kind"_a);
  module.def("promote_for_solve", &promote_for_solve, "value_type"_a, "rhs_type"_a);
}

}  // namespace sparsa::python
