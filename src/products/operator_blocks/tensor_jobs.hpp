#pragma once

#include "formats/operator_blocks/block_tensor.hpp"

namespace sparsa::detail::operator_products {

/// The terms of a coefficient tensor as the tables of multiply_tensor.cl, which defines set, strip, job, slot and pass,
/// and the encoding of a term.
struct TensorJobTable {
  static constexpr int64_t max_inputs = 8 << 16;
  static constexpr int64_t max_outputs_per_pass = 1024;
  static constexpr int64_t max_shared_coefficients = 512;

  /// The layout must match `Job` in multiply_tensor.cl.
  struct Job {
    std::array<std::uint32_t, 2> input_sets{};
    std::uint32_t strip_and_halves = 0;
    int32_t load_count = 0;
  };

  /// Builds the tables for work-groups of `warp_count` warps. Each warp has `capacity` elements of shared memory for
  /// its slots and for a tile of `factor_sets` by at most `input_sets` sets.
  TensorJobTable(const BlockTensor& tensor, int warp_count, int factor_sets, int input_sets, int64_t capacity);

  /// Returns the total number of input sets in the jobs, assuming a single pass and strips of 32 factors.
  static int64_t count_input_sets(const BlockTensor& tensor);

  int max_input_sets = 1;  ///< The maximum over the jobs.
  int64_t tile_size = 0;
  int64_t slot_count = 1;  ///< The maximum over the warps.

  /// A block with more outputs than slots is computed in several passes, each by a separate work-group.
  int64_t outputs_per_pass = 0;
  int64_t pass_count = 0;

  std::vector<int32_t> job_offsets{0};  ///< The first job of each warp in each pass, then the total.
  std::vector<int32_t> load_offsets;    ///< The first load of terms of each warp in each pass.
  std::vector<Job> jobs;
  std::vector<std::uint32_t> terms;
  bool has_coefficient_dictionary = true;
  std::vector<double> coefficients;      ///< The dictionary if there is one, or else one per term.
  std::vector<int32_t> slot_offsets{0};  ///< The range of each output in `output_slots`.
  std::vector<int32_t> output_slots;     ///< Offsets from the first slot of the first warp.
};

}  // namespace sparsa::detail::operator_products
