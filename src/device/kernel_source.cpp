#include "device/kernel_source.hpp"

#include <fmt/format.h>

namespace sparsa::detail {
namespace backends {
namespace {

/// Returns the dialect's names for `type` and for its real part.
std::pair<std::string_view, std::string_view> get_type_names(Type type) {
  switch (type) {
    case Type::none:
    case Type::int8:
      return {"Char", "Char"};
    case Type::int16:
      return {"Short", "Short"};
    case Type::int32:
      return {"Int", "Int"};
    case Type::int64:
      return {"Long", "Long"};
    case Type::float32:
      return {"float", "float"};
    case Type::float64:
      return {"double", "double"};
    case Type::complex64:
      return {"float2", "float"};
    case Type::complex128:
      return {"double2", "double"};
    case Type::boolean:
      return {"Byte", "Byte"};
    case Type::uint32:
      return {"UInt", "UInt"};
    case Type::uint64:
      return {"ULong", "ULong"};
    case Type::float16:
      return {"Half", "float"};
    case Type::bfloat16:
      return {"BFloat16", "float"};
  }
  return {};
}

}  // namespace
}  // namespace backends

std::string_view get_dialect_name(Type type) { return backends::get_type_names(type).first; }

std::string expand_extra_parameters(std::string_view source, const Specialization& specialization) {
  // EXTRA_PARAMETERS cannot be a macro, because the OpenCL back end must see each buffer parameter in the text.
  constexpr std::string_view marker = "EXTRA_PARAMETERS";
  std::string expanded(source);
  for (std::size_t position = 0; (position = expanded.find(marker)) != std::string::npos;) {
    const std::size_t comma = expanded.rfind(',', position);
    expanded.replace(comma, position + marker.size() - comma, specialization.parameters);
  }
  return expanded;
}

std::string generate_source(const KernelFile& file, const Specialization& specialization) {
  std::string text;
  for (const auto& [alias, type] : specialization.types) {
    const auto [type_name, part_name] = backends::get_type_names(type);
    text += fmt::format(
        "typedef {1} {0};\nDEFINE_{3}_PARTS({0}, {2}, {7})\n#define {0}_BYTES {4}\n"
        "#define {0}_IS_COMPLEX {5:d}\n#define {0}_IS_INTEGER {6:d}\n",
        alias, type_name, part_name,
        is_complex(type) ? "COMPLEX"
        : is_half(type)  ? "HALF"
                         : "REAL",
        size_of(type), is_complex(type), is_integer(type),
        is_integer(type) ? "ULong"
        : is_half(type)  ? type_name
                         : part_name);
  }
  for (const auto& [name, value] : specialization.constants) text += fmt::format("#define {} {}\n", name, value);
  return fmt::format("{}{}#line 1 \"{}\"\n{}", text, specialization.macros, file.path,
                     expand_extra_parameters(file.source, specialization));
}

}  // namespace sparsa::detail
