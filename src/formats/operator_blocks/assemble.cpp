#include "formats/operator_blocks/assemble.hpp"

#include <numeric>

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "expressions/loop.hpp"
#include "formats/entries.hpp"
#include "formats/operator_blocks/block_tensor.hpp"

namespace sparsa {
namespace detail {
namespace formats {
namespace {

/// Assembles `subgraph`, a subset of a's graph whose ids are the original entry indices. `terms` is a subsequence of
/// the terms of a's coefficient tensor.
Matrix assemble_subgraph(const OperatorMatrix& a, const Matrix& subgraph, const std::vector<blocks::Term>& terms) {
  const Device& device = a.device();
  const auto [height, width] = a.block_tensor().shape;
  std::vector<int32_t> element_offsets(height + 1), element_rows, element_columns, term_offsets, term_factors;
  std::vector<double> coefficients;
  for (const blocks::Term& term : terms) {
    if (element_rows.empty() || element_rows.back() != term.output || element_columns.back() != term.input) {
      ++element_offsets[term.output + 1];
      element_rows.push_back(term.output);
      element_columns.push_back(term.input);
      term_offsets.push_back(static_cast<int32_t>(term_factors.size()));
    }
    term_factors.push_back(term.value);
    coefficients.push_back(term.coefficient);
  }
  term_offsets.push_back(static_cast<int32_t>(term_factors.size()));
  std::partial_sum(element_offsets.begin(), element_offsets.end(), element_offsets.begin());

  const Shape shape = a.shape();
  const Matrix csr = to_csr(subgraph);
  const int64_t entry_count = csr.nnz() * std::ssize(element_rows);
  const Array columns = Array::uninitialized(index_type_for(shape.columns), entry_count, device);
  const Array values = Array::uninitialized(a.type(), entry_count, device);
  const Array result_offsets = Array::uninitialized(Type::int64, shape.rows + 1, device);
  const Array offsets = converted(csr.offsets(), Type::int64);
  const Array entry_ids =
      csr.ids().type() == Type::none ? tabulate(item(), csr.nnz(), device) : converted(csr.ids(), Type::int64);
  const auto upload = [&](const auto& host_vector) { return Array::copy_of(host_vector, device); };
  const Program program(device, kernels::assemble, {{{"Value", a.type()}, {"Index", columns.type()}}});
  program.for_each("compute_row_offsets", result_offsets.size(), offsets, height, upload(element_offsets),
                   result_offsets);
  program.for_each("assemble_elements", entry_count, offsets, expand_offsets(offsets, csr.nnz(), Type::int64),
                   converted(csr.columns(), Type::int64), entry_ids, height, width, upload(element_offsets),
                   upload(element_rows), upload(element_columns), upload(term_offsets), upload(term_factors),
                   converted(coefficients, a.type()).to(device), a.block_tensor().factor_count, a.factors(), columns,
                   values);
  return Matrix({Format::csr, shape, converted(result_offsets, std::max(columns.type(), index_type_for(entry_count))),
                 columns, values});
}

}  // namespace
}  // namespace formats

Matrix assemble_diagonal_blocks(const OperatorMatrix& a) {
  return formats::assemble_subgraph(a, extract_band(a.graph(), 0, 0, Ids::keep), a.block_tensor().expand_terms());
}

}  // namespace detail

Matrix to_csr(const OperatorMatrix& a) {
  return detail::formats::assemble_subgraph(a, a.graph(), a.block_tensor().expand_terms());
}

Array diagonal(const OperatorMatrix& a) {
  const auto [height, width] = a.block_tensor().shape;
  if (height != width) detail::fail("diagonal: the blocks must be square, not {} x {}", height, width);
  std::vector<blocks::Term> terms = a.block_tensor().expand_terms();
  std::erase_if(terms, [](const blocks::Term& term) { return term.output != term.input; });
  return diagonal(detail::formats::assemble_subgraph(a, detail::extract_band(a.graph(), 0, 0, Ids::keep), terms));
}

}  // namespace sparsa
