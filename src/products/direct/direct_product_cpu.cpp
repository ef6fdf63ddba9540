// The CPU counterpart of multiply_csr.cl. The tiles depend only on the matrix, so the result is bitwise identical for
// any number of threads.
#include <algorithm>

#include "core/isa_dispatch.hpp"
#include "core/parallel.hpp"
#include "products/direct/host_values.hpp"

namespace sparsa::detail::direct_products {
namespace {

struct CsrTileStart {
  int64_t row;
  int64_t entry;
};

/// Sums the terms of a range of entries in one row. Without HasValues, every value is 1.
template <class T, class Index, bool HasValues>
struct CsrRowSum {
  const Index* columns;
  const T* values;
  const T* x;

  [[nodiscard]] T term(int64_t i) const { return HasValues ? times(values[i], x[columns[i]]) : x[columns[i]]; }

  [[nodiscard]] auto load_four_terms(int64_t i) const {
    const Quad<T> operands{x[columns[i]], x[columns[i + 1]], x[columns[i + 2]], x[columns[i + 3]]};
    return HasValues ? operands * load_quad(values + i) : operands;
  }

  T operator()(int64_t i, int64_t end) const {
    T sum{};
    if constexpr (std::floating_point<T>) {
      if (i + 4 <= end) {
        Quad<T> sums = load_four_terms(i);
        for (i += 4; i + 8 <= end; i += 8) sums += load_four_terms(i) + load_four_terms(i + 4);
        if (i + 4 <= end) sums += load_four_terms(std::exchange(i, i + 4));
        sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
      }
    } else {
      for (; i + 4 <= end; i += 4) sum = add(sum, add(add(term(i), term(i + 1)), add(term(i + 2), term(i + 3))));
    }
    // The explicit bound of 3 iterations keeps the compiler from vectorizing this remainder loop.
    for (int remaining = 3; remaining > 0 && i < end; --remaining) sum = add(sum, term(i++));
    return sum;
  }
};

/// The complex case keeps the real and imaginary part of one term in a SIMD vector. Auto-vectorization would use long
/// vectors, which suit the few terms of a row badly.
template <class Real, class Index>
struct CsrRowSum<std::complex<Real>, Index, true> {
  using ComplexVector [[gnu::vector_size(16)]] = Real;  // Narrower vectors are slow, so float leaves two lanes unused.

  const Index* columns;
  const std::complex<Real>* values;
  const std::complex<Real>* x;

  [[nodiscard]] ComplexVector term(int64_t i) const {
    const ComplexVector operand{x[columns[i]].real(), x[columns[i]].imag()};
    return values[i].real() * operand +
           values[i].imag() * (ComplexVector{operand[1], operand[0]} * ComplexVector{-1, 1});
  }

  std::complex<Real> operator()(int64_t i, int64_t end) const {
    ComplexVector sum{};
    for (; i + 2 <= end; i += 2) sum += term(i) + term(i + 1);
    if (i < end) sum += term(i);
    return {sum[0], sum[1]};
  }
};

/// Stores the rows that end in the tile [from, to), and returns the partial sum of the row that continues past it.
template <class T, class Offset, class Index, bool HasValues>
T sum_tile_rows(const HostProduct<T> product, const Offset* offsets, const Index* columns, const T* values,
                CsrTileStart from, CsrTileStart to) {
  const CsrRowSum<T, Index, HasValues> sum{columns + from.entry, values, product.x};
  int64_t begin = 0;
  for (int64_t row = from.row; row < to.row; ++row) {
    const int64_t end = offsets[row + 1] - from.entry;
    product.store(row, sum(std::exchange(begin, end), end));
  }
  return sum(begin, to.entry - from.entry);
}

template <class T, class Offset, class Index>
T multiply_csr_tile(const RowMajor& structure, const Array& values, const Product& product, CsrTileStart from,
                    CsrTileStart to) {
  const bool has_values = values.type() != Type::none;
  auto sum = has_values ? sum_tile_rows<T, Offset, Index, true> : sum_tile_rows<T, Offset, Index, false>;
  if constexpr (!std::integral<T>) sum = has_values ? select_isa_variant<sum_tile_rows<T, Offset, Index, true>>() : sum;
  return sum(
      HostProduct<T>(product), structure.offsets.data<Offset>(), structure.columns.data<Index>(),
      has_values ? load_tile_values<T>(values, structure.order, product.conjugates, from.entry, to.entry) : nullptr,
      from, to);
}

}  // namespace

void DirectProduct::multiply_on_cpu(const Array& values, const Product& product, const Array& carries) const {
  dispatch(ValueTypes{}, product.type(), [&]<class T>() {
    const auto multiply =
        dispatch_indices(structure_.offsets.type(), structure_.columns.type(),
                         []<class Offset, class Index>() { return &multiply_csr_tile<T, Offset, Index>; });
    const int64_t* tile_starts = tile_starts_.data<int64_t>();
    T* trailing_sums = split_row_count() > 0 ? carries.data<T>() : nullptr;
    parallel_for(
        tile_count(),
        [&](int64_t tile) {
          const int64_t* start = tile_starts + 2 * tile;
          const T trailing_sum = multiply(structure_, values, product, {start[0], start[1]}, {start[2], start[3]});
          if (trailing_sums != nullptr) trailing_sums[tile] = trailing_sum;
        },
        structure_.columns.size() + product.y.size() >= min_nnz_for_threads);

    HostProduct<T> accumulating_product(product);
    accumulating_product.beta = 1;
    for (int64_t i = 0; i < split_row_count(); ++i) {
      const int64_t* split = split_rows_.data<int64_t>() + 3 * i;
      T sum{};
      for (int64_t tile = split[1]; tile < split[2]; ++tile) sum = add(sum, trailing_sums[tile]);
      accumulating_product.store(split[0], sum);
    }
  });
}

}  // namespace sparsa::detail::direct_products
