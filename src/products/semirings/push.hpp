// Push products (SpMSpV): y = A x computed from the entries of a sparse x, along the columns of A. In graph terms, an
// entry of x is a source, an entry in its column is an edge, and the row of that entry is the edge's target.
#pragma once

#include <mutex>

#include "formats/vector_storage.hpp"
#include "products/direct/direct_product.hpp"
#include "products/semirings/spmspv_descriptor.hpp"

namespace sparsa::detail::semiring_products {

/// The sources of a push, with the columns of A that hold their edges.
struct Frontier {
  Frontier(const direct_products::DirectProduct& columns, VectorStorage sources);

  /// Loads the entry offset at which the column of source number `source` begins (`shift` = 0) or ends (`shift` = 1).
  [[nodiscard]] Expression load_column_offset(const Expression& source, int shift) const;

  /// Computes `edge_offsets` and the exact `edge_count`, unless they are known. Synchronizes with the device.
  void compute_edge_offsets();

  [[nodiscard]] bool has_edge_offsets() const { return edge_offsets.type() != Type::none; }

  const direct_products::DirectProduct& columns;  ///< The row-major structure of A's transpose.
  VectorStorage sources;                          ///< Sparse, without spare capacity.
  Array edge_offsets;  ///< The exclusive prefix sum of the sources' column lengths, once computed.
  int64_t edge_count;  ///< Exact with `edge_offsets`; otherwise the source count times the maximum column length.
};

/// A matrix's pool of dense accumulators, each with one element per row. A push resets the elements that it changed, so
/// its cost is proportional to its edges and not to the row count.
class PushAccumulatorPool {
 public:
  struct Accumulator {
    Array array;
    Type type;    ///< The monoid's type, which on a GPU may differ from that of `array`.
    Scalar zero;  ///< The monoid's identity.
    StreamKey stream;
    int32_t epoch = 0;  ///< The number of GPU pushes so far. See USES_EPOCH_STAMPS in push.cl.
  };

  /// Returns an accumulator for the caller's exclusive use. A push that throws does not release its accumulator, which
  /// may hold partial results.
  [[nodiscard]] Accumulator acquire(const TypedMonoid& monoid, int64_t row_count, const Device& device) const;
  void release(Accumulator accumulator) const;

 private:
  mutable std::mutex mutex_;
  mutable std::vector<Accumulator> free_accumulators_;
};

/// Whether terms can be accumulated with atomics, in any order. Otherwise they are sorted by target, which costs
/// several times as much.
bool can_push_atomically(const TypedMonoid& monoid, const Device& device);

/// Returns A x as a sparse vector. Unless the monoid is idempotent, the frontier's sources must be sorted by index.
VectorStorage push(const SpmspvDescriptor& descriptor, const Matrix& a, Frontier frontier);

/// The expressions that a push evaluates for one edge.
struct PushEdge {
  Expression target;
  Expression term;
  Expression is_active;  ///< Whether the mask selects the target and the term is not the zero.
};

/// Adds the terms of the frontier's edges to `accumulators`. Writes the targets whose accumulator changed from the zero
/// to `new_targets`, and returns their number. Parameter 0 of `edge` is the source's number in the frontier, and
/// parameter 1 is the entry index.
int64_t push_on_cpu(const TypedMonoid& monoid, const Frontier& frontier, const PushEdge& edge,
                    const Array& accumulators, const Array& new_targets);

}  // namespace sparsa::detail::semiring_products
