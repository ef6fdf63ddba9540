#include "products/dense/operands.hpp"

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "device/primitives/sort.hpp"
#include "expressions/loop.hpp"
#include "formats/dense_copy.hpp"
#include "formats/derived_cache.hpp"
#include "sparsa/products/masked.hpp"

namespace sparsa {
namespace detail::dense_products {
namespace {

/// The maximum id plus one, cached per id array.
struct IdCount {
  explicit IdCount(const Array& ids) : count(reduce(Vector(ids), ops::maximum).as<int64_t>()) {
    if (count == INT64_MAX) fail("id_count: ids must be below 2^63 - 1 to index a row, got {}", count);
    ++count;
  }

  int64_t count;
};

/// The number of ids that repeat an earlier one, cached per id array. All ids are below `bound`.
struct RepeatedIds {
  RepeatedIds(const Array& ids, int64_t bound) {
    const Array sorted = sort({.keys = ids, .max_key = bound - 1}).keys;
    count = Loop().filter(load(sorted, item()) == load(sorted, item() + 1)).run(ids.device(), ids.size() - 1).get();
  }

  int64_t count = 0;
};

struct RowMajorCopies {
  std::array<Workspace, 2> workspaces;
};

void check_operand_device(std::string_view label, const DenseMatrix& operand, const Matrix& a) {
  if (!operand.device().shares_memory_with(a.device())) {
    fail("{} is on {}, but the matrix is on {}", label, operand.device().name(), a.device().name());
  }
}

}  // namespace

void check_dense_operand(std::string_view label, const DenseMatrix& operand, Shape shape, Type type, const Matrix& a) {
  if (!is_present(operand)) fail("{} is missing", label);
  if (operand.shape() != shape) {
    fail("{} must be {} x {}, got {} x {} (the sparse matrix is {} x {})", label, shape.rows, shape.columns,
         operand.shape().rows, operand.shape().columns, a.shape().rows, a.shape().columns);
  }
  if (operand.type() != type) fail("{} must have type {}, got {}", label, name_of(type), name_of(operand.type()));
  check_operand_device(label, operand, a);
}

void check_id_matrix(std::string_view label, const DenseMatrix& ids, Shape shape, const Matrix& a) {
  if (!is_present(ids)) return;
  const Type min_type = index_type_for(id_count(a) - 1);
  check_dense_operand(label, ids, shape, is_index(ids.type()) ? std::max(ids.type(), min_type) : min_type, a);
}

void check_rows_by_id(std::string_view label, const DenseMatrix& operand, const Matrix& a) {
  const bool has_ids = a.ids().type() != Type::none;
  if (const int64_t rows = operand.shape().rows; has_ids ? rows < id_count(a) : rows != a.nnz()) {
    fail("{} must have a row for each of {} {}, got {} rows", label, id_count(a), has_ids ? "ids" : "entries", rows);
  }
  check_operand_device(label, operand, a);
}

void check_distinct_ids(std::string_view label, const Matrix& a) {
  if (!has_distinct_ids(a)) fail("{}: the entry ids of the matrix must be distinct, but some repeat", label);
}

std::optional<Expression> trace_combine_function(const std::optional<Function>& combine, Type type,
                                                 std::string_view operation) {
  if (!combine) return {};
  if (combine->arity() != 2) fail("{}: combine must take 2 arguments, got {}", operation, combine->arity());
  const Expression term = (*combine)(parameter(0, type), parameter(1, type));
  const Node& node = *term.node();
  if (node.kind == NodeKind::operation && node.operation == Operation::multiply &&
      node.operand(0).kind == NodeKind::parameter && node.operand(1).kind == NodeKind::parameter &&
      node.operand(0).position != node.operand(1).position) {
    return {};
  }
  return cast_for_store(term, type, operation);
}

RowMajorOperand::RowMajorOperand(const DenseMatrix& operand, const Matrix& a, const DenseMatrix& output,
                                 int workspace_index)
    : matrix_(operand) {
  const auto [rows, columns] = operand.shape();
  // A copy costs about as much as reading each row twice.
  const bool benefits_from_copy = columns > 1 && operand.column_stride() != 1 && a.nnz() > 2 * rows;
  if (!benefits_from_copy && !operand.elements().overlaps(output.elements())) return;
  const int64_t size = rows * columns;
  // Rounding the size up lets operands of similar sizes reuse the scratch memory.
  const int64_t granularity = std::max<int64_t>(ceil_power_of_two(size) / 8, 1);
  lease_ = a.derived()
               .get<RowMajorCopies>()
               .workspaces.at(workspace_index)
               .lease(output.device(), operand.type(), round_up(size, granularity));
  if (size == 0) return;
  matrix_ = DenseMatrix::row_major(lease_.memory.slice(0, size).to(output.device()), operand.shape());
  copy_dense(operand, matrix_);
}

}  // namespace detail::dense_products

bool has_distinct_ids(const Matrix& a) {
  if (a.ids().size() < 2) return true;
  const std::int64_t bound = id_count(a);
  return a.derived_from_ids().get<detail::dense_products::RepeatedIds>(a.ids(), bound).count == 0;
}

std::int64_t id_count(const Matrix& a) {
  return a.ids().size() == 0 ? a.nnz() : a.derived_from_ids().get<detail::dense_products::IdCount>(a.ids()).count;
}

}  // namespace sparsa
