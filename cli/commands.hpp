// The subcommands and their options, which main.cpp parses.
#pragma once

#include <cstdint>
#include <optional>
#include <sparsa/sparsa.hpp>
#include <string>
#include <vector>

namespace sparsa::cli {

/// An invalid command line, regardless of the content of any file. The exit status is 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The parsed options of all subcommands.
struct Options {
  /// Has several ranks only for solve and pagerank under an MPI launcher. Only rank 0 reads and writes files.
  Communicator communicator;

  std::string matrix;  ///< The path of the input matrix.
  std::string x;       ///< The path of the operand of multiply, or of the initial guess of solve.
  std::string output;
  std::string device;
  std::optional<Type> type;
  std::optional<FileFormat> input_format;
  bool undirected = false;
  std::vector<Column> columns;
  bool json = false;

  std::optional<FileFormat> output_format;
  bool sort = false;
  bool merge = false;
  bool drop_zeros = false;
  std::string triangle;
  int width = 0;

  bool transpose = false;
  bool adjoint = false;
  std::string method = "plan";

  std::string rhs;
  std::string history;
  std::string solver = "auto";
  std::string preconditioner = "auto";
  solve::Options solver_options;

  std::int64_t source = 0;
  graph::PageRankOptions pagerank_options;

  std::string kind;
  std::int64_t rows = 100'000;
  std::int64_t entries_per_row = 16;
  std::uint64_t seed = 1;

  [[nodiscard]] Device open_device() const {
    try {
      return communicator.device(device);
    } catch (const InvalidArgument& error) {
      throw UsageError(error.what());
    }
  }

  /// Reads the input matrix. A long read shows a progress bar on a terminal.
  [[nodiscard]] Matrix read_matrix(const Device& target_device = {}, FileMetadata* metadata = nullptr) const;

  /// Collective: reads the input matrix, distributed by rows.
  [[nodiscard]] DistributedMatrix read_distributed(const Device& target_device, FileMetadata* metadata = nullptr) const;

  /// Collective: reads a vector of `global_size` elements on rank 0, and returns this rank's `local_size` elements on
  /// the host. `shape` is that of the matrix, for the error message if the size is wrong.
  [[nodiscard]] Array read_operand(const std::string& path, std::int64_t global_size, std::int64_t local_size,
                                   Shape shape) const;

  /// Applies --transpose or --adjoint.
  template <class AnyMatrix>
  [[nodiscard]] AnyMatrix apply_transposition(const AnyMatrix& a) const {
    return adjoint ? sparsa::adjoint(a) : transpose ? transposed(a) : a;
  }

  /// Reads the input matrix, applies --transpose or --adjoint, and calls `run` with the result: a Matrix on one rank,
  /// and a DistributedMatrix on several.
  template <class Run>
  void visit_matrix(const Run& run, FileMetadata* metadata = nullptr) const {
    const Device target_device = open_device();
    communicator.size() == 1 ? run(apply_transposition(read_matrix(target_device, metadata)))
                             : run(apply_transposition(read_distributed(target_device, metadata)));
  }
};

/// Returns MPI_COMM_WORLD if an MPI launcher started several processes, and otherwise a single-process communicator.
/// Throws UsageError if `arguments` differ between the ranks.
Communicator create_communicator(std::span<char*> arguments);

void run_devices(const Options& options);
void run_info(const Options& options);
void run_spy(const Options& options);
void run_convert(const Options& options);
void run_generate(const Options& options);
void run_multiply(const Options& options);
void run_solve(const Options& options);
void run_bfs(const Options& options);
void run_sssp(const Options& options);
void run_pagerank(const Options& options);
void run_triangles(const Options& options);
void run_bench(const Options& options);

std::vector<std::string> list_matrix_kinds();

}  // namespace sparsa::cli
