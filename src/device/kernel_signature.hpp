// Kernel arguments, and the check that they match the kernel's parameters. Drivers take arguments as untyped bytes, so
// without the check a wrong argument would corrupt memory or results silently.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "device/kernel_source.hpp"
#include "sparsa/core/scalar.hpp"
#include "sparsa/device/array.hpp"

namespace sparsa::detail {

/// A kernel argument: an array, which must outlive the argument, an integer (always passed as a Long), or a scalar of
/// a given type.
struct Argument {
  Argument(const Array& value) : array(&value) {}
  Argument(std::int64_t value) : Argument(Scalar(value), Type::int64) {}
  Argument(std::floating_point auto value) = delete;  // It would be truncated to a Long: pass a type with it.
  Argument(Scalar value, Type type);

  const Array* array = nullptr;  ///< Null for a scalar, which the other members describe.
  Type scalar_type = Type::none;
  alignas(16) std::byte bytes[16] = {};
};

/// The parameters of one compiled kernel, with the aliases of its specialization resolved.
///
///   parameter                        accepts
///   T name                           a scalar of type T
///   IN(T) name, OUT(T) name          an array of T
///     where T is a struct or uint4   an array of integers, into which the host has packed the fields
///     where T aliases Type::none     any array: the kernel was compiled not to access it
///   IN_UNTYPED(T), OUT_UNTYPED(T)    any array
///
/// Every buffer parameter accepts an empty array, which is a null buffer if it has no type. Integers of one width match
/// whatever their sign, and bool matches Byte, because Type has no unsigned integers of 8 or 16 bits.
class KernelSignature {
 public:
  /// Parses `declaration`, of the file at `path`. Throws an Error if a parameter has none of the forms above.
  KernelSignature(std::string_view path, const KernelDeclaration& declaration, const Specialization& specialization);

  /// Throws an Error that names the kernel, the parameter and both types if `arguments` do not match.
  void check_arguments(std::span<const Argument> arguments) const;

 private:
  struct Parameter {
    std::string declaration;  ///< Such as "IN(Value) x".
    std::string expected;     ///< For error messages, such as "an array of float32".
  };

  void add_parameter(std::string_view declaration, const Specialization& specialization);

  std::string kernel_name_;  // With the file's path.
  std::vector<Parameter> parameters_;
  std::vector<std::uint64_t> accepted_masks_;  // For each parameter, a bit per accepted scalar type and array type.
};

}  // namespace sparsa::detail
