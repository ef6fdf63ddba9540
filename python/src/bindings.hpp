// sparsa._core mirrors the C++ interface. The Python package adds the array libraries' conventions on top.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/pair.h>

#include <sparsa/sparsa.hpp>

/// Converts between a Scalar and a Python bool, int, float or complex, preserving `Scalar::kind()`.
template <>
struct nanobind::detail::type_caster<sparsa::Scalar> {
  using Value = sparsa::Scalar;
  template <class T>
  using Cast = Value;
  template <class T>
  static constexpr bool can_cast() {
    return true;
  }
  static constexpr auto Name = const_name("complex");

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return try_load<bool>(source) || try_load<std::int64_t>(source) || try_load<std::uint64_t>(source) ||
           try_load<double>(source) || try_load<std::complex<double>>(source);
  }

  static handle from_cpp(const Value& number, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    using sparsa::Type;
    const Type kind = number.kind();
    return (kind == Type::boolean   ? nanobind::cast(number.as<bool>())
            : kind == Type::int64   ? nanobind::cast(number.as<std::int64_t>())
            : kind == Type::uint64  ? nanobind::cast(number.as<std::uint64_t>())
            : kind == Type::float64 ? nanobind::cast(number.as<double>())
                                    : nanobind::cast(number.as<std::complex<double>>()))
        .release();
  }

  explicit operator Value() const { return value; }

  /// Stores `source` in `value` if it is a T, without implicit conversions.
  template <class T>
  bool try_load(handle source) {
    T number{};
    return try_cast(source, number, false) && (value = number, true);
  }

  Value value = 0;
};

namespace sparsa::python {

namespace nb = nanobind;

/// Releases the GIL for the duration of a bound call.
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

/// An array of another library: any object with the buffer protocol or DLPack, read-only or writable.
using ForeignArray = nb::ndarray<nb::ro>;

/// Returns a zero-copy view of an Array or a one-dimensional foreign array, ordered on `device`'s stream. The view
/// keeps a foreign array alive.
/// @throws InvalidArgument if a foreign array is on another device, has an unsupported type or alignment, or is
/// read-only although `writable` is set.
Array import_array_view(nb::handle object, const Device& device, bool writable);

/// Returns a zero-copy view of a two-dimensional foreign array with any strides. Throws as `import_array_view` does.
DenseMatrix import_dense_view(nb::handle object, const Device& device, bool writable);

/// Computes y = alpha A x + beta y on `device`'s stream. `x` and `y` are Arrays or foreign arrays: accepting foreign
/// arrays directly avoids two temporary Python objects, which matters for a small product.
template <class Operator, auto... Options>
void multiply_on_stream(const Operator& a, const Device& device, Scalar alpha, nb::handle x, Scalar beta,
                        nb::handle y) {
  const Array x_view = import_array_view(x, device, false);
  const Array y_view = import_array_view(y, device, true);
  const nb::gil_scoped_release gil_release;
  multiply(alpha, a, x_view, beta, y_view, Options...);
}

/// Borrows a C-contiguous NumPy array for one call, through the buffer protocol, which is much cheaper than DLPack.
class HostBuffer {
 public:
  HostBuffer(nb::handle array, Type type) : type_(type) {
    if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_ND) != 0) throw nb::python_error();
  }
  HostBuffer(const HostBuffer&) = delete;
  HostBuffer& operator=(const HostBuffer&) = delete;
  ~HostBuffer() { PyBuffer_Release(&buffer_); }

  [[nodiscard]] bool is_vector() const { return buffer_.ndim == 1; }
  [[nodiscard]] Array as_array() const { return Array::view({{buffer_.buf}, type_, buffer_.len / size_of(type_)}, {}); }
  [[nodiscard]] DenseMatrix as_dense_matrix() const {
    return DenseMatrix::row_major(as_array(), {buffer_.shape[0], buffer_.shape[1]});
  }

 private:
  Py_buffer buffer_{};
  Type type_;
};

/// Computes y = A x for C-contiguous NumPy arrays of `type`, with one dimension, or two if `Operator` supports SpMM.
template <class Operator>
void multiply_buffers(const Operator& a, Type type, nb::handle x, nb::handle y) {
  const HostBuffer x_buffer(x, type);
  const HostBuffer y_buffer(y, type);
  const nb::gil_scoped_release gil_release;
  if constexpr (requires { multiply(a, x_buffer.as_dense_matrix(), y_buffer.as_dense_matrix()); }) {
    if (!x_buffer.is_vector()) return multiply(a, x_buffer.as_dense_matrix(), y_buffer.as_dense_matrix());
  }
  multiply(a, x_buffer.as_array(), y_buffer.as_array());
}

/// Computes y = A x for contiguous vectors of `type` at the device addresses `x` and `y`. The caller checks the sizes.
template <class Operator>
void multiply_pointers(const Operator& a, const Device& device, Type type, std::uintptr_t x, std::uintptr_t y) {
  const auto view = [&](std::uintptr_t address, std::int64_t size) {
    return Array::view({{reinterpret_cast<void*>(address)}, type, size}, device);  // NOLINT(performance-no-int-to-ptr)
  };
  multiply(a, view(x, a.shape().columns), view(y, a.shape().rows));
}

/// Computes y = A x for Vectors. Returns false, without computing, if a type conversion or a transfer is required.
template <class Operator>
bool multiply_vectors(const Operator& a, Vector& x, Vector& y) {
  const Type type = y.type();
  if (x.type() != type || !is_value(type) || promote(a.type(), type) != type ||
      !x.device().shares_memory_with(a.device()))
    return false;
  const Array x_array = x.array();
  const Array y_array = y.array();
  const nb::gil_scoped_release gil_release;
  multiply(a, x_array, y_array);
  return true;
}

/// A progress callback that runs Python's signal handlers, so that Ctrl-C interrupts a long call.
inline constexpr auto check_signals = [](auto... /*progress*/) {
  const nb::gil_scoped_acquire gil_acquire;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
};

/// Binds the members that the Python class sparsa.Operator requires of every matrix class.
template <class Operator>
nb::class_<Operator> bind_operator(nb::module_& module, const char* name) {
  using namespace nb::literals;
  return nb::class_<Operator>(module, name)
      .def_prop_ro("shape", [](const Operator& a) { return std::pair(a.shape().rows, a.shape().columns); })
      .def_prop_ro("nnz", &Operator::nnz)
      .def_prop_ro("nbytes", &Operator::nbytes)
      .def_prop_ro("type", &Operator::type)
      .def_prop_ro("device", &Operator::device, nb::rv_policy::copy)
      .def("transposed", [](const Operator& a) { return transposed(a); })
      .def("adjoint", [](const Operator& a) { return adjoint(a); })
      .def("multiply", &multiply_on_stream<Operator>, "device"_a, "alpha"_a, "x"_a, "beta"_a, "y"_a)
      .def("multiply_buffers", &multiply_buffers<Operator>)
      .def("multiply_vectors", &multiply_vectors<Operator>)
      .def("multiply_pointers", &multiply_pointers<Operator>, WithoutGil());
}

void bind_device(nb::module_& module);
void bind_array(nb::module_& module);
void bind_promotion(nb::module_& module);
void bind_matrix(nb::module_& module);
void bind_convert(nb::module_& module);
void bind_files(nb::module_& module);
void bind_blocks(nb::module_& module);
void bind_plan(nb::module_& module);
void bind_solve(nb::module_& module);
void bind_expressions(nb::module_& module);
void bind_operator_blocks(nb::module_& module);
void bind_distributed(nb::module_& module);
void bind_dense(nb::module_& module);
void bind_masked(nb::module_& module);

}  // namespace sparsa::python
