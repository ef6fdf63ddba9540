#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "sparsa/core/type.hpp"

namespace sparsa::detail {

/// The compile-time parameters of a kernel file: type aliases, integer constants and generated code. Kernels that also
/// run on the CPU can use only the types, because they are compiled ahead of time as C++ templates.
struct Specialization {
  std::map<std::string_view, Type> types = {};
  std::map<std::string_view, std::int64_t> constants = {};
  std::string macros = {};      ///< Generated code that precedes the file. Never a user's text.
  std::string parameters = {};  ///< Replaces ", EXTRA_PARAMETERS" in each parameter list.

  bool operator<(const Specialization& other) const {
    return std::tie(types, constants, macros, parameters) <
           std::tie(other.types, other.constants, other.macros, other.parameters);
  }
};

/// The items that one call of a kernel processes on the CPU.
struct Items {
  std::int64_t begin;
  std::int64_t end;
};

/// A kernel compiled for the CPU. `arguments[i]` points to the value of parameter i + 1; parameter 0 is `items`.
using HostKernel = void (*)(Items items, const void* const* arguments);

/// A kernel's name and parameter list, which the build extracts from its file.
struct KernelDeclaration {
  const char* name;
  std::string_view parameters;  ///< As written, such as "Items items, IN(Value) x, EXTRA_PARAMETERS".
};

/// A file in the kernel dialect, embedded by the build. The generated "kernels.hpp" declares all of them.
struct KernelFile {
  std::string_view path;
  std::string_view source;
  std::vector<KernelDeclaration> declarations;

  /// Returns the kernels compiled for the CPU, in the order of `declarations`. Null for a file that runs only on GPUs.
  std::vector<HostKernel> (*host_kernels)(const Specialization&);
};

/// The dialect's name for the type.
std::string_view get_dialect_name(Type type);

/// Returns `source` with each ", EXTRA_PARAMETERS" replaced by `specialization.parameters`.
std::string expand_extra_parameters(std::string_view source, const Specialization& specialization);

/// Returns the definitions of the specialization's types, constants and macros, followed by the file's source.
std::string generate_source(const KernelFile& file, const Specialization& specialization);

}  // namespace sparsa::detail
