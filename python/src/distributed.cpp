// Binds Communicator and DistributedMatrix.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>

#include "bindings.hpp"

namespace sparsa::python {
namespace {

using namespace nb::literals;

/// Builds the exception that other ranks receive for a Python exception of the class `exception_name`. A class that
/// is not one of Sparsa's becomes a runtime_error, and Python re-raises the original on this rank.
std::exception_ptr make_exception(std::string_view exception_name, const std::string& message) {
  if (exception_name == "InvalidArgument") return std::make_exception_ptr(InvalidArgument(message));
  if (exception_name == "FileError") return std::make_exception_ptr(FileError(message));
  if (exception_name == "DeviceError") return std::make_exception_ptr(DeviceError(message));
  if (exception_name == "OutOfMemory") return std::make_exception_ptr(OutOfMemory(message));
  return std::make_exception_ptr(std::runtime_error(std::string(exception_name) + ": " + message));
}

void bind_communicator(nb::module_& module) {
  nb::class_<Communicator>(module, "Communicator")
      .def_static("from_fortran", &Communicator::from_fortran, "handle"_a, WithoutGil())
      .def("device", &Communicator::device, "name"_a, WithoutGil())
      .def("sum", nb::overload_cast<double>(&Communicator::sum, nb::const_), "term"_a, WithoutGil())
      .def("enter", &Communicator::enter)
      .def(
          "leave_with_success", [](const Communicator& communicator) { communicator.leave(nullptr); }, WithoutGil())
      .def(
          "leave_with_error",
          [](const Communicator& communicator, std::string_view exception_name, const std::string& message) {
            communicator.leave(make_exception(exception_name, message));
          },
          "exception_name"_a, "message"_a, WithoutGil());
}

}  // namespace

void bind_distributed(nb::module_& module) {
  bind_communicator(module);
  using Count = std::optional<std::int64_t>;
  const auto to_bounds = [](Range range) { return std::pair(range.first, range.first + range.size); };
  bind_operator<DistributedMatrix>(module, "DistributedMatrix")
      .def(nb::init<const Communicator&, const Matrix&, Count, Type>(), "communicator"_a, "rows"_a,
           "own_columns"_a.none(), "vector_type"_a, WithoutGil())
      .def(nb::init<const Communicator&, const OperatorMatrix&, Count>(), "communicator"_a, "rows"_a,
           "own_columns"_a.none(), WithoutGil())
      .def_static(
          "from_cells",
          [](const Communicator& communicator, const Array& row_sizes, const Array& column_sizes, const Array& rows,
             const Array& columns, const Array& positions, const Array& values) {
            return DistributedMatrix(communicator, row_sizes, column_sizes, {rows, columns, positions}, values);
          },
          "communicator"_a, "row_sizes"_a, "column_sizes"_a, "rows"_a, "columns"_a, "positions"_a, "values"_a,
          WithoutGil())
      .def_prop_ro("own_rows", [=](const DistributedMatrix& a) { return to_bounds(a.own_rows()); })
      .def_prop_ro("own_columns", [=](const DistributedMatrix& a) { return to_bounds(a.own_columns()); })
      .def_prop_ro(
          "halo",
          [](const DistributedMatrix& a) { return std::tuple(a.halo().peers, a.halo().sent, a.halo().received); })
      .def_prop_ro("is_transposed", &DistributedMatrix::is_transposed)
      .def("update_values", &DistributedMatrix::update_values, "values"_a, WithoutGil())
      .def(
          "pagerank",
          [](const DistributedMatrix& a, double damping, double tolerance, bool skip_isolated) {
            return graph::pagerank(a, {damping, tolerance, check_signals, skip_isolated});
          },
          "damping"_a, "tolerance"_a, "skip_isolated"_a, WithoutGil());
}

}  // namespace sparsa::python
