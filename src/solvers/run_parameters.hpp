#pragma once

#include "linalg/vector_expression.hpp"

namespace sparsa::detail::solvers {

using linalg::ColumnValues;

/// The most iterations that the driver queues before it reads their log.
constexpr int64_t max_batch_size = 64;

/// The state of one column's recurrence. Only the host detects divergence.
enum class RunStatus : std::uint8_t { running, finished, breakdown, divergence };

/// What the driver sets for one run of a method, with a value for each column.
struct RunParameters {
  ColumnValues is_stopped = {};  ///< 1 for a column that takes no part in the run.
  ColumnValues scale = {};       ///< The method's r is the residual divided by this.
  ColumnValues goal = {};        ///< The run ends when the squared norm of r is at most this.

  /// If the run is weighted, that norm multiplies row i by max(min_weight, weight_factor / the norm of row i).
  bool is_weighted = false;
  ColumnValues min_weight = {};
  ColumnValues weight_factor = {};

  int failure_count = 0;  ///< The earlier runs that broke down or diverged. A method may vary its start with it.
};

}  // namespace sparsa::detail::solvers
