#pragma once

#include <algorithm>

#include "formats/operator_blocks/block_tensor.hpp"

namespace sparsa::detail::operator_products {

/// The terms of a coefficient tensor in the order of the CPU product. Each factor has a group, which lists the inputs
/// that it is paired with, and the terms that read those (factor, input) pairs. `inputs` and `terms` concatenate the
/// lists of all groups.
struct TensorPairs {
  struct Group {
    int32_t factor;
    int32_t pair_count;
    int32_t term_count;
  };
  struct Term {
    int32_t output;
    int32_t pair;  ///< Index of the pair within its group.
    double coefficient;
  };

  explicit TensorPairs(const BlockTensor& tensor) {
    std::vector<blocks::Term> sorted = tensor.terms;
    std::ranges::stable_sort(sorted, {}, [](const blocks::Term& term) { return std::pair(term.value, term.input); });
    for (const auto [output, factor, input, coefficient] : sorted) {
      if (groups.empty() || groups.back().factor != factor) groups.push_back({factor, 0, 0});
      Group& group = groups.back();
      if (group.pair_count == 0 || inputs.back() != input) {
        inputs.push_back(input);
        ++group.pair_count;
      }
      terms.push_back({output, group.pair_count - 1, coefficient});
      ++group.term_count;
    }
  }

  std::vector<Group> groups;
  std::vector<int32_t> inputs;
  std::vector<Term> terms;
};

}  // namespace sparsa::detail::operator_products
