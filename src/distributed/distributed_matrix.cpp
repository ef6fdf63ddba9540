// Construction of a DistributedMatrix, its accessors, and value updates.
#include <numeric>

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "distributed/distributed_state.hpp"
#include "formats/blocks/block_structure.hpp"
#include "formats/checks.hpp"
#include "products/plan/packed_matrix.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa {
namespace detail::distributed {
namespace {

/// Collective: returns the exclusive prefix sum of `local_size` over the ranks, followed by the total.
std::vector<int64_t> gather_rank_offsets(const Communicator& communicator, int64_t local_size) {
  std::vector<int64_t> rank_offsets{0};
  for (const int64_t size : communicator.all(local_size)) {
    if (size < 0 || size > INT64_MAX - rank_offsets.back())
      fail("DistributedMatrix: a rank's row or column count must be >= 0 and the total must fit in int64, got {}",
           size);
    rank_offsets.push_back(rank_offsets.back() + size);
  }
  return rank_offsets;
}

/// Collective: returns the first column that each rank owns, followed by the column count.
std::vector<int64_t> compute_column_offsets(const Communicator& communicator, Shape local_shape,
                                            std::optional<int64_t> own_columns) {
  if (const int64_t first = communicator.all(local_shape.columns)[0]; local_shape.columns != first) {
    fail("DistributedMatrix: the column count must be equal on all ranks, but is {} here and {} on rank 0",
         local_shape.columns, first);
  }
  const bool is_square = gather_rank_offsets(communicator, local_shape.rows).back() == local_shape.columns;
  const int64_t even_count = local_shape.columns / communicator.size() +
                             (communicator.rank() < local_shape.columns % communicator.size() ? 1 : 0);
  std::vector<int64_t> rank_offsets =
      gather_rank_offsets(communicator, own_columns.value_or(is_square ? local_shape.rows : even_count));
  if (rank_offsets.back() != local_shape.columns) {
    fail("DistributedMatrix: the ranks own {} columns in all, but the matrix has {}", rank_offsets.back(),
         local_shape.columns);
  }
  return rank_offsets;
}

Range get_owned_range(const Communicator& communicator, const std::vector<int64_t>& rank_offsets) {
  return {rank_offsets[communicator.rank()], rank_offsets[communicator.rank() + 1] - rank_offsets[communicator.rank()]};
}

/// Collective: checks that all ranks pass the same kind of matrix, block shape and value type, and returns that type.
/// The type on a rank without entries is ignored. Kinds are compared by the first letter of `kind`.
Type agree_on_value_type(const Communicator& communicator, std::string_view kind, Shape block, Type type,
                         int64_t entry_count) {
  struct RankInput {
    int64_t kind;
    Shape block;
    Type type;
    bool has_entries;
  };
  const RankInput local_input{kind.front(), block, type, entry_count > 0};
  const std::vector<RankInput> inputs = communicator.all(local_input);
  if (local_input.kind != inputs[0].kind || local_input.block != inputs[0].block) {
    fail("DistributedMatrix: this rank passes {}, but rank 0 passes a different matrix kind or block shape", kind);
  }
  const auto first = std::ranges::find(inputs, true, &RankInput::has_entries);
  const Type common_type = (first != inputs.end() ? *first : inputs[0]).type;
  if (local_input.has_entries && type != common_type) {
    fail("DistributedMatrix: the values are {} here, but {} on rank {}", name_of(type), name_of(common_type),
         first - inputs.begin());
  }
  return common_type;
}

Matrix to_coo_pattern(const Matrix& a) {
  return to_coo(with_value_type(a.with_ids({}), Type::none), EntryOrder::stored, Ids::drop);
}

BlockOffsetFunction make_uniform_offsets(int64_t size) {
  return [size](int64_t block) { return block * size; };
}

BlockOffsetFunction make_explicit_offsets(const Array& starts) {
  return [offsets = download_indices(starts)](int64_t block) { return offsets[block]; };
}

std::shared_ptr<DistributedState> make_distributed_state(std::shared_ptr<Distribution> distribution,
                                                         const RankBlock& diagonal, const RankBlock& off_diagonal) {
  const auto nnz = [](const RankBlock& block) {
    return std::visit([](const auto& matrix) { return matrix.nnz(); }, block);
  };
  const int64_t entry_count = gather_rank_offsets(distribution->communicator, nnz(diagonal) + nnz(off_diagonal)).back();
  distribution->device.synchronize();
  return std::make_shared<DistributedState>(
      DistributedState{std::move(distribution), diagonal, off_diagonal, entry_count});
}

std::shared_ptr<DistributedState> distribute_matrix(const Communicator& communicator, const Matrix& input,
                                                    std::optional<int64_t> own_columns, Type vector_type) {
  const Matrix a = with_value_type(
      input, agree_on_value_type(communicator, "a Matrix", {}, get_compute_type(input.type()), input.nnz()));
  const std::vector<int64_t> rank_offsets = compute_column_offsets(communicator, a.shape(), own_columns);
  RowSplit row_split(to_coo_pattern(a), get_owned_range(communicator, rank_offsets));
  if (const int64_t max_columns =
          std::max(row_split.patterns[0].shape().columns, row_split.patterns[1].shape().columns);
      max_columns > planning::PackedMatrix::max_columns) {
    fail("DistributedMatrix: a rank's owned and halo column counts must each be <= {}, got {}; use more ranks",
         planning::PackedMatrix::max_columns, max_columns);
  }
  std::array<Array, 2> values = row_split.entry_split.split({a.values()})[0];
  const auto plan_block = [&](int part) {
    // std::exchange frees each block's coordinates and values as soon as it is planned.
    MatrixParts parts = std::exchange(row_split.patterns[part], a).parts();
    parts.values = std::exchange(values.at(part), {});
    parts.is_conjugated = a.is_conjugated();
    return plan(Matrix(std::move(parts)), vector_type);
  };
  const Plan diagonal = plan_block(0);
  const Plan off_diagonal = plan_block(1);
  HaloBlocks halo_blocks(communicator, row_split.halo_columns, rank_offsets);
  return make_distributed_state(
      std::make_shared<Distribution>(communicator, a.shape().rows, std::move(row_split), std::move(halo_blocks),
                                     make_uniform_offsets(1), make_uniform_offsets(1), a.device()),
      diagonal, off_diagonal);
}

std::shared_ptr<DistributedState> distribute_operator_matrix(const Communicator& communicator,
                                                             const OperatorMatrix& input,
                                                             std::optional<int64_t> own_columns) {
  if (input.is_transposed()) fail("DistributedMatrix: an OperatorMatrix must not be transposed; transpose the result");
  const Shape block = input.block().shape();
  const Matrix& graph = input.graph();
  const OperatorMatrix a =
      with_value_type(input, agree_on_value_type(communicator, "operator blocks", block, input.type(), graph.nnz()));
  const std::vector<int64_t> rank_offsets = compute_column_offsets(communicator, graph.shape(), own_columns);
  RowSplit row_split(to_coo_pattern(graph), get_owned_range(communicator, rank_offsets));
  const std::array<Array, 2> values = row_split.entry_split.split({a.values()}, a.block().value_count())[0];
  const auto build_block = [&](int part) {
    const Matrix& pattern = row_split.patterns[part];
    const Array& block_values = values.at(part);
    return OperatorMatrix(pattern.by_rows() == Sortedness::unknown ? pattern : to_csr(pattern, Ids::drop), a.block(),
                          block_values.overlaps(a.values()) ? block_values.copy(a.device()) : block_values);
  };
  const OperatorMatrix diagonal = build_block(0);
  const OperatorMatrix off_diagonal = build_block(1);
  HaloBlocks halo_blocks(communicator, row_split.halo_columns, rank_offsets);
  return make_distributed_state(
      std::make_shared<Distribution>(communicator, graph.shape().rows, std::move(row_split), std::move(halo_blocks),
                                     make_uniform_offsets(block.rows), make_uniform_offsets(block.columns), a.device()),
      diagonal, off_diagonal);
}

std::shared_ptr<DistributedState> distribute_cells(const Communicator& communicator, const Array& row_sizes,
                                                   const Array& column_sizes, const Cells& cells, const Array& input) {
  const Array values =
      with_value_type(input, agree_on_value_type(communicator, "cells", {}, input.type(), cells.rows.size()));
  const Device& device = values.device();
  const std::vector<int64_t> rank_offsets = gather_rank_offsets(communicator, column_sizes.size());
  const auto check_list = [&](const Array& list, int64_t bound, std::string_view description) {
    return validate_indices(list, device, bound, fmt::format("DistributedMatrix: the list of {}", description));
  };
  if (cells.columns.size() != cells.rows.size() || cells.positions.size() != cells.rows.size()) {
    fail("DistributedMatrix: the cells have {} row blocks, {} column blocks and {} positions", cells.rows.size(),
         cells.columns.size(), cells.positions.size());
  }
  const Array heights = check_list(row_sizes, INT32_MAX, "row sizes");
  const Array widths = converted(check_list(column_sizes, INT32_MAX, "column sizes"), Type::int32);
  RowSplit row_split(Matrix({Format::coo,
                             {heights.size(), rank_offsets.back()},
                             check_list(cells.rows, heights.size(), "the cells' row blocks"),
                             check_list(cells.columns, rank_offsets.back(), "the cells' column blocks")}),
                     get_owned_range(communicator, rank_offsets));
  const std::array<Array, 2> positions =
      row_split.entry_split.split({check_list(cells.positions, values.size(), "the cells' positions")})[0];
  const auto build_block = [&](int part, const Array& block_heights, const Array& block_widths) {
    const Matrix& pattern = row_split.patterns[part];
    try {
      return BlockMatrix(block_heights, block_widths, {pattern.rows(), pattern.columns(), positions.at(part)}, values);
    } catch (const InvalidArgument& error) {
      fail("{}; indices other than positions are relative to the cells in {} columns", error.what(),
           part == 0 ? "this rank's" : "other ranks'");
    }
  };
  const BlockMatrix diagonal = build_block(0, heights, widths);
  HaloBlocks halo_blocks(communicator, row_split.halo_columns, rank_offsets);
  const BlockMatrix off_diagonal = build_block(
      1, row_split.boundary_rows ? gather_elements(heights.to(Device()), *row_split.boundary_rows) : heights,
      halo_blocks.pattern.exchange_to_host(gather_elements(widths.to(Device()), halo_blocks.send_blocks)));
  if (off_diagonal.nnz() > 0) check_values_disjoint(diagonal, off_diagonal, "DistributedMatrix");
  return make_distributed_state(
      std::make_shared<Distribution>(communicator, heights.size(), std::move(row_split), std::move(halo_blocks),
                                     make_explicit_offsets(diagonal.structure().row_starts),
                                     make_explicit_offsets(diagonal.structure().column_starts), device),
      diagonal, off_diagonal);
}

void update_rank_blocks(DistributedState& state, const Array& values) {
  const Distribution& distribution = *state.distribution;
  auto* const blocks = std::get_if<BlockMatrix>(&state.diagonal);
  const auto* operators = std::get_if<OperatorMatrix>(&state.diagonal);
  const int64_t width = operators != nullptr ? operators->block().value_count() : 1;
  const int64_t count = blocks != nullptr ? blocks->values().size() : distribution.entry_split.entry_count() * width;
  const Type type = std::visit([](const auto& block) { return block.type(); }, state.diagonal);
  if (type == Type::none) fail("update_values: the matrix is a pattern, which has no values");
  if (count > 0 || values.size() > 0) check_new_values(values, type, count);
  // An empty all-reduce, so that no rank modifies its values unless all ranks passed the checks.
  distribution.communicator.sum(std::span<double>());
  if (count == 0) return;
  if (blocks != nullptr) {
    blocks->update_values(values);
    state.off_diagonal = std::get<BlockMatrix>(state.off_diagonal).with_values(blocks->values());
    return;
  }
  const std::array<Array, 2> parts = distribution.entry_split.split({values}, width)[0];
  std::visit([&](auto& block) { block.update_values(parts[0]); }, state.diagonal);
  std::visit([&](auto& block) { block.update_values(parts[1]); }, state.off_diagonal);
}

}  // namespace

Distribution::Distribution(const Communicator& communicator, int64_t row_blocks, RowSplit row_split, HaloBlocks blocks,
                           const BlockOffsetFunction& get_row_offset, const BlockOffsetFunction& get_column_offset,
                           const Device& device)
    : communicator(communicator),
      device(device),
      entry_split(std::move(row_split.entry_split)),
      halo_blocks(std::move(blocks)),
      halo(halo_blocks, get_column_offset, device) {
  const std::vector<int64_t> row_offsets = gather_rank_offsets(communicator, get_row_offset(row_blocks));
  const std::vector<int64_t> column_offsets =
      gather_rank_offsets(communicator, get_column_offset(halo_blocks.owned_block_count));
  rows = get_owned_range(communicator, row_offsets);
  columns = get_owned_range(communicator, column_offsets);
  shape = {row_offsets.back(), column_offsets.back()};
  if (row_split.boundary_rows) boundary.emplace(*row_split.boundary_rows, get_row_offset, rows.size, device);
}

}  // namespace detail::distributed

DistributedMatrix::DistributedMatrix(const Communicator& communicator, const Matrix& local_rows,
                                     std::optional<std::int64_t> own_columns, Type vector_type)
    : state_(communicator.together([&] {
        return detail::distributed::distribute_matrix(communicator, local_rows, own_columns, vector_type);
      })) {}

DistributedMatrix::DistributedMatrix(const Communicator& communicator, const OperatorMatrix& local_rows,
                                     std::optional<std::int64_t> own_columns)
    : state_(communicator.together(
          [&] { return detail::distributed::distribute_operator_matrix(communicator, local_rows, own_columns); })) {}

DistributedMatrix::DistributedMatrix(const Communicator& communicator, const Array& row_sizes,
                                     const Array& column_sizes, const Cells& cells, const Array& values)
    : state_(communicator.together([&] {
        return detail::distributed::distribute_cells(communicator, row_sizes, column_sizes, cells, values);
      })) {}

Shape DistributedMatrix::shape() const { return oriented(state_->distribution->shape); }

std::int64_t DistributedMatrix::nnz() const { return state_->nnz; }
const Device& DistributedMatrix::device() const { return state_->distribution->device; }
const Communicator& DistributedMatrix::communicator() const { return state_->distribution->communicator; }

Type DistributedMatrix::type() const {
  return std::visit([](const auto& block) { return block.type(); }, state_->diagonal);
}

Range DistributedMatrix::own_rows() const {
  return is_transposed_ ? state_->distribution->columns : state_->distribution->rows;
}
Range DistributedMatrix::own_columns() const {
  return is_transposed_ ? state_->distribution->rows : state_->distribution->columns;
}

HaloVolume DistributedMatrix::halo() const {
  const detail::distributed::CommunicationPattern& pattern = state_->distribution->halo.pattern();
  return is_transposed_ ? HaloVolume{pattern.peer_count(), pattern.receive_count(), pattern.send_count()}
                        : HaloVolume{pattern.peer_count(), pattern.send_count(), pattern.receive_count()};
}

std::int64_t DistributedMatrix::nbytes() const {
  using namespace detail::distributed;
  const Distribution& distribution = *state_->distribution;
  std::int64_t bytes = distribution.entry_split.nbytes() + distribution.halo.nbytes() +
                       distribution.boundary_elements.nbytes() +
                       (distribution.boundary ? distribution.boundary->nbytes() : 0);
  for (const RankBlock* block : {&state_->diagonal, &state_->off_diagonal}) {
    bytes += std::visit([](const auto& matrix) { return matrix.nbytes(); }, *block);
  }
  const auto* blocks = std::get_if<BlockMatrix>(&state_->off_diagonal);
  return bytes - (blocks != nullptr ? blocks->values().nbytes() : 0);  // Both blocks share one value array.
}

void DistributedMatrix::update_values(const Array& values) {
  communicator().together([&] { detail::distributed::update_rank_blocks(*state_, values); });
}

DistributedMatrix DistributedMatrix::with_state(std::shared_ptr<detail::DistributedState> state) const {
  DistributedMatrix result = *this;
  result.state_ = std::move(state);
  return result;
}

}  // namespace sparsa
