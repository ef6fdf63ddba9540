// Binds the reading and writing of files, and sparsity plots.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"

namespace sparsa::python {
namespace {

using namespace nb::literals;
using Path = const std::filesystem::path&;

}  // namespace

void bind_files(nb::module_& module) {
  nb::enum_<FileFormat>(module, "FileFormat")
      .value("mtx", FileFormat::matrix_market)
      .value("edges", FileFormat::edge_list)
      .value("metis", FileFormat::metis)
      .value("dimacs", FileFormat::dimacs)
      .value("npz", FileFormat::npz)
      .value("npy", FileFormat::npy);

  module.def(
      "read",
      [](Path path, const Device& device, std::optional<Type> type, std::optional<FileFormat> format, bool undirected,
         const std::vector<Column>& columns) {
        return read(path, device, {type, format, undirected, check_signals, columns});
      },
      "path"_a, "device"_a, "type"_a.none(), "format"_a.none(), "undirected"_a, "columns"_a, WithoutGil());
  module.def(
      "read_own_rows",
      [](const Communicator& communicator, Path path, const Device& device, std::optional<Type> type,
         std::optional<FileFormat> format, bool undirected, const std::vector<Column>& columns,
         std::int64_t row_multiple) {
        return read_own_rows(communicator, path, device, {type, format, undirected, check_signals, columns},
                             row_multiple);
      },
      "communicator"_a, "path"_a, "device"_a, "type"_a.none(), "format"_a.none(), "undirected"_a, "columns"_a,
      "row_multiple"_a, WithoutGil());
  module.def("read_vector", &read_vector, "path"_a, "device"_a, "type"_a.none(), WithoutGil());
  module.def(
      "write", [](Path path, const Matrix& a, std::optional<FileFormat> format) { write(path, a, format); }, "path"_a,
      "matrix"_a, "format"_a.none(), WithoutGil());
  module.def("write_vector", nb::overload_cast<Path, const Array&>(&write), "path"_a, "vector"_a, WithoutGil());
  module.def("spy_text", &spy_text, "matrix"_a, "width"_a, WithoutGil());
  module.def("write_spy_png", &write_spy_png, "path"_a, "matrix"_a, "size"_a, WithoutGil());
  module.def(
      "spy_png",
      [](const Matrix& a, int size) {
        const std::string png = [&] {
          const nb::gil_scoped_release gil_release;
          return spy_png(a, size);
        }();
        return nb::bytes(png.data(), png.size());
      },
      "matrix"_a, "size"_a);
}

}  // namespace sparsa::python
