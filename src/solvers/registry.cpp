#include "solvers/registry.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "core/fail.hpp"
#include "sparsa/algorithms/solve.hpp"

namespace sparsa {
namespace detail::solvers {

constexpr MethodEntry method_registry[] = {
    {"cg", make_method<struct ConjugateGradient>},
    {.name = "cgnr", .make = make_method<struct ConjugateGradient>, .solves_normal_equations = true},
    {"bicgstab", make_method<struct BiCgStab>},
    {"gmres", make_method<struct Gmres>},
    {"fgmres", make_method<struct FlexibleGmres>},
    {.name = "minres", .make = make_method<struct Minres>, .needs_definite_preconditioner = true},
};

constexpr PreconditionerEntry preconditioner_registry[] = {
    {"none", nullptr},
    {"jacobi", preconditioning::make_jacobi},
    {"block_jacobi", preconditioning::make_block_jacobi},
    {"mean", preconditioning::make_mean_inverse},
};

namespace {

template <class Entry>
std::vector<std::string_view> list_names(std::span<const Entry> registry) {
  return registry | std::views::transform(&Entry::name) | std::ranges::to<std::vector>();
}

template <class Entry>
const Entry& find_entry(std::span<const Entry> registry, std::string_view parameter, std::string_view name) {
  const auto found = std::ranges::find(registry, name, &Entry::name);
  if (found == registry.end()) {
    fail("solve: {} must be one of auto, {}, got {:?}", parameter, fmt::join(list_names(registry), ", "), name);
  }
  return *found;
}

}  // namespace

const MethodEntry& find_method(std::string_view name) {
  return find_entry<MethodEntry>(method_registry, "method", name);
}

const PreconditionerEntry& find_preconditioner(std::string_view name) {
  return find_entry<PreconditionerEntry>(preconditioner_registry, "preconditioner", name);
}

}  // namespace detail::solvers

using namespace detail::solvers;

std::vector<std::string_view> solve::list_methods() { return list_names<MethodEntry>(method_registry); }

std::vector<std::string_view> solve::list_preconditioners() {
  return list_names<PreconditionerEntry>(preconditioner_registry);
}

}  // namespace sparsa
