// Binds the block specifications and OperatorMatrix.
#include <nanobind/stl/function.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings.hpp"

namespace sparsa::python {
namespace {

using namespace nb::literals;
using blocks::Galerkin;
using blocks::Specification;

/// The nonzeros C[i, j, k] of a coefficient tensor in coordinate form: the arrays i, j, k and the coefficients.
using TensorArrays = std::tuple<Array, Array, Array, Array>;

TensorArrays export_tensor(const Specification& block) {
  const std::vector<blocks::Term> terms = block.tensor();
  const auto gather_field = [&]<class T>(T blocks::Term::* field) {
    std::vector<T> elements(terms.size());
    std::ranges::transform(terms, elements.begin(), field);
    return Array::copy_of(elements);
  };
  return {gather_field(&blocks::Term::output), gather_field(&blocks::Term::value), gather_field(&blocks::Term::input),
          gather_field(&blocks::Term::coefficient)};
}

/// Builds a `rows` x `columns` block with `value_count` values per entry. All four `arrays` must have the same size.
Specification import_tensor(std::int64_t rows, std::int64_t columns, std::int64_t value_count,
                            const TensorArrays& arrays) {
  const auto& [i, j, k, coefficients] = arrays;
  const auto to_int32_vector = [](const Array& array) {
    return with_value_type(array, Type::int32).to_vector<std::int32_t>();
  };
  const std::vector<std::int32_t> indices[] = {to_int32_vector(i), to_int32_vector(j), to_int32_vector(k)};
  std::vector<blocks::Term> terms;
  for (const double coefficient : coefficients.to_vector<double>()) {
    const std::size_t term_index = terms.size();
    terms.push_back({indices[0].at(term_index), indices[1].at(term_index), indices[2].at(term_index), coefficient});
  }
  return blocks::tensor({rows, columns}, value_count, std::move(terms));
}

}  // namespace

void bind_operator_blocks(nb::module_& module) {
  using Expressions = std::vector<Expression>;
  nb::class_<Specification>(module, "Specification")
      .def_static(
          "dense", [](std::int64_t rows, std::int64_t columns) { return blocks::dense({rows, columns}); }, "rows"_a,
          "columns"_a)
      .def_static("symmetric", &blocks::symmetric, "size"_a)
      .def_static("from_tensor", &import_tensor, "rows"_a, "columns"_a, "value_count"_a, "arrays"_a, WithoutGil())
      .def_static(
          "traced",
          [](std::int64_t columns, std::int64_t value_count,
             const std::function<Expressions(Expressions, Expressions)>& action) {
            return blocks::traced(columns, value_count,
                                  [&](auto a, auto x) { return action({a.begin(), a.end()}, {x.begin(), x.end()}); });
          },
          "columns"_a, "value_count"_a, "action"_a)
      .def_prop_ro("shape",
                   [](const Specification& block) { return std::pair(block.shape().rows, block.shape().columns); })
      .def_prop_ro("value_count", &Specification::value_count)
      .def("tensor", &export_tensor, WithoutGil());

  nb::enum_<blocks::Basis>(module, "Basis")
      .value("legendre", blocks::Basis::legendre)
      .value("hermite", blocks::Basis::hermite);

  nb::class_<Galerkin, Specification>(module, "Galerkin")
      .def(nb::init<int, int, blocks::Basis>(), "variables"_a, "degree"_a, "basis"_a, WithoutGil())
      .def("terms", [](const Galerkin& block) { return Array::copy_of(block.terms()); });

  const auto copy = nb::rv_policy::copy;
  bind_operator<OperatorMatrix>(module, "OperatorMatrix")
      .def(nb::init<const Matrix&, const Specification&, const Array&>(), "graph"_a, "block"_a, "values"_a,
           WithoutGil())
      .def_prop_ro("graph", &OperatorMatrix::graph, copy)
      .def_prop_ro("values", &OperatorMatrix::values, copy)
      .def_prop_ro("is_transposed", &OperatorMatrix::is_transposed)
      .def("to", &OperatorMatrix::to, "device"_a, WithoutGil())
      .def("update_values", &OperatorMatrix::update_values, "values"_a, WithoutGil())
      .def("to_csr", nb::overload_cast<const OperatorMatrix&>(&to_csr), WithoutGil())
      .def("diagonal", nb::overload_cast<const OperatorMatrix&>(&diagonal), WithoutGil())
      .def("mean", &mean, WithoutGil());
}

}  // namespace sparsa::python
