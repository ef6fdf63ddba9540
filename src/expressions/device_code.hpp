// Generates GPU source from expressions: each becomes a function in the kernel dialect, which a kernel file calls.
//
// The arrays and constants of the expressions are passed as the kernel's EXTRA_PARAMETERS, so the source depends only
// on the structure of the expressions. The kernel collects those parameters in a struct with DECLARE_CONTEXT, and
// passes that `context` to each generated function.
#pragma once

#include <functional>
#include <string>

#include "device/program.hpp"
#include "expressions/step_sequence.hpp"

namespace sparsa::detail {

/// The generated functions of one kernel, and their run-time arguments.
class DeviceCode {
 public:
  DeviceCode();

  /// Defines `Result name(Context context, parameters...)`. `item()`, if used, reads the first parameter. Multiple
  /// results are returned as the fields r0, r1, ... of a struct called `<name>_results`.
  void define(std::string_view name, std::vector<Type> parameters, std::vector<Expression> results);

  /// Adds an array that no expression loads from, as `context.a<i>`, where i is its index in `arguments()`. `array`
  /// must outlive this object.
  void add_array(const Array& array);

  /// Appends source after the generated functions. `generate_source` is called only on a cache miss, so `cache_key`
  /// must determine its result.
  void append(std::span<const int> cache_key, std::function<std::string()> generate_source);

  /// A cache key: objects with equal keys generate equal source.
  [[nodiscard]] const std::string& key() const { return key_; }

  /// Returns `specialization` with the generated source and the extra parameters added.
  [[nodiscard]] Specialization specialize(Specialization specialization) const;

  [[nodiscard]] std::span<const Argument> arguments() const { return arguments_; }

  /// Returns the kernel `name` of `file`, combined with the generated source. It is compiled on first use.
  [[nodiscard]] Kernel kernel(const Device& device, const KernelFile& file, const char* name,
                              std::initializer_list<std::pair<std::string_view, int64_t>> constants,
                              std::initializer_list<std::pair<std::string_view, Type>> types = {}) const;

 private:
  struct DeviceFunction {
    std::string_view name;
    std::vector<Type> parameters;
    StepSequence steps;
    std::size_t first_argument;  ///< The index in `arguments_` of its first array or constant.
  };

  void add_argument(const Argument& argument, Type type);
  [[nodiscard]] static std::string generate_function_source(const DeviceFunction& function);

  std::vector<DeviceFunction> functions_;
  std::vector<Argument> arguments_;
  std::vector<Type> argument_types_;
  std::string key_;
  std::function<std::string()> generate_extra_source_;
};

}  // namespace sparsa::detail
