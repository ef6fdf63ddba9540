// Block specifications: how an entry of an OperatorMatrix maps its values and a block of x to a block of y.
// docs/operator_blocks.md describes each kind.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "sparsa/operators/expression.hpp"

namespace sparsa {

namespace detail {
struct BlockTensor;
}

namespace blocks {

/// The maximum number of rows, columns and values of a block, and of terms in its coefficient tensor.
inline constexpr std::int64_t max_terms = 1 << 24;

/// A nonzero of a coefficient tensor: y[output] += coefficient * a[value] * x[input], where `a` holds an entry's
/// values.
struct Term {
  std::int32_t output;
  std::int32_t value;
  std::int32_t input;
  double coefficient;
};

/// The linear map that each entry applies, as a function of the entry's values. Copies are cheap, and share the
/// schedules that products cache.
class Specification {
 public:
  [[nodiscard]] Shape shape() const;

  /// The number of values that each entry stores.
  [[nodiscard]] std::int64_t value_count() const;

  /// Returns the coefficient tensor, sorted by output, input and value.
  /// @throws InvalidArgument For a traced block that is not linear in its values.
  [[nodiscard]] std::vector<Term> tensor() const;

  /// Internal.
  explicit Specification(std::shared_ptr<const detail::BlockTensor> block_tensor)
      : block_tensor_(std::move(block_tensor)) {}
  [[nodiscard]] const detail::BlockTensor& block_tensor() const { return *block_tensor_; }

 private:
  std::shared_ptr<const detail::BlockTensor> block_tensor_;
};

/// A dense block with row-major values.
/// @throws InvalidArgument If a dimension or the element count is not in [1, max_terms].
Specification dense(Shape shape);

/// A symmetric block, stored as size * (size + 1) / 2 values in wrapped diagonals: value g * size + r is element (r, (r
/// + g) mod size).
/// @throws InvalidArgument If `size` or its square is not in [1, max_terms].
Specification symmetric(std::int64_t size);

/// A block defined by a sparse coefficient tensor.
/// @param value_count The number of values per entry.
/// @param terms The nonzeros, in any order. Duplicates are summed.
/// @throws InvalidArgument If a size or an index is out of range, or a coefficient is not finite.
Specification tensor(Shape shape, std::int64_t value_count, std::vector<Term> terms);

/// Computes a block of y from an entry's values `a` and a block `x`. The result must be linear in `x`.
using Action = std::function<std::vector<Expression>(std::span<const Expression> a, std::span<const Expression> x)>;

/// A block defined by tracing `action`, which is called once, before this function returns.
/// @param columns The size of `x`.
/// @param value_count The size of `a`.
/// @throws InvalidArgument If `action` is not linear in `x`, or expands to more than `max_terms` terms.
Specification traced(std::int64_t columns, std::int64_t value_count, const Action& action);

/// Orthonormal polynomials for a random variable that is uniform on [-1, 1] (Legendre) or standard normal (Hermite).
enum class Basis : std::uint8_t { legendre, hermite };

/// The stochastic Galerkin block: the product of two polynomial chaos expansions, projected on the polynomials up to a
/// total degree.
class Galerkin : public Specification {
 public:
  static constexpr int max_variables = 4096;
  static constexpr int max_degree = 64;

  /// @param variables The number of random variables, in [1, max_variables].
  /// @param degree The maximum total degree, in [0, max_degree].
  /// @throws InvalidArgument If either is out of range, or the tensor would have more than `max_terms` terms.
  Galerkin(int variables, int degree, Basis basis = Basis::legendre);

  [[nodiscard]] std::int64_t size() const { return value_count(); }
  [[nodiscard]] int variables() const { return variables_; }
  [[nodiscard]] int degree() const { return degree_; }
  [[nodiscard]] Basis basis() const { return basis_; }

  /// Returns the multi-index of each basis polynomial: a row-major `size()` x `variables()` table of degrees, ordered
  /// by total degree.
  [[nodiscard]] std::vector<std::int32_t> terms() const;

 private:
  int variables_;
  int degree_;
  Basis basis_;
};

}  // namespace blocks
}  // namespace sparsa
