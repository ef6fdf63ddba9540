#include <CLI/CLI.hpp>
#include <charconv>
#include <iostream>
#include <map>
#include <ranges>

#include "commands.hpp"

namespace sparsa::cli {
namespace {

constexpr int exit_bad_input = 1;
constexpr int exit_usage_error = 2;

template <class T>
void add_choice(CLI::App& command, const char* name, std::optional<T>& target, const std::map<std::string, T>& choices,
                const char* description) {
  command
      .add_option_function<std::string>(
          name, [&target, choices](const std::string& choice) { target = choices.at(choice); }, description)
      ->check(CLI::IsMember(choices));
}

const std::map<std::string, FileFormat> file_formats{
    {"mtx", FileFormat::matrix_market}, {"edges", FileFormat::edge_list}, {"metis", FileFormat::metis},
    {"dimacs", FileFormat::dimacs},     {"npz", FileFormat::npz},         {"npy", FileFormat::npy}};

std::vector<Column> parse_columns(const std::string& list) {
  std::vector<Column> columns;
  for (const auto part : std::views::split(list, ',')) {
    const std::string name(part.begin(), part.end());
    int index = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), index);
    columns.push_back(error == std::errc() && end == name.data() + name.size() ? Column(index) : Column(name));
  }
  if (columns.size() != 2 && columns.size() != 3)
    throw UsageError("--columns must be SOURCE,TARGET or SOURCE,TARGET,WEIGHT, got " + list);
  return columns;
}

void add_input_options(CLI::App& command, Options& options) {
  command
      .add_option("matrix", options.matrix,
                  "Input file: Matrix Market, edge list, METIS, DIMACS, .npz or .npy, optionally compressed")
      ->required();
  add_choice(command, "--from", options.input_format, file_formats,
             "Input format (default: detected from the content and the file name)");
  add_choice(command, "--type", options.type,
             {{"float32", Type::float32},
              {"float", Type::float32},
              {"float64", Type::float64},
              {"double", Type::float64},
              {"int32", Type::int32},
              {"int64", Type::int64},
              {"complex64", Type::complex64},
              {"complex128", Type::complex128},
              {"pattern", Type::none}},
             "Value type (default: the type in the file)");
  command.add_flag("--undirected", options.undirected, "Add the reverse of each edge in an edge list");
  command.add_option_function<std::string>(
      "--columns", [&options](const std::string& list) { options.columns = parse_columns(list); },
      "SOURCE,TARGET[,WEIGHT] columns of an edge list, each a header name or a zero-based index");
}

void add_operator_options(CLI::App& command, Options& options) {
  add_input_options(command, options);
  command.add_option("--device", options.device,
                     "cpu, cuda[:n] or opencl[:n] (default: a GPU if available; for convert, cpu)");
  CLI::Option* transpose = command.add_flag("--transpose", options.transpose, "Use the transpose");
  command.add_flag("--adjoint", options.adjoint, "Use the conjugate transpose")->excludes(transpose);
}

void add_solver_options(CLI::App& command, Options& options) {
  const auto is_auto_or_one_of = [](const std::vector<std::string_view>& names) {
    std::vector<std::string> choices = {"auto"};
    for (const std::string_view name : names) choices.emplace_back(name);
    return CLI::IsMember(choices);
  };
  solve::Options& solver_options = options.solver_options;
  command.add_option("--rhs", options.rhs, "Right-hand side b, as Matrix Market, CSV or .npy (default: A times ones)");
  command.add_option("--x0", options.x, "Initial guess (default: zero)");
  command
      .add_option("--method", options.solver,
                  "auto selects cg if A is Hermitian, bicgstab if square, and otherwise cgnr")
      ->check(is_auto_or_one_of(solve::list_methods()))
      ->capture_default_str();
  command.add_option("--restart", solver_options.restart, "Iterations between the restarts of gmres")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  command
      .add_option("--preconditioner", options.preconditioner, "auto selects jacobi, or block_jacobi with --block-size")
      ->check(is_auto_or_one_of(solve::list_preconditioners()))
      ->capture_default_str();
  command.add_option("--block-size", solver_options.block_size, "Diagonal block size of block_jacobi")
      ->check(CLI::Range(std::int64_t{1}, max_inverted_block_size));
  const CLI::Validator non_negative(
      [](const std::string& number) { return number.starts_with('-') ? "must be >= 0, got " + number : std::string(); },
      "");
  command
      .add_option("--rtol", solver_options.rtol, "Residual tolerance relative to |b| (default: 1e-8; float32: 1e-5)")
      ->check(non_negative);
  command.add_option("--atol", solver_options.atol, "Absolute residual tolerance")->check(non_negative);
  command
      .add_option("--max-iterations", solver_options.max_iterations,
                  "Iteration limit (default: 10 times the number of unknowns)")
      ->check(non_negative);
  command.add_option("--history", options.history, "File for the residual of each iteration: CSV, .npy or .mtx");
}

void define_commands(CLI::App& app, Options& options, std::span<char*> arguments) {
  const auto add_command = [&](const char* name, const char* description, void (*run)(const Options&)) {
    return app.add_subcommand(name, description)->callback([&options, run] { run(options); });
  };
  const auto add_collective_command = [&](const char* name, const char* description, void (*run)(const Options&)) {
    return app.add_subcommand(name, description)->callback([&options, arguments, run] {
      options.communicator = create_communicator(arguments);
      options.communicator.together([&] { run(options); });
    });
  };
  CLI::App* devices = add_command("devices", "List the available devices", run_devices);

  CLI::App* info = add_command("info", "Print the shape and statistics of a matrix", run_info);
  add_input_options(*info, options);

  CLI::App* spy = add_command("spy", "Plot the sparsity pattern of a matrix", run_spy);
  add_input_options(*spy, options);
  spy->add_option("-o,--output", options.output, "Write a PNG instead of drawing in the terminal");
  spy->add_option("--width", options.width,
                  "Width in characters, or in pixels for a PNG (default: fit the terminal, or 800)")
      ->check(CLI::Range(8, 4096));

  CLI::App* convert = add_command(
      "convert", "Convert a matrix to another file format, applying the options in the order listed", run_convert);
  add_operator_options(*convert, options);
  convert
      ->add_option("output,-o,--output", options.output,
                   "Output file; its extension selects the format and the compression")
      ->required();
  convert->add_option("--triangle", options.triangle, "Keep this triangle, with the diagonal")
      ->check(CLI::IsMember({"lower", "upper"}));
  convert->add_flag("--sort", options.sort, "Sort each row by column");
  convert->add_flag("--merge", options.merge, "Sort, and sum duplicates");
  convert->add_flag("--drop-zeros", options.drop_zeros, "Remove stored zeros");
  add_choice(*convert, "--to", options.output_format, file_formats, "Output format, overriding the extension");

  CLI::App* generate = add_command("generate", "Generate a test matrix", run_generate);
  generate->add_option("kind", options.kind, "Matrix structure")->required()->check(CLI::IsMember(list_matrix_kinds()));
  generate->add_option("-n,--rows", options.rows, "Row count; grids and rmat round it to the nearest valid size")
      ->check(CLI::Range(std::int64_t{1}, std::int64_t{1} << 30))
      ->capture_default_str();
  generate->add_option("--per-row", options.entries_per_row, "Mean entries per row, for banded, random and rmat")
      ->check(CLI::Range(1, 1 << 20))
      ->capture_default_str();
  generate->add_option("--seed", options.seed, "Random seed; equal seeds give equal matrices")->capture_default_str();

  CLI::App* multiply = add_command("multiply", "Compute y = A x", run_multiply);
  add_operator_options(*multiply, options);
  multiply->add_option("--x", options.x, "Input vector, as Matrix Market, CSV or .npy (default: ones)");
  multiply->add_option("--method", options.method, "Multiply with a plan, or with one of the two direct CSR kernels")
      ->check(CLI::IsMember({"plan", "balanced", "warp_per_row"}))
      ->capture_default_str();

  CLI::App* solve =
      add_collective_command("solve", "Solve A x = b or its least-squares problem; supports mpirun", run_solve);
  add_operator_options(*solve, options);
  add_solver_options(*solve, options);

  CLI::App* bfs = add_command("bfs", "Compute the breadth-first search level of each vertex", run_bfs);
  CLI::App* sssp = add_command("sssp", "Compute shortest-path distances from a source vertex", run_sssp);
  CLI::App* pagerank = add_collective_command("pagerank", "Compute PageRank scores; supports mpirun", run_pagerank);
  CLI::App* triangles = add_command("triangles", "Count triangles, ignoring edge direction", run_triangles);
  for (CLI::App* command : {bfs, sssp, pagerank, triangles}) add_operator_options(*command, options);
  for (CLI::App* command : {bfs, sssp}) {
    command->add_option("--source", options.source, "Source vertex: an id in an edge list, otherwise a zero-based row")
        ->capture_default_str();
  }
  pagerank
      ->add_option("--damping", options.pagerank_options.damping, "Damping factor: probability of following an edge")
      ->check(CLI::Range(0.0, 1.0))
      ->capture_default_str();
  pagerank
      ->add_option("--tol", options.pagerank_options.tolerance,
                   "Tolerance on the L1 change of the scores per iteration")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();

  CLI::App* bench = add_command("bench", "Benchmark y = A x, and compare with cuSPARSE if it is installed", run_bench);
  add_operator_options(*bench, options);

  for (CLI::App* command : {generate, multiply, solve, bfs, sssp, pagerank}) {
    command->add_option("-o,--output", options.output, "Output file (default: standard output)");
  }
  for (CLI::App* command : {devices, info, multiply, solve, bfs, sssp, pagerank, triangles, bench})
    command->add_flag("--json", options.json, "Print JSON");
}

int run(Options& options, std::span<char*> arguments) {
  CLI::App app("Sparse linear algebra for CUDA, OpenCL and the CPU", "sparsa");
  app.set_version_flag("--version", std::string(version));
  app.require_subcommand(0, 1);
  define_commands(app, options, arguments);
  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_usage_error;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return exit_usage_error;
  }
  if (!std::cout.flush()) throw FileError("cannot write to standard output");
  return 0;
}

}  // namespace
}  // namespace sparsa::cli

int main(int argument_count, char** arguments) {
  using namespace sparsa::cli;
  Options options;
  // All ranks have the same error, so only rank 0 prints it. MPI_Finalize blocks the others until it has.
  const auto report_error = [&](const char* message, int status) {
    if (options.communicator.rank() == 0) std::cerr << "sparsa: " << message << '\n';
    return status;
  };
  try {
    return run(options, {arguments, static_cast<std::size_t>(argument_count)});
  } catch (const UsageError& error) {
    return report_error(error.what(), exit_usage_error);
  } catch (const std::bad_alloc&) {
    return report_error("out of memory", exit_bad_input);
  } catch (const std::exception& error) {
    return report_error(error.what(), exit_bad_input);
  }
}
