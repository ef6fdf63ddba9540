// Seeded property tests, which compare each conversion with standard algorithms on a list of entries.
#include <algorithm>
#include <numeric>

#include "support/structures.hpp"

namespace sparsa::test {
namespace {

struct EntryWithId : Entry {
  int64_t id;

  bool operator==(const EntryWithId&) const = default;
};
using EntryList = std::vector<EntryWithId>;

EntryList to_entry_list(const Matrix& a) {
  const Numbers ids = a.ids().type() == Type::none ? Numbers() : to_numbers(a.ids());
  EntryList list;
  for (const Entry& entry : to_triplets(a).entries) {
    list.push_back({entry, ids.empty() ? std::ssize(list) : static_cast<int64_t>(ids[list.size()].real())});
  }
  return list;
}

template <class Key>
EntryList sort_entries(EntryList list, Key key) {
  std::ranges::stable_sort(list, {}, key);
  return list;
}

template <class Keep>
EntryList filter_entries(EntryList list, Keep keep) {
  std::erase_if(list, std::not_fn(keep));
  return list;
}

std::pair<int64_t, int64_t> by_row(const Entry& entry) { return {entry.row, entry.column}; }
std::pair<int64_t, int64_t> by_column(const Entry& entry) { return {entry.column, entry.row}; }

/// Expects `result` to have the entries `expected`, to be valid, and to satisfy the sortedness that it reports.
void expect_list(const Matrix& result, const EntryList& expected) {
  const EntryList actual = to_entry_list(result);
  ASSERT_TRUE(actual == expected);
  const detail::MatrixParts& parts = result.parts();
  EXPECT_NO_THROW(result.format() == Format::csc ? Matrix::csc(parts.shape, parts.columns, parts.rows)
                                                 : (result.format() == Format::csr ? Matrix::csr : Matrix::coo)(
                                                       parts.shape, parts.rows, parts.columns, {}, Validation::check));
  for (const auto& [sortedness, key] : {std::pair(result.by_rows(), &by_row), {result.by_columns(), &by_column}}) {
    for (std::size_t i = 1; i < actual.size() && sortedness != Sortedness::unknown; ++i) {
      const auto before = key(actual[i - 1]);
      const auto after = key(actual[i]);
      ASSERT_TRUE(sortedness == Sortedness::grouped  ? before.first <= after.first
                  : sortedness == Sortedness::sorted ? before <= after
                                                     : before < after);
    }
  }
}

class Conversions : public OnEachDevice {
 protected:
  /// Calls `check` on empty, duplicate-heavy and skewed matrices, in each format and index width, with and without ids.
  void for_each_random_matrix(const std::function<void(const Matrix&, const EntryList&)>& check) {
    const int64_t n = is_quick() ? 300 : 3000;
    const int rounds = is_quick() ? 6 : device.backend() == Backend::cpu ? 60 : 12;
    for (int round = 0; round < rounds; ++round) {
      Triplets triplets =
          round % 6 == 5 ? Triplets{{random_below(3), random_below(3)}}
          : round % 4 == 0
              ? generate_banded({1 + random_below(20), 1 + random_below(9)}, n / 4, 9, random)
              : generate_power_law({1 + random_below(n), 1 + random_below(n)}, random_below(6 * n), random);
      const Type index = round % 4 == 1 ? Type::int64 : Type::int32;
      const Storage storage{round % 4 == 1   ? Type::complex128
                            : round % 4 == 2 ? Type::none
                                             : Type::float32,
                            static_cast<Format>(round % 3), round % 12 == 3 ? Type::int64 : index, index};
      // Small integers sum exactly in any order.
      for (Entry& entry : triplets.entries) {
        if (storage.values != Type::none)
          entry.value = Number(random_below(5) - 2, is_complex(storage.values) ? random_below(2) : 0);
      }
      Matrix a = to_matrix(triplets, storage, device);
      if (round % 2 == 1)
        a = adjoint(a.with_ids(to_array(Numbers(generate_permutation(a.nnz(), 1 + round % 3)), index, device)));
      SCOPED_TRACE(testing::Message() << "round " << round);
      const EntryList before = to_entry_list(a);
      check(a, before);
      ASSERT_TRUE(to_entry_list(a) == before);
    }
  }

  Numbers generate_permutation(int64_t count, int64_t step = 1) {
    Numbers numbers;
    for (int64_t i = 0; i < count; ++i) numbers.emplace_back(i * step);
    std::ranges::shuffle(numbers, random);
    return numbers;
  }

  int64_t random_below(int64_t bound) { return static_cast<int64_t>(random() % bound); }

  static void check_orders(const Matrix& a, const EntryList& list) {
    expect_list(to_coo(a), sort_entries(list, &Entry::row));
    expect_list(to_coo(a, EntryOrder::column), sort_entries(list, &Entry::column));
    EntryList in_id_order = sort_entries(list, &EntryWithId::id);
    for (std::size_t i = 0; i < list.size(); ++i) in_id_order[i].id = static_cast<int64_t>(i);
    expect_list(to_coo(a, EntryOrder::id), in_id_order);

    const auto key = a.format() == Format::csc ? by_column : by_row;
    expect_list(sorted(a), sort_entries(list, key));
    EntryList sums;
    for (const EntryWithId& entry : sort_entries(list, key)) {
      if (sums.empty() || key(sums.back()) != key(entry)) {
        sums.push_back(entry);
      } else if (a.type() != Type::none) {
        sums.back().value += entry.value;
      }
    }
    expect_list(merged(a), sums);
    expect_list(lower_triangle(a, -1),
                filter_entries(list, [](const Entry& entry) { return entry.column < entry.row; }));
  }

  Random random{static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed))};
};
TEST_ON_EACH_DEVICE(Conversions);
TEST_SUITE_LABELS(Conversions, slow_on_oclgrind);

TEST_P(Conversions, FormatConversionsAreStableAndPreserveIds) {
  for_each_random_matrix([](const Matrix& a, const EntryList& list) {
    const EntryList by_rows = sort_entries(list, &Entry::row);
    expect_list(to_csr(a), by_rows);
    expect_list(to_csc(a), sort_entries(list, &Entry::column));
    expect_list(to_csr(to_csc(to_coo(a))), sort_entries(by_rows, by_row));
    const Matrix plain = to_csr(a, Ids::drop);
    EXPECT_EQ(plain.ids().type(), Type::none);
    EXPECT_TRUE(to_triplets(plain).entries == std::vector<Entry>(by_rows.begin(), by_rows.end()));
  });
}

TEST_LABELS(kernel_sample);
TEST_P(Conversions, ReorderSortAndMerge) { for_each_random_matrix(check_orders); }

TEST_P(Conversions, SelectEntries) {
  for_each_random_matrix([&](const Matrix& a, const EntryList& list) {
    expect_list(without_zeros(a), filter_entries(list, [](const Entry& entry) { return entry.value != Number(0); }));
    const int64_t k = random_below(7) - 3;
    expect_list(upper_triangle(a, k),
                filter_entries(list, [&](const Entry& entry) { return entry.column - entry.row >= k; }));
    const auto [rows, columns] = a.shape();
    Numbers sums(std::max<int64_t>(std::min(rows + std::min<int64_t>(k, 0), columns - std::max<int64_t>(k, 0)), 0));
    for (const Entry& entry : list) {
      if (entry.column - entry.row == k) sums[std::min(entry.row, entry.column)] += entry.value;
    }
    EXPECT_TRUE(to_numbers(diagonal(a, k)) == sums);
  });
}

TEST_P(Conversions, TakeAndPermuteRows) {
  for_each_random_matrix([&](const Matrix& a, const EntryList& list) {
    const auto [rows, columns] = a.shape();
    std::vector<int64_t> selected_rows(rows > 0 ? random_below(40) : 0);
    EntryList taken;
    for (std::size_t i = 0; i < selected_rows.size(); ++i) {
      selected_rows[i] = i % 3 == 0 ? 0 : random_below(rows);
      for (EntryWithId entry : list) {
        if (std::exchange(entry.row, i) == selected_rows[i]) taken.push_back(entry);
      }
    }
    expect_list(take_rows(a, selected_rows), taken);

    const Numbers orders[] = {generate_permutation(rows), generate_permutation(columns)};
    std::vector<int64_t> new_indices[2];
    for (int axis = 0; axis < 2; ++axis) {
      new_indices[axis].resize(orders[axis].size());
      for (std::size_t i = 0; i < orders[axis].size(); ++i)
        new_indices[axis][static_cast<int64_t>(orders[axis][i].real())] = i;
    }
    EntryList moved = list;
    for (EntryWithId& entry : moved)
      std::tie(entry.row, entry.column) = std::pair(new_indices[0][entry.row], new_indices[1][entry.column]);
    if (a.format() != Format::coo)
      moved = sort_entries(moved, a.format() == Format::csr ? &Entry::row : &Entry::column);
    expect_list(permuted(a, to_array(orders[0], Type::int32, device), to_array(orders[1], Type::int64, {})), moved);
  });
}

TEST_P(Conversions, ConvertsToAndFromDense) {
  for_each_random_matrix([](const Matrix& a, const EntryList& list) {
    const auto [rows, columns] = a.shape();
    if (rows * columns > 1'000'000) return;
    Numbers sums(rows * columns);
    for (const Entry& entry : list) sums[entry.row * columns + entry.column] += entry.value;
    const Array dense = to_dense(a);
    ASSERT_TRUE(to_numbers(dense) == sums);
    EntryList nonzeros;
    for (int64_t i = 0; i < rows * columns; ++i) {
      if (sums[i] != Number(0)) nonzeros.push_back({{i / columns, i % columns, sums[i]}, std::ssize(nonzeros)});
    }
    expect_list(from_dense(a.shape(), dense), nonzeros);
  });
}

TEST_P(Conversions, HandlesShapesWhoseElementCountOverflowsInt64) {
  constexpr int64_t large_extent = int64_t{1} << 62;
  Triplets triplets = generate_power_law({40, 40}, 500, random);
  for (Entry& entry : triplets.entries)
    entry = {entry.row * (large_extent / 40), entry.column * (large_extent / 41), Number(random_below(9))};
  triplets.shape = {large_extent, large_extent};
  const Matrix coo = to_matrix(triplets, {Type::float64, Format::coo, Type::int64, Type::int64}, device);
  check_orders(coo, to_entry_list(coo));
  EXPECT_THROWS_WITH(OutOfMemory, to_dense(coo), "too many");
  EXPECT_THROW(to_csr(coo), OutOfMemory);

  for (Entry& entry : triplets.entries) entry.row /= large_extent / 40;
  triplets.shape.rows = 40;
  const Matrix csr = to_matrix(triplets, {Type::float64, Format::csr, Type::int64, Type::int64}, device);
  check_orders(csr, to_entry_list(csr));
}

TEST_P(Conversions, TransposesSymmetricAndNearlySymmetricPatterns) {
  if (is_quick()) GTEST_SKIP() << "requires a large matrix";
  Triplets triplets = generate_banded({9000, 9100}, 12, 100, random);
  triplets.shape.rows = 9100;
  triplets.entries.append_range(triplets.transposed().entries);
  std::ranges::sort(triplets.entries, {}, by_row);
  triplets.entries.erase(std::unique(triplets.entries.begin(), triplets.entries.end()), triplets.entries.end());
  randomize_values(triplets, Type::float32, random);
  // Symmetric; with two entries of a row swapped; with one entry duplicated; and with one entry removed.
  for (int defect = 0; defect < 4; ++defect) {
    Triplets modified = triplets;
    const auto position =
        std::ranges::adjacent_find(modified.entries.begin() + 777, modified.entries.end(), {}, &Entry::row);
    if (defect == 1) std::iter_swap(position, position + 1);
    if (defect == 2) modified.entries.insert(position, *position);
    if (defect == 3) modified.entries.erase(position->row == position->column ? position + 1 : position);
    const Matrix a = to_matrix(modified, {Type::float32}, device);
    expect_list(to_csc(a), sort_entries(to_entry_list(a), &Entry::column));
  }
}

TEST_P(Conversions, MergesLongRunOfDuplicates) {
  const int64_t count = is_quick() ? 2000 : 200'000;
  Triplets triplets{{3, 3}, std::vector<Entry>(count, {1, 2, 1})};
  triplets.entries.insert(triplets.entries.end(), {{0, 0, 5}, {2, 2, 7}});
  EXPECT_EQ(to_triplets(merged(to_matrix(triplets, {Type::int32}, device))).entries,
            (std::vector<Entry>{{0, 0, 5}, {1, 2, Number(count)}, {2, 2, 7}}));
}

TEST_P(Conversions, SharesUnchangedArrays) {
  const Matrix a = Matrix::csr({2, 2}, array({0, 2, 3}), array({0, 1, 1}), array({0.0, 2.0, 3.0}));
  EXPECT_FALSE(a.by_rows() >= Sortedness::sorted);
  for (const Matrix& result : {to_coo(a), to_csr(to_coo(a)), sorted(a), merged(a), upper_triangle(a),
                               with_index_type(a, Type::int32, Type::int64)}) {
    EXPECT_TRUE(result.columns().overlaps(a.columns()) && result.values().overlaps(a.values()));
    EXPECT_EQ(result.nnz(), 3);
  }
  EXPECT_EQ(to_coo(sorted(a)).by_rows(), Sortedness::unique);
}

TEST_P(Conversions, TypeConversionRejectsUnrepresentableValues) {
  const auto make_matrix = [&](const Array& values) {
    return Matrix::coo({1, int64_t{1} << 40}, array({0, 0}), array<int64_t>({5, int64_t{1} << 31}), values);
  };
  EXPECT_THAT(with_value_type(make_matrix(array({-2147483648.0, 3.0})), Type::int32).values().to_vector<int>(),
              ElementsAre(INT32_MIN, 3));
  EXPECT_THAT(with_value_type(make_matrix(array({0.1, HUGE_VAL})), Type::float32).values().to_vector<float>(),
              ElementsAre(0.1F, HUGE_VALF));
  EXPECT_THAT(with_value_type(make_matrix({}), Type::int64).values().to_vector<int64_t>(), ElementsAre(1, 1));
  const auto expect_rejected = [&](const Array& values, Type type, const char* message) {
    EXPECT_THROWS_WITH(InvalidArgument, with_value_type(make_matrix(values), type), message);
  };
  expect_rejected(array({1.0, 2147483648.0}), Type::int32, "value 1 is 2147483648, which int32 cannot hold");
  expect_rejected(array({0.5F, 1.0F}), Type::int64, "value 0 is 0.5");
  expect_rejected(array({1.0F, NAN}), Type::int64, "value 1 is nan");
  expect_rejected(array({1.0, 1e300}), Type::complex64, "value 1 is 1e+300");
  expect_rejected(array<int64_t>({1, int64_t{1} << 31}), Type::int32, "value 1");
  expect_rejected(array<std::complex<double>>({1, {0, 2}}), Type::float64, "value 1 is 0+2i");
  EXPECT_THROWS_WITH(InvalidArgument, with_index_type(make_matrix({}), Type::int32),
                     "the column of entry 1 is 2147483648");
  EXPECT_EQ(with_index_type(make_matrix({}), Type::int64).rows().type(), Type::int64);
}

TEST_P(Conversions, RejectsInvalidIndexArrays) {
  const Matrix a = Matrix::coo({3, 2}, array({0}), array({0}));
  EXPECT_THROWS_WITH(InvalidArgument, take_rows(a, array({0, 3})), "has 3 at index 1, which is not in [0, 3)");
  EXPECT_THROWS_WITH(InvalidArgument, permuted(a, array({0, 2, 2}), {}), "not a permutation: index 1 is missing");
  EXPECT_THROWS_WITH(InvalidArgument, permuted(a, {}, array({0})), "must have 2 elements, got 1");
  EXPECT_THROWS_WITH(InvalidArgument, std::ignore = a.with_ids(array({-4})), "the id -4");
  EXPECT_THROWS_WITH(InvalidArgument, from_dense({2, 2}, array({1, 2, 3})),
                     "the shape 2 x 2 does not match the element count 3");
}

}  // namespace
}  // namespace sparsa::test
