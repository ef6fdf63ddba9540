// Binds traced expressions and functions, monoids and semirings.
#include <nanobind/stl/optional.h>

#include "bindings.hpp"

namespace sparsa::python {

using namespace nb::literals;

void bind_expressions(nb::module_& module) {
  nb::enum_<Operation> operations(module, "Operation");
#define SPARSA_BIND(name, operands, rule) operations.value(#name, Operation::name);
  SPARSA_OPERATIONS(SPARSA_BIND)
#undef SPARSA_BIND

  nb::class_<Expression>(module, "Expression")
      .def(nb::init<Scalar>(), "number"_a)
      .def_static("argument", &Function::argument, "position"_a)
      .def(
          "apply", [](const Expression& a, Operation operation) { return apply(operation, a); }, "operation"_a)
      .def(
          "apply", [](const Expression& a, Operation operation, const Expression& b) { return apply(operation, a, b); },
          "operation"_a, "b"_a)
      .def(
          "select",
          [](const Expression& condition, const Expression& a, const Expression& b) { return select(condition, a, b); },
          "a"_a, "b"_a)
      .def("cast", [](const Expression& a, Type type) { return cast(a, type); }, "type"_a);

  nb::class_<Function>(module, "Function").def(nb::init<const Expression&, int>(), "result"_a, "arity"_a);
  nb::class_<Monoid>(module, "Monoid")
      .def(nb::init<const Function&, std::optional<Scalar>>(), "add"_a, "zero"_a.none());
  nb::class_<Semiring>(module, "Semiring")
      .def(nb::init<Monoid, Function>(), "add"_a, "multiply"_a)
      .def("product_type", &product_type, "values"_a, "x"_a);
}

}  // namespace sparsa::python
