// Deterministic reductions. The CPU follows the summation order that fold.cl describes.
#include <cstring>

#include "core/parallel.hpp"
#include "expressions/evaluator.hpp"
#include "expressions/loop.hpp"
#include "expressions/typed_monoid.hpp"

namespace sparsa::detail {
namespace expressions {
namespace {

constexpr int fold_columns = Evaluator::chunk_size;
constexpr int64_t fold_rows = 16;
constexpr int64_t fold_block_size = fold_rows * fold_columns;

void fold_blocks_on_cpu(const TypedMonoid& monoid, const Expression& term, int64_t item_count,
                        const Array& block_sums) {
  const int64_t element_size = size_of(monoid.type());
  const HostCode zero_code({monoid.zero_constant()});
  const HostCode row_code({monoid.add(parameter(0, monoid.type()), term)});
  const HostCode add_code({monoid.add_expression()});
  parallel_for_ranges(block_sums.size(), 4, [&](int64_t first_block, int64_t end_block) {
    Evaluator zeros(zero_code);
    Evaluator add_row(row_code, item_count);
    Evaluator add(add_code);
    alignas(64) std::byte buffers[2][fold_columns * sizeof(int64_t)];
    for (int64_t block_index = first_block; block_index < end_block; ++block_index) {
      std::byte* current = buffers[0];
      std::byte* next = buffers[1];
      zeros.fill(current, 0, fold_columns);
      for (int64_t first = block_index * fold_block_size;
           first < std::min(item_count, (block_index + 1) * fold_block_size); first += fold_columns) {
        const int64_t count = std::min<int64_t>(fold_columns, item_count - first);
        add_row.fill(next, first, count, {current});
        std::memcpy(next + count * element_size, current + count * element_size, (fold_columns - count) * element_size);
        std::swap(current, next);
      }
      for (int64_t width = fold_columns / 2; width > 0; width /= 2) {
        add.fill(next, 0, width, {current, current + width * element_size});
        std::swap(current, next);
      }
      std::memcpy(get_host_pointer(block_sums, block_index), current, element_size);
    }
  });
}

void fold_blocks_on_gpu(const TypedMonoid& monoid, const Expression& term, int64_t item_count,
                        const Array& block_sums) {
  DeviceCode code;
  monoid.define_device_functions(code, monoid.type());
  code.define("term", {Type::int64}, {term});
  code.kernel(block_sums.device(), kernels::fold, "fold_blocks",
              {{"GROUP_SIZE", fold_columns}, {"RESIDENT_GROUPS", 1}, {"ROWS", fold_rows}}, {{"Scalar", monoid.type()}})
      .launch_with(code.arguments(), block_sums.device(), {block_sums.size(), fold_columns}, item_count, block_sums);
}

}  // namespace
}  // namespace expressions

Scalar fold(const TypedMonoid& monoid, const Expression& term, int64_t item_count, const Device& device) {
  using namespace expressions;
  if (item_count == 0) return monoid.zero();
  const Array block_sums = Array::uninitialized(monoid.type(), divide_up(item_count, fold_block_size), device);
  (device.backend() == Backend::cpu ? fold_blocks_on_cpu : fold_blocks_on_gpu)(monoid, cast(term, monoid.type()),
                                                                               item_count, block_sums);
  return block_sums.size() == 1 ? read_element(block_sums, 0)
                                : fold(monoid, load(block_sums, item()), block_sums.size(), device);
}

}  // namespace sparsa::detail
