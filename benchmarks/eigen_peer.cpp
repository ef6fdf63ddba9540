// Eigen's conjugate gradients in its fastest configuration: row-major with both triangles stored, which makes its
// SpMV run on OpenMP threads.
#include <Eigen/IterativeLinearSolvers>

extern "C" void conjugate_gradients(int size, int iterations, const int* offsets, const int* columns,
                                    const double* values, const double* b, double* x) {
  using Csr = Eigen::SparseMatrix<double, Eigen::RowMajor>;
  const Eigen::Map<const Csr> a(size, size, offsets[size], offsets, columns, values);
  Eigen::ConjugateGradient<Csr, Eigen::Lower | Eigen::Upper> solver(a);
  solver.setMaxIterations(iterations).setTolerance(0);
  Eigen::Map<Eigen::VectorXd>(x, size) = solver.solve(Eigen::Map<const Eigen::VectorXd>(b, size));
}
