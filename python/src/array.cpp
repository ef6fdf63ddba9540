// Binds Type and Array, and exchanges arrays with other libraries through DLPack and the buffer protocol.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <string>

#include "bindings.hpp"

namespace sparsa::python {
namespace {

using namespace nb::literals;

/// The types that can be exchanged with other libraries.
constexpr Type element_types[] = {Type::int32,     Type::int64,      Type::float32, Type::float64,
                                  Type::complex64, Type::complex128, Type::boolean, Type::uint32,
                                  Type::uint64,    Type::float16,    Type::bfloat16};

nb::dlpack::dtype to_dlpack_type(Type type) {
  using Code = nb::dlpack::dtype_code;
  const Code code = type == Type::boolean    ? Code::Bool
                    : type == Type::bfloat16 ? Code::Bfloat
                    : is_unsigned(type)      ? Code::UInt
                    : is_integer(type)       ? Code::Int
                    : is_complex(type)       ? Code::Complex
                                             : Code::Float;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

Type from_dlpack_type(nb::dlpack::dtype dtype) {
  for (const Type type : element_types) {
    if (dtype == to_dlpack_type(type)) return type;
  }
  throw InvalidArgument("the array has an unsupported element type: DLPack code " + std::to_string(dtype.code) +
                        " with " + std::to_string(dtype.bits) + " bits");
}

/// Another library's array, checked to have `expected_ndim` dimensions and a supported type, and to be on `device`.
template <class Foreign>
struct CheckedForeignArray {
  CheckedForeignArray(nb::handle object, std::size_t expected_ndim, const Device& device) {
    if (!nb::try_cast(object, array, false)) {
      ForeignArray read_only_array;
      throw InvalidArgument(
          nb::try_cast(object, read_only_array, false)
              ? "the output is read-only"
              : "the array cannot be shared: it must be aligned, and of a numeric type in native byte order");
    }
    if (array.ndim() != expected_ndim) {
      throw InvalidArgument("the array has " + std::to_string(array.ndim()) + " dimensions, expected " +
                            std::to_string(expected_ndim));
    }
    const int device_type = array.device_type();
    const bool on_host = device_type == nb::device::cpu::value || device_type == nb::device::cuda_host::value;
    const bool on_cuda = device_type == nb::device::cuda::value || device_type == nb::device::cuda_managed::value;
    if (on_host ? device.backend() != Backend::cpu
                : !on_cuda || device.name() != "cuda:" + std::to_string(array.device_id())) {
      throw InvalidArgument("the array is not on " + device.name() + ": it has DLPack device type " +
                            std::to_string(device_type) + " and index " + std::to_string(array.device_id()));
    }
    type = from_dlpack_type(array.dtype());
  }

  [[nodiscard]] std::int64_t extent(std::size_t axis) const { return static_cast<std::int64_t>(array.shape(axis)); }

  /// The stride in elements. CuPy converts a negative byte stride to elements by unsigned division. Multiplying by the
  /// element size wraps around to the byte stride, which is then divided as a signed integer.
  [[nodiscard]] std::int64_t stride(std::size_t axis) const {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(array.stride(axis)) * size_of(type)) / size_of(type);
  }

  /// Views `size` elements, starting `offset` elements from the data pointer. The view shares ownership of the array.
  [[nodiscard]] Array view(std::int64_t offset, std::int64_t size, std::int64_t element_stride,
                           const Device& device) const {
    return Array::view({.address = {const_cast<void*>(array.data()), offset * size_of(type)},
                        .type = type,
                        .size = size,
                        .stride = element_stride,
                        .read_only = Foreign::ReadOnly,
                        .owner = std::make_shared<Foreign>(array)},
                       device);
  }

  Foreign array;
  Type type = Type::none;
};

template <class Foreign>
Array import_foreign_vector(nb::handle object, const Device& device) {
  const CheckedForeignArray<Foreign> foreign(object, 1, device);
  return foreign.view(0, foreign.extent(0), foreign.stride(0), device);
}

template <class Foreign>
DenseMatrix import_foreign_matrix(nb::handle object, const Device& device) {
  const CheckedForeignArray<Foreign> foreign(object, 2, device);
  const Shape shape{foreign.extent(0), foreign.extent(1)};
  if (shape.rows == 0 || shape.columns == 0) return {foreign.view(0, 0, 1, device), shape, 0, 0};
  // Strides may be negative, so the storage spans from the lowest address of any element to the highest.
  const std::int64_t last_row_offset = (shape.rows - 1) * foreign.stride(0);
  const std::int64_t last_column_offset = (shape.columns - 1) * foreign.stride(1);
  const std::int64_t min_offset =
      std::min<std::int64_t>(last_row_offset, 0) + std::min<std::int64_t>(last_column_offset, 0);
  return {foreign.view(min_offset, std::abs(last_row_offset) + std::abs(last_column_offset) + 1, 1, device), shape,
          foreign.stride(0), foreign.stride(1), -min_offset};
}

/// Exports `array` at `address` as a DLPack object that shares its ownership. A two-dimensional `shape` requires a
/// contiguous array, and is row-major.
template <class... Traits>
nb::object export_ndarray(const Array& array, Address address, const std::vector<std::size_t>& shape) {
  const Backend backend = array.device().backend();
  if (backend == Backend::opencl) throw nb::buffer_error("OpenCL memory cannot be shared; use to_numpy()");
  const nb::capsule owner(new Array(array), [](void* pointer) noexcept { delete static_cast<Array*>(pointer); });
  const bool on_host = backend == Backend::cpu;
  const int device_index = on_host ? 0 : std::stoi(array.device().name().substr(std::string_view("cuda:").size()));
  const std::int64_t stride = array.stride();
  return nb::cast(nb::ndarray<nb::array_api, Traits...>(
      static_cast<std::byte*>(address.base) + address.offset, shape.size(), shape.data(), owner,
      shape.size() == 1 ? &stride : nullptr, to_dlpack_type(array.type()),
      on_host ? nb::device::cpu::value : nb::device::cuda::value, device_index));
}

}  // namespace

Array import_array_view(nb::handle object, const Device& device, bool writable) {
  if (nb::isinstance<Array>(object)) {
    const auto& array = nb::cast<const Array&>(object);
    return array.device().shares_memory_with(device) ? array.to(device) : array;
  }
  return writable ? import_foreign_vector<nb::ndarray<>>(object, device)
                  : import_foreign_vector<ForeignArray>(object, device);
}

DenseMatrix import_dense_view(nb::handle object, const Device& device, bool writable) {
  return writable ? import_foreign_matrix<nb::ndarray<>>(object, device)
                  : import_foreign_matrix<ForeignArray>(object, device);
}

void bind_array(nb::module_& module) {
  nb::enum_<Type> types(module, "Type");
  types.value("pattern", Type::none);
  for (const Type type : element_types) {
    types.value(type == Type::boolean ? "boolean" : std::string(name_of(type)).c_str(), type);
  }

  // Python needs these two only as inputs of type promotion.
  types.value("int8", Type::int8).value("int16", Type::int16);

  nb::class_<Array>(module, "Array")
      .def(nb::init<>())
      .def_static("view", &import_array_view, "array"_a, "device"_a, "writable"_a)
      .def_static("uninitialized", &Array::uninitialized, "type"_a, "size"_a, "device"_a, WithoutGil())
      .def_prop_ro("type", &Array::type)
      .def_prop_ro("size", &Array::size)
      .def_prop_ro("nbytes", &Array::nbytes)
      .def_prop_ro("stride", &Array::stride)
      .def_prop_ro("read_only", &Array::read_only)
      .def_prop_ro("device", &Array::device, nb::rv_policy::copy)
      .def_prop_ro("on_host", [](const Array& array) { return array.device().backend() == Backend::cpu; })
      .def("overlaps", &Array::overlaps, "other"_a)
      .def("as_read_only", &Array::as_read_only)
      .def("to", &Array::to, "device"_a, WithoutGil())
      .def("copy", &Array::copy, "device"_a, WithoutGil())
      .def("assign", &Array::assign, "source"_a, WithoutGil())
      .def("astype", &Array::converted, "type"_a, WithoutGil())
      .def(
          "export",
          [](const Array& array, const std::vector<std::size_t>& shape, const Device& consumer, bool read_only) {
            const Address address = array.address_for(consumer);
            return read_only ? export_ndarray<nb::ro>(array, address, shape) : export_ndarray<>(array, address, shape);
          },
          "shape"_a, "consumer"_a, "read_only"_a,
          nb::sig("def export(self, shape: tuple[int, ...], consumer: Device, read_only: bool) -> typing.Any"));
}

}  // namespace sparsa::python
