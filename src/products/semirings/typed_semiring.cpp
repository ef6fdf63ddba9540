#include "products/semirings/typed_semiring.hpp"

#include "expressions/loop.hpp"

namespace sparsa::detail::semiring_products {
namespace {

/// The values that can be absorbing elements of an operation. An integer type's limits count as its infinities.
enum class AbsorbingElement : std::uint8_t { none, zero, plus_infinity, minus_infinity };

AbsorbingElement classify_constant(Scalar number, Type type) {
  return number == 0                    ? AbsorbingElement::zero
         : number == get_type_max(type) ? AbsorbingElement::plus_infinity
         : number == get_type_min(type) ? AbsorbingElement::minus_infinity
                                        : AbsorbingElement::none;
}

/// Returns the absorbing element that the operation at `node` produces from operands classified as `a` and `b`.
AbsorbingElement propagate_through_operation(const Node& node, AbsorbingElement a, AbsorbingElement b) {
  const auto if_either_is = [&](AbsorbingElement expected) {
    return a == expected || b == expected ? expected : AbsorbingElement::none;
  };
  const AbsorbingElement propagated_zero = a == AbsorbingElement::zero ? a : AbsorbingElement::none;
  const bool is_unsigned = get_type_min(node.type) == 0;
  switch (node.operation) {
    case Operation::add:
      return if_either_is(AbsorbingElement::plus_infinity) == AbsorbingElement::plus_infinity
                 ? AbsorbingElement::plus_infinity
                 : if_either_is(AbsorbingElement::minus_infinity);
    case Operation::subtract:
      return a == AbsorbingElement::zero ? AbsorbingElement::none : a;
    case Operation::multiply:
    case Operation::bit_and:
      return if_either_is(AbsorbingElement::zero);
    case Operation::bit_or:
      return is_unsigned ? if_either_is(AbsorbingElement::plus_infinity) : AbsorbingElement::none;
    case Operation::minimum:
      return if_either_is(is_unsigned ? AbsorbingElement::zero : AbsorbingElement::minus_infinity);
    case Operation::maximum:
      return if_either_is(AbsorbingElement::plus_infinity);
    case Operation::not_equal:
    case Operation::less:
      return a == b && a != AbsorbingElement::none ? AbsorbingElement::zero : AbsorbingElement::none;
    case Operation::divide:
    case Operation::true_divide:
    case Operation::floor_divide:
    case Operation::shift_left:
    case Operation::shift_right:
    case Operation::negative:
    case Operation::absolute:
    case Operation::bit_count:
    case Operation::sqrt:
      return propagated_zero;
    default:
      return AbsorbingElement::none;
  }
}

/// Constant propagation over `term`: returns the absorbing element that it evaluates to when parameter `position` is
/// `argument`, regardless of the other parameter. Returns `none` if the expression's form does not prove one.
AbsorbingElement propagate_parameter(const Expression& term, int position, AbsorbingElement argument) {
  const StepSequence steps({term});
  std::vector<AbsorbingElement> step_results;
  step_results.reserve(steps.all().size());
  for (const auto& [node, operands] : steps.all()) {
    const auto get_operand = [&, &operands = operands](int i) {
      return operands[i] < 0 ? AbsorbingElement::none : step_results[operands[i]];
    };
    AbsorbingElement result = AbsorbingElement::none;
    if (node->kind == NodeKind::parameter && node->position == position) result = argument;
    if (node->kind == NodeKind::constant) result = classify_constant(node->number, node->type);
    if (node->kind == NodeKind::operation) result = propagate_through_operation(*node, get_operand(0), get_operand(1));
    if (node->kind == NodeKind::select &&
        (get_operand(0) != AbsorbingElement::none || get_operand(1) == get_operand(2)))
      result = get_operand(get_operand(0) == AbsorbingElement::zero ? 2 : 1);
    if (node->kind == NodeKind::cast) {
      const bool preserves_infinities = node->type != Type::boolean && node->operand(0).type != Type::boolean;
      if (preserves_infinities || get_operand(0) == AbsorbingElement::zero) result = get_operand(0);
    }
    step_results.push_back(result);
  }
  return step_results.back();
}

/// A factor of type none belongs to a pattern, whose entries count as 1.
Expression make_factor_parameter(int position, Type type) {
  return type == Type::none ? Expression(1) : parameter(position, type);
}

}  // namespace

TypedSemiring::TypedSemiring(const Semiring& semiring, Type value_type, Type operand_type)
    : multiply_(semiring.multiply),
      value_type_(multiply_.uses(0) ? value_type : Type::none),
      multiply_expression_(
          resolve_literal(multiply_(make_factor_parameter(0, value_type_), make_factor_parameter(1, operand_type)))),
      monoid_(semiring.add, multiply_expression_.type()) {
  const AbsorbingElement zero = classify_constant(monoid_.zero(), type());
  const auto is_annihilated_by = [&](int position, Type factor_type) {
    return zero != AbsorbingElement::none && factor_type != Type::none &&
           (zero != AbsorbingElement::minus_infinity || get_type_min(factor_type) != 0) &&
           propagate_parameter(cast(multiply_expression_, type()), position, zero) == zero;
  };
  if (is_annihilated_by(1, operand_type)) {
    annihilator_ = zero == AbsorbingElement::zero            ? Scalar(0)
                   : zero == AbsorbingElement::plus_infinity ? get_type_max(operand_type)
                                                             : get_type_min(operand_type);
  }
  if (is_integer(type()) && zero != AbsorbingElement::zero) {
    may_be_infinite_ = {value_type_ == type() && is_annihilated_by(0, type()), operand_type == type() && annihilator_};
  }
}

Expression TypedSemiring::build_product(const Expression& value, const Expression& operand) const {
  const Expression product = cast(multiply_(value_type_ == Type::none ? 1 : value, operand), type());
  const auto propagate_infinity = [&](int position, const Expression& factor, const Expression& result) {
    return may_be_infinite_.at(position) && factor.node() != product.node()
               ? select(factor == monoid_.zero_constant(), factor, result)
               : result;
  };
  return propagate_infinity(0, value, propagate_infinity(1, operand, product));
}

Expression TypedSemiring::build_term(const Expression& value, const Expression& operand) const {
  Expression product = build_product(value, operand);
  if (!annihilator_ || may_be_infinite_[1] || product.node() == operand.node()) return product;
  return select(operand == constant(*annihilator_, operand.type()), monoid_.zero_constant(), product);
}

Expression TypedSemiring::load_value(const RowMajor& structure, const Array& values, const Expression& entry) const {
  if (value_type_ == Type::none) return 1;
  return load(values, structure.is_reordered() ? load(structure.order, entry) : entry);
}

}  // namespace sparsa::detail::semiring_products
