// Binds Vector, the masked and element-wise operations, semiring products and graph algorithms.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"

namespace sparsa::python {
namespace {

using namespace nb::literals;
using nb::overload_cast;

void bind_vector(nb::module_& module) {
  nb::class_<Vector>(module, "Vector")
      .def(nb::init<const Array&, Scalar>(), "elements"_a, "fill"_a)
      .def_static("filled", &Vector::filled, "size"_a, "fill"_a, "type"_a, "device"_a, WithoutGil())
      .def_static("sparse", &Vector::sparse, "size"_a, "indices"_a, "values"_a, "fill"_a, WithoutGil())
      .def_static("single", &Vector::single, "size"_a, "index"_a, "value"_a, "fill"_a, "type"_a, "device"_a,
                  WithoutGil())
      .def_prop_ro("size", &Vector::size)
      .def_prop_ro("type", &Vector::type)
      .def_prop_ro("device", &Vector::device, nb::rv_policy::copy)
      .def_prop_ro("fill", &Vector::fill)
      .def_prop_ro("is_sparse", &Vector::is_sparse)
      .def("get_element", &Vector::operator[], "index"_a, WithoutGil())
      .def(
          "entries",
          [](const Vector& v) {
            auto [indices, values] = v.entries();
            return std::pair(indices, values);
          },
          WithoutGil())
      .def("array", &Vector::array)
      .def("copy", &Vector::copy, "device"_a, WithoutGil())
      .def("to_dense", &Vector::to_dense, WithoutGil())
      .def("to_sparse", &Vector::to_sparse, WithoutGil());
  nb::class_<Mask>(module, "Mask").def(nb::init<Vector, Function>(), "vector"_a, "where"_a);
}

/// Binds the element-wise union and intersection of two Vectors or two Matrices.
template <class Operand>
void bind_elementwise_binary(nb::module_& module) {
  using BinaryOperation = Operand (*)(const Operand&, const Operand&, const Function&);
  module.def("union", BinaryOperation{&union_of}, "a"_a, "b"_a, "op"_a, WithoutGil());
  module.def("intersection", BinaryOperation{&intersection_of}, "a"_a, "b"_a, "op"_a, WithoutGil());
}

template <class Operator>
void bind_vector_products(nb::module_& module) {
  module.def("multiply_vector",
             overload_cast<const Operator&, const Vector&, const Semiring&, const std::optional<Mask>&>(&multiply),
             "a"_a, "x"_a, "semiring"_a, "mask"_a.none(), WithoutGil());
  module.def("multiply_arrays", overload_cast<const Operator&, const Array&, const Array&, const Semiring&>(&multiply),
             "a"_a, "x"_a, "y"_a, "semiring"_a, WithoutGil());
  module.def(
      "pagerank",
      [](const Operator& a, double damping, double tolerance, bool skip_isolated) {
        return graph::pagerank(a, {damping, tolerance, check_signals, skip_isolated});
      },
      "a"_a, "damping"_a, "tolerance"_a, "skip_isolated"_a, WithoutGil());
}

}  // namespace

void bind_masked(nb::module_& module) {
  bind_vector(module);
  module.def("assign", overload_cast<Vector&, const Vector&, const Mask&, const Function&>(&assign), "r"_a, "value"_a,
             "mask"_a, "op"_a, WithoutGil());
  module.def("assign", overload_cast<Vector&, Scalar, const Mask&, const Function&>(&assign), "r"_a, "value"_a,
             "mask"_a, "op"_a, WithoutGil());
  module.def(
      "update",
      [](Vector& r, const Vector& values, const Function& op) {
        auto [where, changed] = update(r, values, op);
        return std::pair(where, changed);
      },
      "r"_a, "values"_a, "op"_a, WithoutGil());
  module.def(
      "map", [](const Function& f, const std::vector<Vector>& operands) { return map(f, operands); }, "f"_a,
      "operands"_a, WithoutGil());
  module.def("reduce", overload_cast<const Function&, const std::vector<Vector>&, const Monoid&>(&reduce), "f"_a,
             "operands"_a, "add"_a, WithoutGil());
  module.def("count", overload_cast<const Vector&>(&count), "v"_a, WithoutGil());
  module.def("count", overload_cast<const Vector&, const Function&>(&count), "v"_a, "where"_a, WithoutGil());
  module.def("ascending_order", &ascending_order, "v"_a, WithoutGil());

  bind_elementwise_binary<Vector>(module);
  bind_elementwise_binary<Matrix>(module);
  module.def("map_entries", [](const Matrix& a, const Function& f) { return map(f, a); }, "a"_a, "f"_a, WithoutGil());
  module.def("filter", overload_cast<const Vector&, const Function&>(&filter), "v"_a, "where"_a, WithoutGil());
  module.def("filter_entries", overload_cast<const Matrix&, const Function&, Ids>(&filter), "a"_a, "where"_a, "ids"_a,
             WithoutGil());
  module.def("reduce_entries", overload_cast<const Matrix&, const Monoid&>(&reduce), "a"_a, "add"_a, WithoutGil());
  module.def("reduce_rows", &reduce_rows, "a"_a, "add"_a, WithoutGil());
  module.def("extract_row", &row_of, "a"_a, "row"_a, "fill"_a, WithoutGil());
  module.def("extract_column", &column_of, "a"_a, "column"_a, "fill"_a, WithoutGil());
  module.def("kronecker", &kronecker, "a"_a, "b"_a, "op"_a, WithoutGil());

  bind_vector_products<Matrix>(module);
  bind_vector_products<Plan>(module);
  module.def(
      "multiply_matrices",
      [](const Matrix& a, const Matrix& b, const Semiring& semiring, const std::optional<Matrix>& mask) {
        return mask ? multiply(a, b, semiring, *mask) : multiply(a, b, semiring);
      },
      "a"_a, "b"_a, "semiring"_a, "mask"_a.none(), WithoutGil());
  module.def("bfs", &graph::bfs, "a"_a, "source"_a, WithoutGil());
  module.def("sssp", &graph::sssp, "a"_a, "source"_a, WithoutGil());
  module.def("triangles", &graph::triangles, "a"_a, WithoutGil());
}

}  // namespace sparsa::python
