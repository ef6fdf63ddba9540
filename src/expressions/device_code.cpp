#include "expressions/device_code.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/fail.hpp"

namespace sparsa::detail {
namespace expressions {
namespace {

/// 32 arguments are reserved for the parameters that the kernel declares itself.
constexpr std::size_t max_extra_arguments = max_kernel_arguments - 32;

bool needs_kernel_argument(const Node& node) { return node.kind == NodeKind::constant || node.array; }

/// Appends the bytes of `fields` to `key`.
template <class... Fields>
void add_to_key(std::string& key, Fields... fields) {
  char bytes[(sizeof fields + ...)];
  char* next = bytes;
  ((next = std::copy_n(reinterpret_cast<const char*>(&fields), sizeof fields, next)), ...);
  key.append(bytes, sizeof bytes);
}

/// Returns the source of all operations on `type`, as functions named `<operation>_<type>`.
std::string generate_operations(Type type) {
  const std::string_view unsigned_type = size_of(type) == 1 ? "Byte" : size_of(type) == 4 ? "UInt" : "ULong";
  return fmt::format(
      "#define T {}\n#define U {}\n#define T_BYTES {}\n#define NAME(operation) operation##_{}\n{}\n"
      "#undef T\n#undef U\n#undef T_BYTES\n#undef NAME\n",
      get_dialect_name(type), unsigned_type, size_of(type), name_of(type),
      (is_floating(type) ? kernels::real_operations : kernels::integer_operations).source);
}

/// Returns the statements that compute `step` into `variable`. `argument` names the node's array or constant, if any.
std::string generate_statement(const StepSequence::Step& step, const std::string& variable,
                               const std::string& argument) {
  const Node& node = *step.node;
  const std::string_view type = get_dialect_name(node.type);
  const auto operand = [&](int i) { return fmt::format("v{}", step.operands[i]); };
  const auto define_variable = [&](const std::string& text) {
    return fmt::format("const {} {} = {};", type, variable, text);
  };
  switch (node.kind) {
    case NodeKind::operation:
      return define_variable(fmt::format("{}_{}({}{})", get_operation_info(node.operation).name,
                                         name_of(node.operand(0).type), operand(0),
                                         step.operands[1] < 0 ? "" : ", " + operand(1)));
    case NodeKind::select:
      return define_variable(fmt::format("{} ? {} : {}", operand(0), operand(1), operand(2)));
    case NodeKind::cast:
      return define_variable(node.type == Type::boolean ? operand(0) + " != 0"
                                                        : fmt::format("({}){}", type, operand(0)));
    case NodeKind::reinterpret:
      return fmt::format("union {{ {0} from; {1} to; }} {2}_bits; {2}_bits.from = {3}; const {1} {2} = {2}_bits.to;",
                         get_dialect_name(node.operand(0).type), type, variable, operand(0));
    case NodeKind::load:
      return define_variable(fmt::format("{}[{}]", argument, operand(0)));
    case NodeKind::lower_bound:
      return fmt::format("Long {0} = 0; PARTITION_POINT({0}, 0, {1}, {2}[{0}] < {3});", variable, operand(1), argument,
                         operand(0));
    case NodeKind::constant:
      return define_variable(argument);
    default:
      return define_variable(fmt::format("p{}", node.position));
  }
}

}  // namespace
}  // namespace expressions

DeviceCode::DeviceCode() {
  arguments_.reserve(12);
  argument_types_.reserve(32);
  key_.reserve(512);
}

void DeviceCode::add_argument(const Argument& argument, Type type) {
  if (arguments_.size() == expressions::max_extra_arguments) {
    fail("the traced functions of one call may use at most {} constants and arrays in total",
         expressions::max_extra_arguments);
  }
  arguments_.push_back(argument);
  argument_types_.push_back(type);
}

void DeviceCode::define(std::string_view name, std::vector<Type> parameters, std::vector<Expression> results) {
  using namespace expressions;
  const DeviceFunction& function = functions_.emplace_back(
      DeviceFunction{name, std::move(parameters), StepSequence(std::move(results)), arguments_.size()});
  key_ += name;
  add_to_key(key_, function.parameters.size(), function.steps.results().size(), function.steps.all().size());
  for (const Type type : function.parameters) add_to_key(key_, type);
  for (const int result : function.steps.results()) add_to_key(key_, result);
  for (const auto& [node, operands] : function.steps.all()) {
    const Type argument_type = node->array ? node->array->type() : node->type;
    add_to_key(key_, node->kind, argument_type, node->operation, node->position, operands);
    if (node->array) add_argument(*node->array, argument_type);
    // OpenCL forbids bool kernel arguments, so the dialect declares a bool as a byte.
    if (node->kind == NodeKind::constant) add_argument({node->number, argument_type}, argument_type);
  }
}

void DeviceCode::add_array(const Array& array) {
  expressions::add_to_key(key_, array.type());
  add_argument(array, array.type());
}

void DeviceCode::append(std::span<const int> cache_key, std::function<std::string()> generate_source) {
  key_.append(reinterpret_cast<const char*>(cache_key.data()), cache_key.size_bytes());
  generate_extra_source_ = std::move(generate_source);
}

std::string DeviceCode::generate_function_source(const DeviceFunction& function) {
  const auto& [name, parameters, steps, first_argument] = function;
  std::string body;
  std::size_t argument = first_argument;
  for (std::size_t i = 0; i < steps.all().size(); ++i) {
    const StepSequence::Step& step = steps.all()[i];
    body += fmt::format(
        "  {}\n", expressions::generate_statement(step, fmt::format("v{}", i), fmt::format("context.a{}", argument)));
    argument += expressions::needs_kernel_argument(*step.node);
  }
  std::string signature = "Context context";
  for (std::size_t i = 0; i < parameters.size(); ++i)
    signature += fmt::format(", {} p{}", get_dialect_name(parameters[i]), i);

  const std::span<const int> results = steps.results();
  if (results.size() == 1) {
    return fmt::format("FUNCTION {} {}({}) {{\n{}  return v{};\n}}\n", get_dialect_name(steps.node(results[0]).type),
                       name, signature, body, results[0]);
  }
  std::string fields;
  for (std::size_t i = 0; i < results.size(); ++i)
    fields += fmt::format("{} r{}; ", get_dialect_name(steps.node(results[i]).type), i);
  return fmt::format(
      "typedef struct {{ {0}}} {1}_results;\nFUNCTION {1}_results {1}({2}) {{\n{3}"
      "  const {1}_results results = {{v{4}}};\n  return results;\n}}\n",
      fields, name, signature, body, fmt::join(results, ", v"));
}

Specialization DeviceCode::specialize(Specialization specialization) const {
  std::set<Type> types;
  std::string function_source;
  for (const DeviceFunction& function : functions_) {
    function_source += generate_function_source(function);
    for (const auto& [node, operands] : function.steps.all()) {
      if (node->kind == NodeKind::operation) types.insert(node->operand(0).type);
      // Listing float64 among the types lets a device without double precision report a clear error.
      if (node->type == Type::float64) specialization.types.emplace("Double", node->type);
    }
  }
  std::string fields;
  std::string names;
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    const std::string_view type = get_dialect_name(argument_types_[i]);
    const bool is_array = arguments_[i].array != nullptr;
    specialization.parameters += is_array ? fmt::format(", OUT({}) a{}", type, i) : fmt::format(", {} a{}", type, i);
    fields += is_array ? fmt::format("OUT({}) a{}; ", type, i) : fmt::format("{} a{}; ", type, i);
    names += fmt::format("a{}, ", i);
  }
  specialization.macros += "#ifdef __OPENCL_VERSION__\n#pragma OPENCL FP_CONTRACT OFF\n#endif\n";
  for (const Type type : types) specialization.macros += expressions::generate_operations(type);
  specialization.macros += fmt::format(
      "typedef struct {{ {}Int none; }} Context;\n#define DECLARE_CONTEXT const Context context = {{{}0}}\n{}{}",
      fields, names, function_source, generate_extra_source_ ? generate_extra_source_() : "");
  return specialization;
}

Kernel DeviceCode::kernel(const Device& device, const KernelFile& file, const char* name,
                          std::initializer_list<std::pair<std::string_view, int64_t>> constants,
                          std::initializer_list<std::pair<std::string_view, Type>> types) const {
  using namespace expressions;
  static auto& memo = *new KernelMemo<std::string>;  // Never freed, like the device contexts.
  thread_local std::string full_key;
  full_key = name;
  add_to_key(full_key, reinterpret_cast<std::uintptr_t>(&device.context()), reinterpret_cast<std::uintptr_t>(&file));
  for (const auto& [constant, value] : constants) add_to_key(full_key, value);
  for (const auto& [alias, type] : types) add_to_key(full_key, type);
  full_key += key_;
  return memo.get(full_key, [&] {
    return Program(device, file, specialize({{types.begin(), types.end()}, {constants.begin(), constants.end()}}))
        .kernel(name);
  });
}

}  // namespace sparsa::detail
