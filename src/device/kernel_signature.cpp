#include "device/kernel_signature.hpp"

#include <cstring>
#include <optional>
#include <ranges>
#include <utility>

#include "core/dispatch.hpp"
#include "core/fail.hpp"

namespace sparsa::detail {
namespace backends {
namespace {

// A mask of accepted arguments has a bit per Type: for scalars in its low half, and for arrays in its high half.
constexpr int array_mask_shift = 32;

constexpr std::uint64_t get_type_bit(Type type) { return std::uint64_t{1} << std::to_underlying(type); }

auto get_all_types() {
  return std::views::iota(0, std::to_underlying(Type::bfloat16) + 1) |
         std::views::transform([](int value) { return static_cast<Type>(value); });
}

/// Returns the bits of `type` and of the types that differ from it only in sign.
std::uint64_t get_compatible_mask(Type type) {
  const auto is_integral = [](Type candidate) { return is_integer(candidate) || candidate == Type::boolean; };
  std::uint64_t mask = get_type_bit(type);
  for (const Type other : get_all_types()) {
    if (is_integral(type) && is_integral(other) && size_of(other) == size_of(type)) mask |= get_type_bit(other);
  }
  return mask;
}

/// Returns the Type that `name` denotes in a kernel, or nothing if it is neither an alias nor a number type.
std::optional<Type> resolve_type_name(std::string_view name, const Specialization& specialization) {
  if (const auto alias = specialization.types.find(name); alias != specialization.types.end()) return alias->second;
  if (name == "Items") return Type::int64;
  if (name == "UShort") return Type::int16;
  for (const Type type : get_all_types()) {
    if (type != Type::none && get_dialect_name(type) == name) return type;
  }
  return {};
}

std::string describe_argument(bool is_array, Type type) {
  if (is_array && type == Type::none) return "a null buffer";
  return fmt::format("{} {}", is_array ? "an array of" : "a scalar of type", name_of(type));
}

}  // namespace
}  // namespace backends

Argument::Argument(Scalar value, Type type) : scalar_type(type) {
  dispatch(VectorTypes{}, type, [&]<class T>() {
    const T typed = value.as<T>();
    std::memcpy(bytes, &typed, sizeof typed);
  });
}

KernelSignature::KernelSignature(std::string_view path, const KernelDeclaration& declaration,
                                 const Specialization& specialization)
    : kernel_name_(fmt::format("{} ({})", declaration.name, path)) {
  const std::string list = expand_extra_parameters(declaration.parameters, specialization);
  for (const auto field : std::views::split(list, ',')) {
    std::string_view parameter(field);
    if (parameter.starts_with(' ')) parameter.remove_prefix(1);
    add_parameter(parameter, specialization);
  }
}

void KernelSignature::add_parameter(std::string_view declaration, const Specialization& specialization) {
  using namespace backends;
  std::string_view type_name = declaration.substr(0, declaration.rfind(' '));
  const bool has_name = type_name.size() < declaration.size();
  if (type_name.starts_with("const ")) type_name.remove_prefix(6);
  std::string_view macro;
  if (type_name.ends_with(')')) {
    macro = type_name.substr(0, type_name.find('('));
    type_name = type_name.substr(macro.size() + 1, type_name.size() - macro.size() - 2);
  }
  const bool is_untyped = macro == "IN_UNTYPED" || macro == "OUT_UNTYPED";
  const bool is_array = is_untyped || macro == "IN" || macro == "OUT";
  const std::optional<Type> type = resolve_type_name(type_name, specialization);
  if (!has_name || (!is_array && (!macro.empty() || !type))) {
    fail<Error>("kernel {}: parameter `{}` is neither a scalar of a known type nor an IN or OUT buffer", kernel_name_,
                declaration);
  }

  std::uint64_t mask = 0;
  std::string expected;
  if (is_untyped || (is_array && type == Type::none)) {
    mask = UINT32_MAX;
    expected = "an array";
  } else if (type) {
    mask = get_compatible_mask(*type);
    expected = describe_argument(is_array, *type);
  } else {
    for (const Type word : get_all_types() | std::views::filter(is_integer)) mask |= get_type_bit(word);
    expected = fmt::format("an array of integers that holds {} records", type_name);
  }
  accepted_masks_.push_back(is_array ? (mask | get_type_bit(Type::none)) << array_mask_shift : mask);
  parameters_.push_back({std::string(declaration), std::move(expected)});
}

void KernelSignature::check_arguments(std::span<const Argument> arguments) const {
  using namespace backends;
  if (arguments.size() != parameters_.size()) {
    fail<Error>("kernel {}: expected {} arguments, got {}", kernel_name_, parameters_.size(), arguments.size());
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Array* array = arguments[i].array;
    const Type type = array != nullptr ? array->type() : arguments[i].scalar_type;
    const std::uint64_t bit =
        array != nullptr ? get_type_bit(array->size() > 0 ? type : Type::none) << array_mask_shift : get_type_bit(type);
    if ((accepted_masks_[i] & bit) == 0) {
      fail<Error>("kernel {}: parameter {}, `{}`, expects {}, got {}", kernel_name_, i, parameters_[i].declaration,
                  parameters_[i].expected, describe_argument(array != nullptr, type));
    }
  }
}

}  // namespace sparsa::detail
