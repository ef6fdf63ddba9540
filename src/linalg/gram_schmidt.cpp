#include "linalg/gram_schmidt.hpp"

#include "core/arithmetic.hpp"
#include "core/dispatch.hpp"
#include "core/isa_dispatch.hpp"
#include "core/parallel.hpp"

namespace sparsa::detail::linalg {
namespace {

/// The basis vectors whose sums one thread of a GPU keeps in registers.
constexpr int64_t get_dot_tile_size(Type type) { return size_of(type) == 16 ? 4 : 8; }

Grid choose_dot_grid(const VectorSpace& space) {
  const DeviceInfo& info = space.device().info();
  if (info.backend == Backend::cpu) return space.grid();
  const int group_size = info.is_gpu ? 256 : 64;
  return {std::clamp<int64_t>(divide_up(space.element_count(), 4 * group_size), 1, int64_t{8} * info.compute_units),
          group_size};
}

/// Adds the inner products of `vector` with `first` and with `second` to `sums`, which has the layout [2][column].
/// `count` is a multiple of `width`.
template <class T>
void add_dot_pair(const T* vector, const T* first, const T* second, int64_t count, int width, T* sums) {
  constexpr int lane_count = max_column_count;
  std::array<T, lane_count> first_sums = {};
  std::array<T, lane_count> second_sums = {};
  const auto add_terms = [&](int64_t index, int lane) {
    T element = vector[index];
    if constexpr (Complex<T>) element = std::conj(element);
    first_sums[lane] += times(element, first[index]);
    second_sums[lane] += times(element, second[index]);
  };
  int64_t i = 0;
  for (; i + lane_count <= count; i += lane_count) {
#pragma omp simd
    for (int lane = 0; lane < lane_count; ++lane) add_terms(i + lane, lane);
  }
  for (int lane = 0; i + lane < count; ++lane) add_terms(i + lane, lane);
  for (int lane = 0; lane < lane_count; ++lane) {
    sums[lane & (width - 1)] += first_sums[lane];
    sums[width + (lane & (width - 1))] += second_sums[lane];
  }
}

}  // namespace

GramSchmidt::GramSchmidt(VectorSpace& space, int64_t capacity)
    : space_(space),
      capacity_(capacity),
      grid_(choose_dot_grid(space)),
      partial_dots_(space.allocate_scalars(2 * capacity * grid_.groups)),
      dots_(space.allocate_scalars(2 * capacity)),
      gram_matrix_(space.allocate_scalars(capacity * capacity)),
      coefficients_(space.allocate_scalars(capacity)),
      solve_projection_(
          Program(space.device(), kernels::small_dense, {{{"Scalar", space.type()}}}).kernel("solve_projection")) {
  if (space.device().backend() == Backend::cpu) return;
  gpu_kernels_.emplace(space.device(), kernels::basis_dots,
                       Specialization{{{"Scalar", space.type()}},
                                      {{"GROUP_SIZE", grid_.group_size},
                                       {"RESIDENT_GROUPS", 3},
                                       {"WIDTH", space.width()},
                                       {"TILE_SIZE", get_dot_tile_size(space.type())}}});
}

const Array& GramSchmidt::project(const VectorBasis& basis, int64_t count, const DeviceVector& w) {
  gpu_kernels_ ? compute_dots_on_gpu(basis, count, w.array()) : compute_dots_on_cpu(basis, count, w.array());
  space_.all_reduce(dots_.slice(0, 2 * count * space_.width()));
  solve_projection_.for_each(space_.device(), space_.width(), count, capacity_, int64_t{space_.width()}, dots_,
                             gram_matrix_, coefficients_);
  return coefficients_;
}

void GramSchmidt::compute_dots_on_cpu(const VectorBasis& basis, int64_t count, const Array& w) const {
  // A chunk of w and of the newest vector stays in the first-level cache while the other vectors stream past.
  constexpr int64_t chunk_size = 1024;
  const int width = space_.width();
  const int64_t sum_count = 2 * count * width;
  dispatch(FloatingTypes{}, space_.type(), [&]<class T>() {
    const T* const vectors = basis.elements().data<T>();
    const T* const newest = vectors + (count - 1) * basis.stride();
    const T* const operand = w.data<T>();
    T* const partial_sums = partial_dots_.data<T>();
    const auto add_dots = select_isa_variant<add_dot_pair<T>>();
    parallel_for_static(grid_.groups, [&](int64_t part) {
      T* const sums = partial_sums + part * sum_count;
      std::fill_n(sums, sum_count, T());
      const int64_t end = space_.row_count() * (part + 1) / grid_.groups * width;
      for (int64_t i = space_.row_count() * part / grid_.groups * width; i < end; i += chunk_size) {
        for (int64_t j = 0; j < count; ++j) {
          add_dots(vectors + j * basis.stride() + i, operand + i, newest + i, std::min(chunk_size, end - i), width,
                   sums + 2 * j * width);
        }
      }
    });
    T* const dots = dots_.data<T>();
    std::copy_n(partial_sums, sum_count, dots);
    for (int64_t part = 1; part < grid_.groups; ++part) {
      for (int64_t i = 0; i < sum_count; ++i) dots[i] += partial_sums[part * sum_count + i];
    }
  });
}

void GramSchmidt::compute_dots_on_gpu(const VectorBasis& basis, int64_t count, const Array& w) {
  const int64_t tile_count = divide_up(count, get_dot_tile_size(space_.type()));
  gpu_kernels_->launch("compute_partial_dots", {tile_count * grid_.groups, grid_.group_size}, space_.element_count(),
                       grid_.groups, tile_count, count, basis.elements(), basis.stride(), w, partial_dots_);
  gpu_kernels_->launch("sum_partial_dots", {count, grid_.group_size}, grid_.groups, partial_dots_, dots_);
}

}  // namespace sparsa::detail::linalg
