// Vectors as host lists, for reference implementations that share no code with the library.
#pragma once

#include "support/reference.hpp"

namespace sparsa::test {

using Reals = std::vector<double>;

/// Generates elements that are an integer from 1 to 9 with probability `density`, and `fill` otherwise.
Reals generate_elements(int64_t size, double density, double fill, Random& random);

/// Returns `elements` as a dense vector and as a sparse vector, whose entries are unsorted and include some fill
/// values.
std::vector<Vector> make_dense_and_sparse(const Reals& elements, double fill, Type type, const Device& device);

/// Copies `vector` to the host. The limits of an integer type become infinities.
Reals to_reals(const Vector& vector);

}  // namespace sparsa::test
