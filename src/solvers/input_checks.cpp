#include "solvers/input_checks.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "device/program.hpp"
#include "expressions/loop.hpp"
#include "formats/entries.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa::detail::solvers {
namespace {

std::optional<int64_t> find_non_finite(const LinearSystem& system, const Array& values) {
  const Array flags = Array::uninitialized(Type::int32, values.size(), system.device());
  Program(system.device(), kernels::vector_kernels, {{{"Scalar", system.type()}}})
      .for_each("flag_non_finite", values.size(), values, flags);
  const Array indices = find_nonzero_indices(flags);
  return indices.size() > 0 ? std::optional(read_index(indices, 0)) : std::nullopt;
}

void check_finite_entries(const LinearSystem& system) {
  const Matrix entries = to_coo(*system.matrix()->assemble_csr(), EntryOrder::stored, Ids::drop);
  if (const auto index = find_non_finite(system, entries.values())) {
    fail("{}: A has an entry that is infinite or NaN: A[{}, {}] = {}", system.name(),
         read_index(entries.rows(), *index), read_index(entries.columns(), *index),
         format_scalar(read_element(entries.values(), *index)));
  }
}

/// An entry that is not finite makes its row of A times zero NaN.
void check_finite_rows(const LinearSystem& system) {
  const LinearOperator& a = system.matrix();
  const Array product = Array::uninitialized(system.type(), a.shape().rows, system.device());
  a->multiply(Array::zeros(system.type(), a.shape().columns, system.device()), product);
  if (const auto row = find_non_finite(system, product)) {
    fail("{}: A has an entry that is infinite or NaN in row {}", system.name(), *row + a.properties().first_row);
  }
}

}  // namespace

void check_finite_vector(const LinearSystem& system, const Array& vector, std::string_view name, ColumnRange columns) {
  const std::optional<int64_t> index = find_non_finite(system, vector);
  if (!index) return;
  const std::string column = columns.first ? fmt::format(", {}", *columns.first + *index % columns.width) : "";
  fail("{}: {} has an element that is infinite or NaN: {}[{}{}] = {}", system.name(), name, name,
       *index / columns.width, column, format_scalar(read_element(vector, *index)));
}

void check_finite_matrix(const LinearSystem& system) {
  system.matrix().properties().has_entries ? check_finite_entries(system) : check_finite_rows(system);
  check_finite_vector(system, system.damping(), "damping");
}

void check_no_underflow(const LinearSystem& system, const Array& b) {
  auto elements = converted(b.to(Device()), Type::complex128).to_vector<std::complex<double>>();
  double max_magnitude = 0;
  for (const std::complex<double> element : elements) max_magnitude = std::max(max_magnitude, std::abs(element));
  max_magnitude = std::ranges::max(system.communicator().all(max_magnitude));
  if (max_magnitude == 0 || max_magnitude >= 1) return;
  // Scaling by a power of two changes no rounding, so terms that cancel still do.
  const int exponent = -std::ilogb(max_magnitude);
  for (std::complex<double>& element : elements) {
    element = {std::ldexp(element.real(), exponent), std::ldexp(element.imag(), exponent)};
  }
  const Array product = Array::uninitialized(system.type(), system.local_size(), system.device());
  adjoint(system.matrix())->multiply(converted(elements, system.type()).to(system.device()), product);
  if (find_nonzero_indices(product).size() > 0)
    fail("cgnr: A'b underflows in {}; scale A and b up", name_of(system.type()));
}

}  // namespace sparsa::detail::solvers
