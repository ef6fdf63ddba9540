#include <algorithm>

#include "commands.hpp"
#include "report.hpp"

namespace sparsa::cli {

void run_info(const Options& options) {
  const Matrix a = options.read_matrix();
  const Matrix coo = to_coo(a);
  const auto entry_rows = copy_to_host<std::int64_t>(coo.rows());
  const auto columns = copy_to_host<std::int64_t>(coo.columns());
  const std::int64_t rows = a.shape().rows;
  std::int64_t min_row_length = a.nnz();
  std::int64_t max_row_length = 0;
  std::int64_t empty_row_count = rows;
  std::int64_t bandwidth = 0;
  for (std::int64_t i = 0, row_start = 0; i < a.nnz(); ++i) {
    bandwidth = std::max(bandwidth, std::abs(columns[i] - entry_rows[i]));
    if (i + 1 < a.nnz() && entry_rows[i + 1] == entry_rows[i]) continue;
    min_row_length = std::min(min_row_length, i + 1 - row_start);
    max_row_length = std::max(max_row_length, i + 1 - row_start);
    row_start = i + 1;
    --empty_row_count;
  }
  if (empty_row_count > 0) min_row_length = 0;
  const double mean_row_length = rows > 0 ? static_cast<double>(a.nnz()) / static_cast<double>(rows) : 0;
  if (options.json) {
    Json json = describe_as_json(a);
    json.update({{"shortest_row", min_row_length},
                 {"mean_row", mean_row_length},
                 {"longest_row", max_row_length},
                 {"empty_rows", empty_row_count},
                 {"bandwidth", bandwidth},
                 {"bytes", a.nbytes()}});
    return print_json(json);
  }
  std::cout << fmt::format(
      "matrix     {}\nrows       {} to {} entries, {:.1f} on average; {} empty\nbandwidth  {}\nmemory     {}\n",
      format_summary(a), min_row_length, max_row_length, mean_row_length, empty_row_count, bandwidth,
      format_bytes(a.nbytes()));
}

}  // namespace sparsa::cli
