#include "sparsa/formats/operator_matrix.hpp"

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "expressions/loop.hpp"
#include "formats/checks.hpp"
#include "formats/operator_blocks/block_tensor.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa {
namespace detail {

/// The values that an OperatorMatrix shares with its copies and transposes, and the factors computed from them.
struct OperatorValues {
  OperatorValues(const BlockTensor& tensor, const Array& input, bool is_owned)
      : values(input), visible_values(input), factors(input), is_owned(is_owned) {
    if (tensor.factors.empty()) return;
    visible_values = input.as_read_only();
    factors =
        Array::uninitialized(input.type(), input.size() / tensor.value_count * tensor.factor_count, input.device());
    compute_factors(tensor);
  }

  /// Evaluates the tensor's factor functions for every entry, and synchronizes the stream.
  void compute_factors(const BlockTensor& tensor) const {
    if (tensor.factors.empty() || values.size() == 0) return;
    const int64_t entry_count = values.size() / tensor.value_count;
    std::vector<Expression> arguments;
    arguments.reserve(tensor.value_count);
    for (int64_t j = 0; j < tensor.value_count; ++j) {
      arguments.push_back(load(values.slice(j, entry_count, tensor.value_count), item()));
    }
    for (int64_t j = 0; j < tensor.factor_count; ++j) {
      const Expression factor = cast(tensor.factors[j].of(arguments), values.type());
      Loop()
          .store(factors.slice(j, entry_count, tensor.factor_count), item(), factor)
          .run(values.device(), entry_count);
    }
    values.device().synchronize();
  }

  Array values;
  Array visible_values;  ///< Read-only if a write would leave the factors out of date.
  Array factors;         ///< `values` itself if the block is linear in its values.
  bool is_owned;         ///< False while `values` is the caller's array, which must not be written.
};

namespace formats {
namespace {

void check_operator_matrix_type(Type type) {
  if (!is_floating(type) || is_complex(type)) {
    fail("OperatorMatrix: the values must be float32 or float64, not {}", name_of(type));
  }
}

}  // namespace
}  // namespace formats
}  // namespace detail

using detail::OperatorValues;

OperatorMatrix::OperatorMatrix(const Matrix& graph, const blocks::Specification& block, const Array& values)
    : graph_(with_value_type(graph.with_ids({}), Type::none)), block_(block) {
  detail::formats::check_operator_matrix_type(values.type());
  const std::int64_t values_per_entry = block.value_count();
  if (values.size() % values_per_entry != 0 || values.size() / values_per_entry != graph.nnz()) {
    detail::fail("OperatorMatrix: {} entries need {} values each, but there are {} in all", graph.nnz(),
                 values_per_entry, values.size());
  }
  if (std::max(graph.shape().rows, graph.shape().columns) > INT64_MAX / blocks::max_terms) {
    detail::fail("OperatorMatrix: a graph of {} x {} is too large", graph.shape().rows, graph.shape().columns);
  }
  const bool needs_copy =
      !block.block_tensor().factors.empty() || values.stride() != 1 || !values.device().shares_memory_with(device());
  values_ = std::make_shared<OperatorValues>(block.block_tensor(),
                                             needs_copy ? values.copy(device()) : values.to(device()), needs_copy);
}

const detail::BlockTensor& OperatorMatrix::block_tensor() const {
  return is_transposed_ ? block_.block_tensor().transposed() : block_.block_tensor();
}

Shape OperatorMatrix::shape() const {
  return {graph_.shape().rows * block_tensor().shape.rows, graph_.shape().columns * block_tensor().shape.columns};
}

std::int64_t OperatorMatrix::nnz() const { return graph_.nnz() * block_.block_tensor().element_count(); }
const Array& OperatorMatrix::values() const { return values_->visible_values; }
const Array& OperatorMatrix::factors() const { return values_->factors; }

std::int64_t OperatorMatrix::nbytes() const {
  return graph_.nbytes() + values().nbytes() + (block_.block_tensor().factors.empty() ? 0 : factors().nbytes());
}

OperatorMatrix OperatorMatrix::to(const Device& device) const {
  OperatorMatrix result = *this;
  result.graph_ = graph_.to(device);
  if (!device.shares_memory_with(this->device())) {
    result.values_ =
        std::make_shared<OperatorValues>(block_.block_tensor(), values().to(this->device()).copy(device), true);
  }
  return result;
}

void OperatorMatrix::update_values(const Array& values) {
  detail::check_new_values(values, type(), this->values().size());
  if (values_->is_owned) {
    values_->values.to(device()).assign(values);
    values_->compute_factors(block_.block_tensor());
  } else {
    *values_ = OperatorValues(block_.block_tensor(), values.copy(device()), true);
  }
}

OperatorMatrix transposed(const OperatorMatrix& a) {
  OperatorMatrix result = a;
  result.graph_ = transposed(a.graph_);
  result.is_transposed_ = !a.is_transposed_;
  return result;
}

OperatorMatrix with_value_type(const OperatorMatrix& a, Type type) {
  if (type == a.type()) return a;
  if (is_complex(type)) detail::fail("an OperatorMatrix and its vectors must be real, not {}", name_of(type));
  detail::formats::check_operator_matrix_type(type);
  OperatorMatrix result = a;
  result.values_ =
      std::make_shared<OperatorValues>(a.block_.block_tensor(), with_value_type(a.values().to(a.device()), type), true);
  return result;
}

Matrix mean(const OperatorMatrix& a) {
  if (!a.block().block_tensor().is_galerkin) detail::fail("mean: the matrix must have Galerkin blocks");
  detail::MatrixParts parts = a.graph().parts();
  parts.values =
      detail::converted(a.values().to(a.device()).slice(0, a.graph().nnz(), a.block_tensor().value_count), a.type());
  return Matrix(std::move(parts));
}

}  // namespace sparsa
