#pragma once

#include "expressions/node.hpp"

namespace sparsa::detail {

/// Computes one step for `count` consecutive elements. `a`, `b` and `c` are the operand arrays, and `array` is the data
/// of a load or a search. Only `out` is written, and it aliases no input.
using HostStep = void (*)(int64_t count, const void* a, const void* b, const void* c, const void* array, void* out);

/// Returns the loop for `node`, which must not be a parameter, a constant or a reinterpret. For an item node, `a`
/// points to the first item's index.
HostStep select_host_step(const Node& node);

}  // namespace sparsa::detail
