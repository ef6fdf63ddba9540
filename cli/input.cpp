#include <fmt/ranges.h>

#include <cstdlib>
#include <iostream>

#include "commands.hpp"
#include "progress_bar.hpp"

namespace sparsa::cli {

Communicator create_communicator(std::span<char*> arguments) {
  // Open MPI's mpirun sets OMPI_COMM_WORLD_SIZE. MPICH's mpirun and Slurm's srun with PMI set PMI_SIZE, and srun with
  // PMIx sets PMIX_RANK.
  const auto is_set_and_not_one = [](const char* name) {
    const char* size = std::getenv(name);
    return size != nullptr && std::string_view(size) != "1";
  };
  if (!is_set_and_not_one("OMPI_COMM_WORLD_SIZE") && !is_set_and_not_one("PMI_SIZE") &&
      (std::getenv("PMIX_RANK") == nullptr || !is_set_and_not_one("SLURM_STEP_NUM_TASKS"))) {
    return {};
  }
  Communicator world;
  try {
    world = Communicator::world();
  } catch (const DeviceError& error) {
    std::cerr << "sparsa: running as one process, because " << error.what() << '\n';
  }
  const std::size_t arguments_hash = std::hash<std::string>()(fmt::format("{}", fmt::join(arguments.subspan(1), "\n")));
  if (std::ranges::count(world.all(arguments_hash), arguments_hash) != world.size()) {
    throw UsageError("the ranks solve one problem together, so they must have the same arguments");
  }
  return world;
}

Matrix Options::read_matrix(const Device& target_device, FileMetadata* metadata) const {
  ProgressBar bar;
  return read(
      matrix, target_device,
      {type, input_format, undirected, [&](double fraction) { bar.update("reading", fraction); }, columns, metadata});
}

DistributedMatrix Options::read_distributed(const Device& target_device, FileMetadata* metadata) const {
  return {communicator,
          read_own_rows(communicator, matrix, target_device, {type, input_format, undirected, {}, columns, metadata},
                        std::max<std::int64_t>(solver_options.block_size, 1))};
}

Array Options::read_operand(const std::string& path, std::int64_t global_size, std::int64_t local_size,
                            Shape shape) const {
  const Array global_vector =
      communicator.rank() == 0 ? read_vector(path, {}, type == Type::none ? std::nullopt : type) : Array();
  if (communicator.rank() == 0 && global_vector.size() != global_size) {
    throw InvalidArgument(fmt::format("{} has {} elements, but the {} x {} matrix needs {}", path, global_vector.size(),
                                      shape.rows, shape.columns, global_size));
  }
  return communicator.scattered(global_vector, local_size);
}

}  // namespace sparsa::cli
