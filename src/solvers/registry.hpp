// The names of the methods and the preconditioners, for C++, Python and the command line.
#pragma once

#include <memory>
#include <string_view>

#include "preconditioners/factories.hpp"

namespace sparsa::detail::solvers {

struct KrylovMethod;
struct MethodContext;

/// The source file of each method instantiates this.
template <class Method>
std::unique_ptr<KrylovMethod> make_method(const MethodContext& context);

struct MethodEntry {
  std::string_view name;
  std::unique_ptr<KrylovMethod> (*make)(const MethodContext&);
  bool solves_normal_equations = false;
  bool needs_definite_preconditioner = false;  ///< Whether it needs one even for an indefinite matrix.
};

struct PreconditionerEntry {
  std::string_view name;
  preconditioning::PreconditionerFactory* make;  ///< Null for the identity.
};

/// These throw InvalidArgument, with a list of the names, if `name` is unknown.
const MethodEntry& find_method(std::string_view name);
const PreconditionerEntry& find_preconditioner(std::string_view name);

}  // namespace sparsa::detail::solvers
