// The operations that read vectors without modifying them.
#include "core/fail.hpp"
#include "device/primitives/sort.hpp"
#include "expressions/typed_monoid.hpp"
#include "products/masked/iteration_domain.hpp"
#include "sparsa/products/masked.hpp"

namespace sparsa {
namespace detail::masked_operations {
namespace {

void check_vector_operands(std::string_view operation, const std::vector<Vector>& operands) {
  if (operands.empty()) fail("{}: operands must contain at least one vector", operation);
  for (const Vector& operand : operands) check_same_size_and_device(operation, operands[0], operand);
}

/// Returns `f` applied to `get_argument(operand)` for each of the operands.
template <class ArgumentGetter>
Expression apply_to_operands(const Function& f, const std::vector<Vector>& operands,
                             const ArgumentGetter& get_argument) {
  std::vector<Expression> arguments;
  arguments.reserve(operands.size());
  for (const Vector& operand : operands) arguments.push_back(get_argument(operand));
  return resolve_literal(f.of(arguments));
}

Expression apply_to_fills(const Function& f, const std::vector<Vector>& operands) {
  return apply_to_operands(f, operands, [](const Vector& operand) { return operand.storage().fill_constant(); });
}

Expression apply_to_elements(const Function& f, const std::vector<Vector>& operands, const IterationDomain& domain) {
  return apply_to_operands(f, operands, [&](const Vector& operand) { return domain.element(operand); });
}

/// An entry is an element that differs from the vector's fill value.
Expression is_entry(const Expression& element, const Vector& vector) {
  return differs(element, vector.storage().fill_constant());
}

}  // namespace
}  // namespace detail::masked_operations

Vector map(const Function& f, const std::vector<Vector>& operands) {
  using namespace detail::masked_operations;
  check_vector_operands("map", operands);
  const Device& device = operands[0].device();
  const Scalar fill = detail::evaluate(apply_to_fills(f, operands), device);
  const IterationDomain domain = IterationDomain::cover(operands);
  return Vector(domain.tabulate_vector(apply_to_elements(f, operands, domain), fill, device));
}

Vector filter(const Vector& v, const Function& where) {
  const auto is_kept = [&](const Expression& element) {
    return where(element) && detail::masked_operations::is_entry(element, v);
  };
  detail::VectorStorage kept = v.storage().extract_sparse(is_kept, v.fill(), v.size());
  kept.is_count_exact = true;
  return Vector(std::move(kept));
}

Vector union_of(const Vector& u, const Vector& v, const Function& op) {
  using namespace detail::masked_operations;
  check_same_size_and_device("union", u, v);
  const IterationDomain domain = IterationDomain::cover(std::array{u, v});
  const Expression a = domain.element(u);
  const Expression b = domain.element(v);
  const Expression unmatched_value = select(is_entry(b, v), b, select(is_entry(a, u), a, u.storage().fill_constant()));
  const Expression value = select(is_entry(a, u) && is_entry(b, v), op(a, b), unmatched_value);
  return Vector(
      domain.tabulate_vector(value, detail::convert_scalar(u.fill(), value.type(), "union: the fill"), u.device()));
}

Vector intersection_of(const Vector& u, const Vector& v, const Function& op) {
  using namespace detail::masked_operations;
  check_same_size_and_device("intersection", u, v);
  const auto count_stored = [](const Vector& vector) {
    return vector.is_sparse() ? vector.storage().count.get() : INT64_MAX;
  };
  const IterationDomain domain = IterationDomain::cover(count_stored(u) <= count_stored(v) ? u : v);
  const Expression a = domain.element(u);
  const Expression b = domain.element(v);
  const Expression matched_value = detail::resolve_literal(op(a, b));
  const bool keeps_fill =
      u.fill().fits(matched_value.type()) && (matched_value.type() != Type::boolean || u.type() == Type::boolean);
  const Scalar fill = detail::convert_scalar(keeps_fill ? u.fill() : 0, matched_value.type(), "the fill");
  const Expression value =
      select(is_entry(a, u) && is_entry(b, v), matched_value, detail::constant(fill, matched_value.type()));
  return Vector(domain.tabulate_vector(value, fill, u.device()));
}

Scalar reduce(const Vector& v, const Monoid& add) { return reduce(ops::identity, {v}, add); }

Scalar reduce(const Function& f, const std::vector<Vector>& operands, const Monoid& add) {
  using namespace detail::masked_operations;
  check_vector_operands("reduce", operands);
  const Vector& first = operands[0];
  const Expression fill_result = apply_to_fills(f, operands);
  const detail::TypedMonoid monoid = detail::TypedMonoid::widened(add, fill_result.type());
  const Expression fill = cast(fill_result, monoid.type());
  // Unstored elements may be skipped only if that cannot change the result. For a floating-point sum, it would change
  // the reduction tree and so the rounding.
  const bool skips_fills =
      first.is_sparse() && (monoid.is_idempotent() ||
                            (!is_floating(monoid.type()) && detail::evaluate(fill, first.device()) == monoid.zero()));
  const IterationDomain domain = skips_fills ? IterationDomain::cover(operands) : IterationDomain::all(first);
  const int64_t term_count = domain.count().get();
  const Scalar result = fold(monoid, apply_to_elements(f, operands, domain), term_count, first.device());
  return term_count == first.size()
             ? result
             : detail::evaluate(monoid.add(detail::constant(result, monoid.type()), fill), first.device());
}

std::int64_t count(const Vector& v) {
  return v.storage().is_count_exact ? v.storage().count.get() : count(v, detail::differs_from(v.fill(), v.type()));
}

std::int64_t count(const Vector& v, const Function& where) { return v.storage().count_where(where); }

Array ascending_order(const Vector& v) {
  if (!is_index(v.type())) detail::fail("ascending_order: v must be int32 or int64, got {}", name_of(v.type()));
  if (const int64_t negative_count = count(v, [](const Expression& key) { return key < 0; }); negative_count > 0) {
    detail::fail("ascending_order: the elements of v must be >= 0, but {} are negative", negative_count);
  }
  if (v.size() == 0) return Array::uninitialized(Type::int32, 0, v.device());
  return detail::sort({.keys = v.to_dense().array(),
                       .max_key = reduce(v, ops::maximum).as<std::int64_t>(),
                       .order_type = index_type_for(v.size()),
                       .returns_keys = false})
      .payloads[0];
}

}  // namespace sparsa
