#include "commands.hpp"
#include "report.hpp"

namespace sparsa::cli {

void run_convert(const Options& options) {
  // The default device is the CPU: file I/O dominates the time, and initializing a GPU would only add to it.
  FileMetadata metadata;
  Matrix a = options.apply_transposition(
      options.read_matrix(options.device.empty() ? Device() : options.open_device(), &metadata));
  if (a.format() == Format::csc) a = to_csr(a, Ids::drop);
  if (!options.triangle.empty()) a = (options.triangle == "lower" ? lower_triangle : upper_triangle)(a, 0, Ids::drop);
  if (options.sort) a = sorted(a, Ids::drop);
  if (options.merge) a = merged(a, Ids::drop);
  if (options.drop_zeros) a = without_zeros(a, Ids::drop);
  write(options.output, a, options.output_format, metadata);
  std::cerr << options.output << ": " << format_summary(a) << '\n';
}

}  // namespace sparsa::cli
