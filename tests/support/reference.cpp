#include "support/reference.hpp"

#include <algorithm>

#include "core/dispatch.hpp"

namespace sparsa::test {

Numbers Triplets::values() const {
  Numbers values;
  for (const Entry& entry : entries) values.push_back(entry.value);
  return values;
}

Triplets Triplets::transposed(bool conjugates) const {
  Triplets result{{shape.columns, shape.rows}};
  for (const auto& [row, column, value] : entries) {
    result.entries.push_back({column, row, conjugates ? std::conj(value) : value});
  }
  return result;
}

Array to_array(const Numbers& numbers, Type type, const Device& device) {
  if (type == Type::none) return {};
  return detail::dispatch(detail::ValueTypes{}, type, [&]<class T>() {
    std::vector<T> elements;
    for (const Number number : numbers) {
      if constexpr (is_complex(type_of<T>)) {
        elements.emplace_back(number);
      } else {
        elements.push_back(static_cast<T>(number.real()));
      }
    }
    return Array::copy_of(elements, device);
  });
}

Numbers to_numbers(const Array& array) {
  return detail::dispatch(detail::ValueTypes{}, array.type(), [&]<class T>() {
    const std::vector<T> elements = array.to_vector<T>();
    return Numbers(elements.begin(), elements.end());
  });
}

Matrix to_matrix(Triplets& triplets, const Storage& storage, const Device& device) {
  const bool by_column = storage.format == Format::csc;
  const auto major = by_column ? &Entry::column : &Entry::row;
  if (storage.format != Format::coo) std::ranges::stable_sort(triplets.entries, {}, major);
  Numbers majors;
  Numbers minors;
  for (const Entry& entry : triplets.entries) {
    majors.emplace_back(entry.*major);
    minors.emplace_back(by_column ? entry.row : entry.column);
  }
  const Array indices = to_array(minors, storage.indices, device);
  const Array values = to_array(triplets.values(), storage.values, device);
  if (storage.format == Format::coo) {
    return Matrix::coo(triplets.shape, to_array(majors, storage.indices, device), indices, values);
  }
  Numbers offsets((by_column ? triplets.shape.columns : triplets.shape.rows) + 1);
  for (const Entry& entry : triplets.entries) offsets[entry.*major + 1] += 1;
  for (std::size_t i = 1; i < offsets.size(); ++i) offsets[i] += offsets[i - 1];
  return (by_column ? Matrix::csc : Matrix::csr)(triplets.shape, to_array(offsets, storage.offsets, device), indices,
                                                 values, Validation::check);
}

Triplets to_triplets(const Matrix& a) {
  const auto expand_indices = [&](Format compressed, const Array& (Matrix::*indices)() const) {
    if (a.format() != compressed) return to_numbers((a.*indices)());
    Numbers expanded;
    const Numbers offsets = to_numbers(a.offsets());
    for (std::size_t i = 1; i < offsets.size(); ++i)
      expanded.resize(static_cast<std::size_t>(offsets[i].real()), i - 1);
    return expanded;
  };
  const Numbers rows = expand_indices(Format::csr, &Matrix::rows);
  const Numbers columns = expand_indices(Format::csc, &Matrix::columns);
  const Numbers values = a.type() == Type::none ? Numbers(a.nnz(), 1) : to_numbers(a.values());
  Triplets triplets{a.shape()};
  for (std::size_t i = 0; i < values.size(); ++i) {
    triplets.entries.push_back({static_cast<int64_t>(rows[i].real()), static_cast<int64_t>(columns[i].real()),
                                a.is_conjugated() ? std::conj(values[i]) : values[i]});
  }
  return triplets;
}

Numbers generate_numbers(int64_t count, Type type, Random& random) {
  const auto generate_component = [&]() -> long double {
    const double fraction = std::uniform_real_distribution<double>(-1, 1)(random);
    if (is_integer(type)) return std::round(fraction * (type == Type::int32 ? 1e5 : 1e10));
    return type == Type::float32 || type == Type::complex64 ? static_cast<float>(fraction) : fraction;
  };
  Numbers numbers(count, 1);
  if (type == Type::none) return numbers;
  for (Number& number : numbers) number = {generate_component(), is_complex(type) ? generate_component() : 0};
  return numbers;
}

void randomize_values(Triplets& triplets, Type type, Random& random) {
  const Numbers values = generate_numbers(std::ssize(triplets.entries), type, random);
  for (std::size_t i = 0; i < values.size(); ++i) triplets.entries[i].value = values[i];
}

namespace {

Numbers compute_wrapping_product(Type type, Number alpha, const Triplets& a, const Numbers& x, Number beta,
                                 const Numbers& y) {
  const auto to_bits = [](Number number) { return static_cast<std::uint64_t>(static_cast<int64_t>(number.real())); };
  std::vector<std::uint64_t> sums(y.size());
  for (const auto& [row, column, value] : a.entries) sums[row] += to_bits(value) * to_bits(x[column]);
  Numbers result;
  for (std::size_t row = 0; row < y.size(); ++row) {
    const std::uint64_t sum = to_bits(alpha) * sums[row] + to_bits(beta) * to_bits(y[row]);
    result.emplace_back(type == Type::int32 ? static_cast<int32_t>(sum) : static_cast<int64_t>(sum));
  }
  return result;
}

}  // namespace

testing::AssertionResult is_product(const Array& y, Number alpha, const Triplets& a, const Numbers& x, Number beta,
                                    const Numbers& old_y) {
  const auto l1_norm = [](Number number) { return std::abs(number.real()) + std::abs(number.imag()); };
  Numbers expected(old_y.size());
  std::vector<long double> magnitudes(old_y.size());
  std::vector<long double> term_counts(old_y.size(), 16);
  if (is_integer(y.type())) {
    expected = compute_wrapping_product(y.type(), alpha, a, x, beta, old_y);
  } else {
    const auto add = [&](int64_t row, Number term) {
      expected[row] += term;
      magnitudes[row] += l1_norm(term);
      ++term_counts[row];
    };
    for (const auto& [row, column, value] : a.entries) add(row, alpha * value * x[column]);
    for (int64_t row = 0; row < a.shape.rows; ++row) add(row, beta * old_y[row]);
  }
  const long double epsilon = y.type() == Type::float32 || y.type() == Type::complex64 ? 0x1p-23 : 0x1p-52;
  const Numbers actual = to_numbers(y);
  for (std::size_t row = 0; row < actual.size(); ++row) {
    if (l1_norm(actual[row] - expected[row]) <= std::sqrt(term_counts[row]) * epsilon * magnitudes[row]) continue;
    return testing::AssertionFailure() << "row " << row << " is " << actual[row] << ", not " << expected[row];
  }
  return testing::AssertionSuccess();
}

}  // namespace sparsa::test
