// Seeded property tests, which compare the products of random patterns in each storage with the reference.
#include <algorithm>

#include "support/structures.hpp"

namespace sparsa::test {
namespace {

class RandomProducts : public OnEachDevice {
 protected:
  Triplets generate_structure() {
    const int64_t max_size = is_quick() ? 300 : 3000;
    const Shape shape{1 + random_below(max_size), 1 + random_below(max_size)};
    switch (random_below(5)) {
      case 0:
        return generate_diagonals(shape, {-random_below(40) - 1, 0, 1, 2 + random_below(40)}, random);
      case 1:
        return expand_to_blocks(generate_banded({shape.rows / 4, shape.columns / 4}, 6, 20, random), 3);
      case 2:
        return generate_power_law(shape, random_below(20 * max_size), random);
      default:
        Triplets triplets = generate_banded(shape, random_below(2) == 0 ? 1 : 30, 1 + random_below(max_size), random);
        if (random_below(2) == 0) add_long_row(triplets, random_below(shape.rows), random_below(7 * max_size), random);
        return triplets;
    }
  }

  void check_products(const Storage& storage, Type vector_type, int rounds) {
    // The CPU compiles nothing at run time, so it runs more rounds.
    for (int round = 0; round < (is_quick() ? 1 : device.backend() == Backend::cpu ? 5 * rounds : rounds); ++round) {
      Triplets triplets = generate_structure();
      randomize_values(triplets, storage.values, random);
      if (storage.format == Format::coo && round % 2 == 0) std::ranges::shuffle(triplets.entries, random);
      const Matrix a = to_matrix(triplets, storage, device);
      const Plan p = plan(a);
      SCOPED_TRACE(testing::Message() << name_of(storage.values) << ", round " << round << ": " << p.describe());
      expect_products(a, triplets, vector_type, random);
      expect_products(a, triplets, vector_type, random, Method::warp_per_row);
      expect_products(p, triplets, vector_type, random);
      expect_products(adjoint(a), triplets.transposed(true), vector_type, random);
      expect_products(adjoint(p), triplets.transposed(true), vector_type, random);
    }
  }

  int64_t random_below(int64_t bound) { return static_cast<int64_t>(random() % bound); }

  Random random{static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed))};
};
TEST_ON_EACH_DEVICE(RandomProducts);
TEST_SUITE_LABELS(RandomProducts, slow_on_pocl, slow_on_oclgrind);

TEST_P(RandomProducts, MatchReferenceInEachFormat) {
  for (const Format format : {Format::csr, Format::csc, Format::coo})
    check_products({Type::float64, format}, Type::float64, 8);
}

TEST_P(RandomProducts, MatchReferenceInEachType) {
  for (const Type type : {Type::float32, Type::complex64, Type::complex128, Type::int32, Type::int64}) {
    check_products({type}, type, 2);
  }
}

TEST_P(RandomProducts, MatchReferenceWith64BitIndices) {
  check_products({Type::float64, Format::csr, Type::int64, Type::int32}, Type::float64, 2);
  check_products({Type::float64, Format::csc, Type::int64, Type::int64}, Type::float64, 2);
  check_products({Type::float64, Format::coo, Type::int64, Type::int64}, Type::float64, 2);
}

TEST_P(RandomProducts, MatchReferenceWithWiderVectorType) {
  check_products({Type::none}, Type::float32, 2);
  check_products({Type::int32}, Type::float64, 1);
  check_products({Type::float32}, Type::complex128, 1);
}

}  // namespace
}  // namespace sparsa::test
