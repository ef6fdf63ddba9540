// The symbolic phase of SpGEMM on the CPU, by Gustavson's method on a copy of B whose rows are compressed to bitmasks.
#include <hwy/contrib/sort/vqsort.h>

#include <array>
#include <bit>
#include <cstring>

#include "core/isa_dispatch.hpp"
#include "device/primitives/primitives.hpp"
#include "products/semirings/gustavson.hpp"

namespace sparsa::detail::semiring_products {
namespace {

using gustavson::RowRanges;

constexpr int max_rank_sort_keys = 64;

/// Rank sort of at most `max_rank_sort_keys` distinct keys: a key's output index is the number of smaller keys. It has
/// no data-dependent branches.
void sort_by_rank(int32_t* keys, int count) {
  using Int32x8 [[gnu::vector_size(32)]] = int32_t;
  std::array<int32_t, max_rank_sort_keys> unsorted{};
  std::copy_n(keys, count, unsorted.begin());
  for (int first = 0; first < count; first += 8) {
    Int32x8 key_vector;
    std::memcpy(&key_vector, &unsorted[first], sizeof key_vector);
    Int32x8 ranks{};
    for (int other = 0; other < count; ++other) ranks -= unsorted[other] < key_vector;
    for (int i = 0; i < std::min(8, count - first); ++i) keys[ranks[i]] = key_vector[i];
  }
}

constexpr int word_bits = 32;

/// Writes `first` + i to `output` for each set bit i of `bitmask`, and returns the new end of the output.
int32_t* append_set_bits(std::uint32_t bitmask, int32_t first, int32_t* output) {
  for (; bitmask != 0; bitmask &= bitmask - 1) *output++ = first + std::countr_zero(bitmask);
  return output;
}

/// Sorts distinct, non-negative keys, with an algorithm chosen by their count and range.
class DistinctKeySorter {
 public:
  void operator()(std::span<int32_t> keys) {
    if (keys.size() <= max_rank_sort_keys) return rank_sort_(keys.data(), static_cast<int>(keys.size()));
    const auto [min_key, max_key] = std::ranges::minmax(keys);
    const std::size_t words = (max_key - min_key) / word_bits + 1;
    if (words > 4 * keys.size()) return quicksort_(keys.data(), keys.size(), hwy::SortAscending());
    // Keys in a narrow range are sorted by setting bits in a bitmap and scanning it.
    bits_.assign(words, 0);
    for (const std::uint32_t key : keys) bits_[(key - min_key) / word_bits] |= 1U << (key - min_key) % word_bits;
    int32_t* output = keys.data();
    for (std::size_t i = 0; i < words; ++i)
      output = append_set_bits(bits_[i], static_cast<int32_t>(min_key + i * word_bits), output);
  }

 private:
  decltype(&sort_by_rank) rank_sort_ = select_isa_variant<sort_by_rank>();
  hwy::Sorter quicksort_;
  std::vector<std::uint32_t> bits_;
};

/// Compresses a CSR matrix with sorted rows. The result has an entry for each nonempty group (word) of `word_bits`
/// columns in a row, whose value is the bitmask of the columns present. The product then merges neighboring columns in
/// one operation, and finds them in order.
Matrix compress_rows_to_bitmasks(const Matrix& matrix) {
  const gustavson::CsrPointers input(matrix);
  const Shape shape{matrix.shape().rows, divide_up(matrix.shape().columns, word_bits)};
  const auto for_each_row = [&](const auto& visit) {
    parallel_for_ranges(shape.rows, 2048, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        visit(row, std::span(input.columns + input.offsets[row], input.columns + input.offsets[row + 1]));
      }
    });
  };
  const Array offsets = Array::uninitialized(Type::int64, shape.rows + 1);
  for_each_row([counts = offsets.data<int64_t>()](int64_t row, std::span<const int32_t> columns) {
    int64_t count = columns.empty() ? 0 : 1;
    for (std::size_t i = 1; i < columns.size(); ++i) count += (columns[i - 1] ^ columns[i]) >= word_bits;
    counts[row] = count;
  });
  const Array words = Array::uninitialized(Type::int32, counts_to_offsets(offsets));
  const Array bits = Array::uninitialized(Type::int32, words.size());
  for_each_row([starts = offsets.data<int64_t>(), words = words.data<int32_t>(), bits = bits.data<int32_t>()](
                   int64_t row, std::span<const int32_t> columns) {
    int64_t output_index = starts[row] - 1;
    int32_t word = -1;
    int32_t bitmask = 0;
    for (const std::uint32_t column : columns) {
      const int is_new = std::exchange(word, column / word_bits) != static_cast<int32_t>(column / word_bits);
      output_index += is_new;
      words[output_index] = word;
      bits[output_index] = bitmask = (bitmask & (is_new - 1)) | 1 << column % word_bits;
    }
  });
  return Matrix({Format::csr, shape, offsets, words, bits});
}

}  // namespace

Matrix run_spgemm_symbolic_on_cpu(const SpgemmOperands& operands) {
  const Matrix compressed_b = compress_rows_to_bitmasks(operands.b);
  const gustavson::CsrPointers a(operands.a);
  const gustavson::CsrPointers b(compressed_b);
  const int32_t* b_bits = compressed_b.values().data<int32_t>();
  const Shape shape{operands.a.shape().rows, operands.b.shape().columns};
  const Array offsets = Array::uninitialized(Type::int64, shape.rows + 1);
  int64_t* counts = offsets.data<int64_t>();
  RowRanges<int32_t> ranges(operands, word_bits);
  std::vector<std::vector<int32_t>> range_columns(ranges.count());
  ranges.run([&](int64_t range_index, int64_t first_row, int64_t end_row, int32_t* bits) {
    DistinctKeySorter sort;
    std::vector<int32_t> words;
    std::vector<int32_t> found_columns;
    int64_t count = 0;
    for (int64_t row = first_row; row < end_row; ++row) {
      int64_t word_count = 0;
      for_each_b_row(a, b, row, operands.a.nnz() - 1, [&](int64_t /*entry*/, int64_t begin, int64_t end) {
        if (word_count + end - begin > std::ssize(words)) words.resize(2 * (word_count + end - begin));
        for (int64_t i = begin; i < end; ++i) {
          const int32_t word = b.columns[i];
          words[word_count] = word;
          word_count += std::exchange(bits[word], bits[word] | b_bits[i]) == 0;
        }
      });
      const std::span used_words(words.data(), word_count);
      sort(used_words);
      const int64_t first = count;
      for (const int32_t word : used_words) {
        if (count + word_bits > std::ssize(found_columns)) found_columns.resize(2 * (count + word_bits));
        count = append_set_bits(std::exchange(bits[word], 0), word * word_bits, found_columns.data() + count) -
                found_columns.data();
      }
      counts[row] = count - first;
    }
    range_columns[range_index].assign(found_columns.begin(), found_columns.begin() + count);
  });
  const Array columns = Array::uninitialized(Type::int32, counts_to_offsets(offsets));
  parallel_for(ranges.count(), [&](int64_t range_index) {
    std::ranges::copy(std::exchange(range_columns[range_index], {}),
                      columns.data<int32_t>() + counts[ranges.find_first_row(range_index)]);
  });
  return Matrix({Format::csr, shape, offsets, columns, {}, {}, false, Sortedness::unique});
}

}  // namespace sparsa::detail::semiring_products
