// A vectorized loop for each node kind and type.
#include "expressions/host_steps.hpp"

#include <algorithm>

#include "expressions/host_operations.hpp"

namespace sparsa::detail {
namespace expressions {
namespace {

/// Computes out[i] = Function(a[i], ...), with the element types deduced from the signature of Function.
template <auto Function, class = decltype(Function)>
struct ElementwiseStep;

template <auto Function, class Result, class... Operands>
struct ElementwiseStep<Function, Result (*)(Operands...)> {
  static void loop(int64_t count, Result* __restrict out, const Operands*... operands) {
    for (int64_t i = 0; i < count; ++i) out[i] = Function(operands[i]...);
  }

  static void step(int64_t count, const void* a, const void* b, const void* c, const void* /*array*/, void* out) {
    const void* const operands[] = {a, b, c};
    [&]<std::size_t... Position>(std::index_sequence<Position...>) {
      loop(count, static_cast<Result*>(out), static_cast<const Operands*>(operands[Position])...);
    }(std::index_sequence_for<Operands...>());
  }
};

template <auto Function>
HostStep vectorize_step() {
  return select_isa_variant<ElementwiseStep<Function>::step>();
}

template <class T>
HostStep select_operation_step(Operation operation) {
  switch (operation) {
    // Transcendental functions call libm, so they gain nothing from an AVX2 variant.
#define SPARSA_CASE(name, operands, rule)                                                                   \
  case Operation::name:                                                                                     \
    if constexpr (!requires { &Operations<T>::apply_##name; }) {                                            \
      break;                                                                                                \
    } else if constexpr (TypeRule::rule == TypeRule::transcendental) {                                      \
      return ElementwiseStep<&Operations<T>::apply_##name>::step;                                           \
    } else if constexpr (!std::same_as<T, bool> ||                                                          \
                         (TypeRule::rule != TypeRule::arithmetic && TypeRule::rule != TypeRule::integer)) { \
      return vectorize_step<&Operations<T>::apply_##name>();                                                \
    }                                                                                                       \
    break;
    SPARSA_OPERATIONS(SPARSA_CASE)
#undef SPARSA_CASE
  }
  return nullptr;
}

template <class Bits>
Bits select_element(std::uint8_t condition, Bits a, Bits b) {
  return condition != 0 ? a : b;
}

template <class From, class To>
HostElement<To> convert_element(HostElement<From> value) {
  return static_cast<To>(value);
}

void generate_item_indices(int64_t count, const void* first, const void* /*b*/, const void* /*c*/,
                           const void* /*array*/, void* out) {
  const int64_t start = *static_cast<const int64_t*>(first);
  for (int64_t i = 0; i < count; ++i) static_cast<int64_t*>(out)[i] = start + i;
}

template <class Bits, class Index>
void gather(int64_t count, const void* indices, const void* /*b*/, const void* /*c*/, const void* array, void* out) {
  Bits* __restrict destination = static_cast<Bits*>(out);
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i)
    destination[i] = static_cast<const Bits*>(array)[static_cast<const Index*>(indices)[i]];
}

template <class Index>
void find_lower_bounds(int64_t count, const void* keys, const void* ends, const void* /*c*/, const void* array,
                       void* out) {
  const auto* first = static_cast<const Index*>(array);
  for (int64_t i = 0; i < count; ++i) {
    const auto at = [i](const void* values) { return static_cast<const int64_t*>(values)[i]; };
    static_cast<int64_t*>(out)[i] = std::lower_bound(first, first + at(ends), at(keys)) - first;
  }
}

}  // namespace
}  // namespace expressions

HostStep select_host_step(const Node& node) {
  using namespace expressions;
  if (node.kind == NodeKind::item) return select_isa_variant<generate_item_indices>();
  const Type operand = node.operand(0).type;
  switch (node.kind) {
    case NodeKind::operation:
      return dispatch(OperandTypes{}, operand, [&]<class T>() { return select_operation_step<T>(node.operation); });
    case NodeKind::select:
      return dispatch_size(node.type, []<class Bits>() { return vectorize_step<select_element<Bits>>(); });
    case NodeKind::load:
      return dispatch_size(node.type, [&]<class Bits>() {
        return dispatch(IndexTypes{}, operand, []<class Index>() -> HostStep { return gather<Bits, Index>; });
      });
    case NodeKind::lower_bound:
      return dispatch(IndexTypes{}, node.array->type(),
                      []<class Index>() -> HostStep { return find_lower_bounds<Index>; });
    default:
      return dispatch(OperandTypes{}, operand, [&]<class From>() {
        return dispatch(OperandTypes{}, node.type,
                        []<class To>() { return vectorize_step<convert_element<From, To>>(); });
      });
  }
}

}  // namespace sparsa::detail
