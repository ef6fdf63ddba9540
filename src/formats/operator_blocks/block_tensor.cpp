#include "formats/operator_blocks/block_tensor.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/fail.hpp"

namespace sparsa {
namespace detail {
namespace formats {
namespace {

std::shared_ptr<BlockTensor> make_block_tensor(BlockTensor::Form form, Shape shape, int64_t value_count) {
  auto result = std::make_shared<BlockTensor>();
  result->form = form;
  result->shape = shape;
  result->value_count = result->factor_count = value_count;
  return result;
}

/// The transpose of a BlockTensor, for its DerivedCache.
struct TransposedBlockTensor {
  explicit TransposedBlockTensor(const BlockTensor& original) {
    const Shape shape{original.shape.columns, original.shape.rows};
    std::vector<blocks::Term> terms = original.terms;
    for (blocks::Term& term : terms) std::swap(term.output, term.input);
    tensor = original.form == BlockTensor::dense
                 ? make_block_tensor(BlockTensor::dense_transposed, shape, original.factor_count)
                 : BlockTensor::from_terms(shape, original.factor_count, std::move(terms));
  }

  std::shared_ptr<const BlockTensor> tensor;
};

/// Returns the value index of element (row, column) in the wrapped-diagonal layout of blocks::symmetric.
int64_t get_symmetric_value_index(int64_t size, int64_t row, int64_t column) {
  const int64_t diagonal = (column - row + size) % size;
  if (2 * diagonal == size) return diagonal * size + std::min(row, column);
  return 2 * diagonal < size ? diagonal * size + row : (size - diagonal) * size + column;
}

void check_dense_block_shape(Shape shape) {
  check_block_extent("rows", shape.rows);
  check_block_extent("columns", shape.columns);
  check_block_extent("elements", shape.rows * shape.columns);
}

}  // namespace
}  // namespace formats

void check_block_extent(std::string_view quantity, int64_t count) {
  if (count < 1 || count > blocks::max_terms) {
    fail("a block must have from 1 to {} {}, not {}", blocks::max_terms, quantity, count);
  }
}

std::shared_ptr<BlockTensor> BlockTensor::from_terms(Shape shape, int64_t factor_count,
                                                     std::vector<blocks::Term> terms) {
  const auto sort_key = [](const blocks::Term& term) { return std::tuple(term.output, term.input, term.value); };
  std::ranges::stable_sort(terms, {}, sort_key);
  auto result = formats::make_block_tensor(sparse, shape, factor_count);
  for (const blocks::Term& term : terms) {
    if (!result->terms.empty() && sort_key(result->terms.back()) == sort_key(term)) {
      result->terms.back().coefficient += term.coefficient;
    } else {
      result->terms.push_back(term);
    }
  }
  std::erase_if(result->terms, [](const blocks::Term& term) { return term.coefficient == 0; });
  for (const blocks::Term& term : result->terms) {
    if (!std::isfinite(term.coefficient)) {
      fail("a block's coefficient of x[{}] in y[{}] is {}", term.input, term.output, term.coefficient);
    }
  }
  return result;
}

std::vector<blocks::Term> BlockTensor::expand_terms() const {
  if (form == sparse) return terms;
  std::vector<blocks::Term> expanded;
  expanded.reserve(element_count());
  for (int32_t row = 0; row < shape.rows; ++row) {
    for (int32_t column = 0; column < shape.columns; ++column) {
      const int64_t value_index = form == dense ? row * shape.columns + column
                                  : form == dense_transposed
                                      ? column * shape.rows + row
                                      : formats::get_symmetric_value_index(shape.rows, row, column);
      expanded.push_back({row, static_cast<int32_t>(value_index), column, 1});
    }
  }
  return expanded;
}

int64_t BlockTensor::element_count() const {
  if (form != sparse) return shape.rows * shape.columns;
  int64_t count = 0;
  for (std::size_t t = 0; t < terms.size(); ++t) {
    count += t == 0 || terms[t].output != terms[t - 1].output || terms[t].input != terms[t - 1].input ? 1 : 0;
  }
  return count;
}

const BlockTensor& BlockTensor::transposed() const {
  return form == symmetric || is_galerkin ? *this : *derived.get<formats::TransposedBlockTensor>(*this).tensor;
}

}  // namespace detail

namespace blocks {

using detail::BlockTensor;
using detail::check_block_extent;

Shape Specification::shape() const { return block_tensor_->shape; }
std::int64_t Specification::value_count() const { return block_tensor_->value_count; }

std::vector<Term> Specification::tensor() const {
  if (!block_tensor_->factors.empty()) detail::fail("tensor: the block is not linear in its values");
  return block_tensor_->expand_terms();
}

Specification dense(Shape shape) {
  detail::formats::check_dense_block_shape(shape);
  return Specification(detail::formats::make_block_tensor(BlockTensor::dense, shape, shape.rows * shape.columns));
}

Specification symmetric(std::int64_t size) {
  detail::formats::check_dense_block_shape({size, size});
  return Specification(detail::formats::make_block_tensor(BlockTensor::symmetric, {size, size}, size * (size + 1) / 2));
}

Specification tensor(Shape shape, std::int64_t value_count, std::vector<Term> terms) {
  check_block_extent("rows", shape.rows);
  check_block_extent("columns", shape.columns);
  check_block_extent("values", value_count);
  if (!terms.empty()) check_block_extent("terms", std::ssize(terms));
  for (std::size_t t = 0; t < terms.size(); ++t) {
    const auto [output, value, input, coefficient] = terms[t];
    if (std::min({output, value, input}) < 0 || output >= shape.rows || value >= value_count ||
        input >= shape.columns) {
      detail::fail("term {} is at ({}, {}, {}), outside a tensor of {} outputs, {} values and {} inputs", t, output,
                   value, input, shape.rows, value_count, shape.columns);
    }
  }
  return Specification(BlockTensor::from_terms(shape, value_count, std::move(terms)));
}

}  // namespace blocks
}  // namespace sparsa
