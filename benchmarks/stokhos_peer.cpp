// Stokhos's product with a CrsProductTensor. Debian's Kokkos is serial, so OpenMP distributes the rows here.
#include <Stokhos_BlockCrsMatrix.hpp>
#include <Stokhos_CompletePolynomialBasis.hpp>
#include <Stokhos_CrsProductTensor.hpp>
#include <Stokhos_LegendreBasis.hpp>
#include <Stokhos_StochasticProductTensor.hpp>
#include <algorithm>

using Space = Kokkos::Serial;
using Tensor = Stokhos::CrsProductTensor<double, Space>;
using Product = Stokhos::MultiplyImpl<double, double, double, Space>;

/// The result references `values`, `x` and `y` without copying them.
extern "C" const Product* create_product(int variables, int degree, int rows, const int* offsets, const int* columns,
                                         double* values, double* x, double* y) {
  if (!Kokkos::is_initialized()) Kokkos::initialize();
  using Basis = Teuchos::RCP<const Stokhos::OneDOrthogPolyBasis<int, double>>;
  const Basis legendre = Teuchos::rcp(new Stokhos::LegendreBasis<int, double>(degree, true));
  const Stokhos::CompletePolynomialBasis<int, double> basis(Teuchos::Array<Basis>(variables, legendre), 1e-12);
  Product::matrix_type a;
  a.block = Stokhos::create_stochastic_product_tensor<Tensor>(basis, *basis.computeTripleProductTensor());
  std::vector<std::vector<int>> graph(rows);
  for (int row = 0; row < rows; ++row) graph[row].assign(columns + offsets[row], columns + offsets[row + 1]);
  a.graph = Kokkos::create_staticcrsgraph<Product::matrix_type::graph_type>("graph", graph);
  using Blocks = Product::block_vector_type;
  a.values = Blocks(values, basis.size(), offsets[rows]);
  return new Product(a, Blocks(x, basis.size(), rows), Blocks(y, basis.size(), rows));
}

/// With `blocked`, Stokhos processes 14 entries per pass over the tensor.
extern "C" void multiply(const Product* product, int rows, bool blocked) {
#pragma omp parallel
  {
    Kokkos::Impl::HostThreadTeamData single_thread_team;
#pragma omp for schedule(dynamic, 16)
    for (int row = 0; row < rows; ++row) {
      blocked ? (*product)(Kokkos::TeamPolicy<Space>::member_type(single_thread_team, row, rows)) : (*product)(row);
    }
  }
}
