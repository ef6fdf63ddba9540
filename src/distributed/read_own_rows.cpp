// Reads a file into a row distribution, in three phases:
// 1. Rank 0 reads batches of entries and scatters them by a hash of the unordered pair {row, column}, so that an entry,
//    its transposed entry and its duplicates reach the same rank.
// 2. Each rank expands the symmetry of its entries, as a single process would for the whole matrix.
// 3. The row lengths are now known, so the ranks partition the rows by nnz and send each entry to its owner.
#include <algorithm>
#include <numeric>

#include "core/dispatch.hpp"
#include "device/context.hpp"
#include "device/primitives/primitives.hpp"
#include "device/primitives/sort.hpp"
#include "distributed/communication_pattern.hpp"
#include "formats/host_indices.hpp"
#include "io/formats.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa {
namespace detail::distributed {
namespace {

/// The message that rank 0 broadcasts before each batch, and once after the last. Only the final one has `file_info`.
struct BatchHeader {
  bool is_end = false;
  Type type = Type::none;
  io::MatrixFileInfo file_info = {};
};

/// Returns the rank that holds an entry in phase 2. The hash is symmetric in `row` and `column`.
int hash_entry_to_rank(int64_t row, int64_t column, int rank_count) {
  constexpr std::uint64_t multiplier = 0x9e3779b97f4a7c15;  // 2^64 over the golden ratio.
  const std::uint64_t hash = (std::min(row, column) * multiplier + std::max(row, column)) * multiplier;
  return static_cast<int>(((hash ^ hash >> 29) * multiplier >> 32) * rank_count >> 32);
}

Array exchange_entry_values(const CommunicationPattern& exchange, const Array& values) {
  return values.type() == Type::none ? values : exchange.exchange_to_host(values);
}

/// Collective: scatters rank 0's `batch`, and appends the received entries to `local_entries`. On the other ranks,
/// `batch` is empty.
void scatter_batch(const Communicator& communicator, const Matrix& batch, io::EntryList& local_entries) {
  std::vector<int32_t> destination_ranks(batch.nnz());
  std::vector<int64_t> counts(communicator.size());
  const HostIndices batch_rows(batch.rows());
  const HostIndices batch_columns(batch.columns());
  for (int64_t i = 0; i < batch.nnz(); ++i)
    ++counts[destination_ranks[i] = hash_entry_to_rank(batch_rows[i], batch_columns[i], communicator.size())];
  const Payloads sorted_by_rank = sort({.keys = destination_ranks,
                                        .max_key = communicator.size() - 1,
                                        .payloads = {batch.rows(), batch.columns(), batch.values()},
                                        .returns_keys = false})
                                      .payloads;
  const CommunicationPattern exchange(communicator, counts);
  const std::vector<int64_t> rows =
      exchange.exchange_to_host(converted(sorted_by_rank[0], Type::int64)).to_vector<int64_t>();
  const std::vector<int64_t> columns =
      exchange.exchange_to_host(converted(sorted_by_rank[1], Type::int64)).to_vector<int64_t>();
  const Array values = exchange_entry_values(exchange, sorted_by_rank[2]);
  if (rows.empty()) return;
  const int64_t first = local_entries.size();
  local_entries.resize(first + std::ssize(rows), std::max(std::ranges::max(rows), std::ranges::max(columns)));
  local_entries.set_entries(first, rows, columns, to_pointer(values.address()));
}

io::ParsedEntries read_and_scatter_entries(const Communicator& communicator, const std::filesystem::path& path,
                                           const ReadOptions& options) {
  using namespace io;
  std::optional<EntryList> local_entries;
  const auto receive_batch = [&](const Matrix& batch) {
    if (!local_entries) local_entries.emplace(batch.type());
    scatter_batch(communicator, batch, *local_entries);
  };
  BatchHeader header;
  if (communicator.rank() == 0) {
    const MatrixFileInfo file_info = read_file_in_batches(path, options, [&](const Matrix& batch) {
      std::ignore = communicator.all(BatchHeader{false, batch.type()});
      receive_batch(batch);
    });
    header = communicator.all(BatchHeader{true, Type::none, file_info})[0];
  }
  while (!header.is_end) {
    header = communicator.all(BatchHeader())[0];
    if (!header.is_end) receive_batch(EntryList(header.type).view_as_batch());
  }
  return {local_entries.value(), header.file_info};  // Every file yields at least one batch, so the list exists.
}

int64_t count_entries_before_row(const Matrix& row_sorted, int64_t row) {
  const HostIndices rows(row_sorted.rows());
  return *std::ranges::partition_point(std::views::iota(int64_t{0}, row_sorted.nnz()),
                                       [&](int64_t i) { return rows[i] < row; });
}

/// Collective: returns the first row of each rank, followed by the row count. Rank r bisects for the multiple of
/// `row_multiple` that has closest to r / size of all entries before it. `row_sorted` is this rank's COO entries.
std::vector<int64_t> partition_rows_by_nnz(const Communicator& communicator, const Matrix& row_sorted,
                                           int64_t row_multiple) {
  const int64_t rows = row_sorted.shape().rows;
  const auto get_boundary_row = [&](int64_t step) { return step > rows / row_multiple ? rows : step * row_multiple; };
  const auto count_global_entries_before = [&](int64_t candidate_row) {
    std::vector<int64_t> counts = communicator.all(candidate_row);
    for (int64_t& count : counts) count = count_entries_before_row(row_sorted, count);
    counts = communicator.state()->all_to_all(counts);
    return static_cast<double>(std::reduce(counts.begin(), counts.end()));
  };
  const double target_count = count_global_entries_before(rows) * communicator.rank() / communicator.size();
  int64_t low = 0;
  int64_t high = rows / row_multiple + (rows % row_multiple != 0 ? 1 : 0);
  for (int iteration = ceil_log2(high); iteration > 0; --iteration) {
    const int64_t middle = low + (high - low) / 2;
    (count_global_entries_before(get_boundary_row(middle)) < target_count ? low : high) = middle;
  }
  const double deficit = target_count - count_global_entries_before(get_boundary_row(low));
  std::vector<int64_t> row_offsets = communicator.all(
      get_boundary_row(deficit <= count_global_entries_before(get_boundary_row(high)) - target_count ? low : high));
  row_offsets.push_back(rows);
  return row_offsets;
}

/// Collective: sends each entry to the rank that owns its row. Returns this rank's rows in COO, with local row indices.
Matrix redistribute_by_rows(const Communicator& communicator, Matrix local_coo, int64_t row_multiple) {
  local_coo = to_coo(local_coo, EntryOrder::row, Ids::drop);
  const std::vector<int64_t> row_offsets = partition_rows_by_nnz(communicator, local_coo, row_multiple);
  std::vector<int64_t> counts(communicator.size());
  for (int owner = 0; owner < communicator.size(); ++owner) {
    counts[owner] = count_entries_before_row(local_coo, row_offsets[owner + 1]) -
                    count_entries_before_row(local_coo, row_offsets[owner]);
  }
  const CommunicationPattern exchange(communicator, counts);
  const int64_t first = row_offsets[communicator.rank()];
  const Shape shape{row_offsets[communicator.rank() + 1] - first, local_coo.shape().columns};
  const Type type = index_type_for(std::max(local_coo.shape().rows, shape.columns));
  MatrixParts parts = std::exchange(local_coo, io::EntryList(Type::none).view_as_batch()).parts();
  // Exchange one array at a time, and free each source array before the next exchange, to limit peak memory.
  for (Array* indices : {&parts.rows, &parts.columns}) {
    *indices = exchange.exchange_to_host(indices->type() == type ? *indices : converted(*indices, type));
  }
  parts.values = exchange_entry_values(exchange, parts.values);
  dispatch(IndexTypes{}, type, [&]<class Index>() {
    for (Index& row : std::span(parts.rows.data<Index>(), parts.rows.size())) row -= static_cast<Index>(first);
  });
  return Matrix({Format::coo, shape, parts.rows, parts.columns, parts.values});
}

}  // namespace
}  // namespace detail::distributed

Matrix read_own_rows(const Communicator& communicator, const std::filesystem::path& path, const Device& device,
                     const ReadOptions& options, std::int64_t row_multiple) {
  using namespace detail::io;
  using namespace detail::distributed;
  return communicator.together([&] {
    if (row_multiple < 1 || communicator.all(row_multiple)[0] != row_multiple) {
      detail::fail("read_own_rows: row_multiple must be >= 1 and equal on all ranks, got {}", row_multiple);
    }
    if (communicator.size() == 1) return sorted(read(path, device, options), Ids::drop);
    ParsedEntries parsed = read_and_scatter_entries(communicator, path, options);
    if (options.metadata != nullptr) *options.metadata = parsed.file_info.metadata;
    Matrix a = run_with_file_context(path.string(), [&] { return assemble_parsed_entries(std::move(parsed)); });
    a = redistribute_by_rows(communicator, std::move(a), row_multiple);
    a = run_with_file_context(path.string(), [&] { return finalize_read_matrix(std::move(a), device, options); });
    return sorted(a, Ids::drop);
  });
}

}  // namespace sparsa
