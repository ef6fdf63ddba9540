#include "support/vectors.hpp"

#include <algorithm>

#include "core/dispatch.hpp"
#include "formats/vector_storage.hpp"

namespace sparsa::test {
namespace {

template <class T>
T to_element(double number) {
  if (!std::integral<T> || std::isfinite(number)) return static_cast<T>(number);
  return number > 0 ? std::numeric_limits<T>::max() : std::numeric_limits<T>::lowest();
}

template <class T>
Array to_elements(const Reals& numbers, const Device& device) {
  const Array on_host = Array::uninitialized(type_of<T>, std::ssize(numbers));
  std::ranges::transform(numbers, on_host.data<T>(), to_element<T>);
  return on_host.to(device);
}

}  // namespace

Reals generate_elements(int64_t size, double density, double fill, Random& random) {
  Reals elements(size, fill);
  for (double& element : elements) {
    if (std::bernoulli_distribution(density)(random)) element = static_cast<double>(1 + random() % 9);
  }
  return elements;
}

std::vector<Vector> make_dense_and_sparse(const Reals& elements, double fill, Type type, const Device& device) {
  std::vector<int32_t> indices;
  Reals values;
  for (auto i = static_cast<int32_t>(elements.size()) - 1; i >= 0; --i) {
    if (elements[i] == fill && i % 97 != 5) continue;
    indices.push_back(i);
    values.push_back(elements[i]);
  }
  return detail::dispatch(detail::OperandTypes{}, type, [&]<class T>() -> std::vector<Vector> {
    return {Vector(to_elements<T>(elements, device), to_element<T>(fill)),
            Vector({std::ssize(elements), to_element<T>(fill), to_elements<T>(values, device),
                    Array::copy_of(indices, device), std::ssize(indices)})};
  });
}

Reals to_reals(const Vector& vector) {
  return detail::dispatch(detail::OperandTypes{}, vector.type(), [&]<class T>() {
    Reals reals;
    for (const T element : vector.copy(Device()).to_vector<T>()) {
      const bool is_limit = is_integer(type_of<T>) && element != 0 &&
                            (element == to_element<T>(INFINITY) || element == to_element<T>(-INFINITY));
      reals.push_back(static_cast<double>(element) * (is_limit ? INFINITY : 1));
    }
    return reals;
  });
}

}  // namespace sparsa::test
