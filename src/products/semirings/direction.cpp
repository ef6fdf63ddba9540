#include "products/semirings/direction.hpp"

#include "formats/derived_cache.hpp"

namespace sparsa::detail::semiring_products {
namespace {

/// Traversing a matrix against its storage order needs a transposed index, and building that takes longer than a whole
/// graph traversal. The index is therefore built only once the accumulated cost of products without it exceeds a
/// threshold of about its own cost.
class AmortizedCost {
 public:
  /// Adds `cost`, in matrix entries, and returns whether the total is still at most `threshold`.
  bool add_cost(int64_t cost, int64_t threshold) const { return (total_cost_ += cost) <= threshold; }

 private:
  mutable std::atomic<int64_t> total_cost_ = 0;
};

bool is_row_major(const Matrix& a) { return a.by_rows() != Sortedness::unknown; }

/// Whether the rows of `a` can be traversed without building an index first.
bool has_row_access(const Matrix& a) { return is_row_major(a) || a.derived().has<direct_products::DirectProduct>(); }

/// Returns the number of edges that a push processes in the time of one pull.
int64_t estimate_break_even_edges(const TypedSemiring& semiring, const Matrix& a, const Device& device,
                                  bool is_masked) {
  if (!can_push_atomically(semiring.monoid(), device)) return a.nnz() / 32;
  if (semiring.can_exit_early() && is_masked) return a.nnz() / 24;
  // If `a` is not row-major, a pull gathers each value through a permutation, which costs a cache miss.
  return semiring.value_type() != Type::none && !is_row_major(a) ? a.nnz() : a.nnz() / 4;
}

/// Whether padding every source to the maximum column length is cheaper than computing exact edge offsets.
bool is_padding_cheaper(const Frontier& frontier, int64_t max_edges) {
  return frontier.edge_count <=
         std::min<int64_t>(max_edges, frontier.columns.max_row_length() <= 32 ? INT32_MAX : 1 << 21);
}

}  // namespace

std::optional<Frontier> select_push_frontier(const TypedSemiring& semiring, const Matrix& a, const VectorStorage& x,
                                             bool is_masked) {
  if (!semiring.annihilator() || a.nnz() == 0 || std::max(a.shape().rows, a.shape().columns) > INT32_MAX) return {};
  const Scalar annihilator = *semiring.annihilator();
  const Device& device = x.device();
  const Matrix transpose = transposed(a);
  const bool is_atomic = can_push_atomically(semiring.monoid(), device);
  const bool pull_needs_index = is_atomic && !has_row_access(a) && has_row_access(transpose);
  const bool push_needs_index = is_atomic && !has_row_access(transpose) && has_row_access(a);
  const int64_t max_edges = estimate_break_even_edges(semiring, a, device, is_masked);

  const bool is_source_list = x.is_sparse() && x.fill == annihilator && (is_atomic || x.is_count_exact);
  const bool is_count_known = is_source_list || (x.is_count_exact && x.fill == annihilator);
  const int64_t source_count = is_count_known ? x.count.get() : x.count_where(differs_from(annihilator, x.type()));
  const double mean_column_length = static_cast<double>(a.nnz()) / static_cast<double>(a.shape().columns);
  if (static_cast<double>(source_count) * mean_column_length > static_cast<double>(max_edges) && !pull_needs_index)
    return {};
  if (push_needs_index && transpose.derived().get<AmortizedCost>().add_cost(a.nnz(), 2 * a.nnz())) return {};

  VectorStorage sources =
      is_source_list ? x : x.extract_sparse(differs_from(annihilator, x.type()), annihilator, source_count);
  sources.count = source_count;
  Frontier frontier(transpose.derived().get<direct_products::DirectProduct>(transpose, device),
                    is_atomic ? sources.trimmed() : sources.sorted());
  if (is_padding_cheaper(frontier, max_edges)) return frontier;
  frontier.compute_edge_offsets();
  if (frontier.edge_count <= max_edges ||
      (pull_needs_index && a.derived().get<AmortizedCost>().add_cost(frontier.edge_count, a.nnz())))
    return frontier;
  return {};
}

}  // namespace sparsa::detail::semiring_products
