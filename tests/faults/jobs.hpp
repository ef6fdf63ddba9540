// A small job for each component of the library, for the fault injection and concurrency tests.
#pragma once

#include <functional>

#include "support/blocks.hpp"
#include "support/temporary_directory.hpp"

namespace sparsa::test {

/// The operands of all jobs. They are newly constructed, so a job also builds the data that the library caches lazily.
struct JobInputs {
  explicit JobInputs(const Device& device);

  Matrix a;  ///< Symmetric positive definite, with positive values.
  Plan plan;
  BlockMatrix jacobian;
  OperatorMatrix stochastic;
  Array x;  ///< Long enough for every job.
};

struct Job {
  const char* name;

  /// Runs on the stream of `device`, and returns deterministic results.
  std::vector<double> (*run)(const JobInputs& inputs, const Device& device);
};

/// Returns all jobs, or only the first for an OpenCL CPU device without SPARSA_TEST_SLOW.
std::vector<Job> get_jobs(const Device& device);

/// Whether SPARSA_TEST_SLOW requests every job and every allocation, which takes minutes.
bool is_exhaustive();

}  // namespace sparsa::test
