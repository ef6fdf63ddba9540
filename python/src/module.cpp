#include "bindings.hpp"

namespace sparsa::python {
namespace {

/// Binds `Exception` as a subclass of both `base` and the matching built-in exception, such as ValueError.
template <class Exception>
void bind_error(nb::module_& module, const char* name, nb::handle base, nb::handle builtin) {
  const nb::exception<Exception> bound(module, name, nb::make_tuple(base, builtin));
}

}  // namespace
}  // namespace sparsa::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace sparsa;
  using namespace sparsa::python;
  // Python does not free all module-level objects at exit, which nanobind would report to users as leaks.
  nb::set_leak_warnings(false);
  module.attr("version") = version.data();
  const nb::exception<Error> base(module, "Error");
  bind_error<InvalidArgument>(module, "InvalidArgument", base, PyExc_ValueError);
  bind_error<FileError>(module, "FileError", base, PyExc_OSError);
  bind_error<DeviceError>(module, "DeviceError", base, PyExc_RuntimeError);
  bind_error<OutOfMemory>(module, "OutOfMemory", base, PyExc_MemoryError);
  bind_device(module);
  bind_array(module);
  bind_promotion(module);
  bind_matrix(module);
  bind_convert(module);
  bind_blocks(module);
  bind_plan(module);
  bind_expressions(module);
  bind_operator_blocks(module);
  bind_dense(module);
  bind_masked(module);
  bind_distributed(module);
  bind_solve(module);
  bind_files(module);
}
