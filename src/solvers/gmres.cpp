// Restarted GMRES (Saad and Schultz, 1986), preconditioned from the right, and its flexible form (Saad, 1993).
//
// The Arnoldi process builds an orthonormal basis V and a Hessenberg matrix H with A Z = V H, where Z = M V. After
// `restart` iterations, x += Z y for the y that minimizes the residual. The flexible form stores Z, so M may vary.
// In a weighted run, the basis spans weighted residuals, so the method minimizes the norm that the driver tests.
#include "linalg/gram_schmidt.hpp"
#include "linalg/hessenberg_qr.hpp"
#include "solvers/krylov_method.hpp"

namespace sparsa::detail::solvers {

struct Gmres : KrylovMethod {
  explicit Gmres(const MethodContext& context, bool is_flexible = false)
      : KrylovMethod(context), restart(std::max<int64_t>(std::min(context.options.restart, system.global_size()), 1)) {
    if ((is_flexible || m.may_vary()) && !m.is_identity()) preconditioned_basis.emplace(space, restart + 1);
  }

  // clang-format off
  void start() override {
    run(rr = squared_norm(r));
    if (parameters.is_weighted) run(r = get_weights() * r, weighted_rr = squared_norm(r));
    size = 0;
    extend_basis(r, group(initial_norm = get_tested_norm(rr),
                          length = sqrt(initial_norm),
                          least_squares.reset(length)));
  }

  void iterate() override {
    if (size == restart) {
      finish();
      multiply(x, q);
      run(r = 1 / scale * (b - q));
      start();
    }
    multiply(z, q);
    if (parameters.is_weighted) run(q = get_weights() * q);
    const Array& h = gram_schmidt.project(basis, size + 1, q);
    least_squares.begin_column(size, h);
    ++size;
    run(q -= basis.combine(h, size),
        length = squared_norm(q));

    const auto norm = least_squares.get_squared_residual();
    const double min_reduction = size == restart ? 1 - 100 * system.epsilon() : INFINITY;
    extend_basis(q, group(length = sqrt(length),
                          least_squares.compute_rotation(length),
                          require(least_squares.has_rotation()),
                          least_squares.end_column(is_active),
                          set_status_if(min_reduction * initial_norm <= norm, RunStatus::finished),  // A restart would repeat.
                          test_convergence(norm * (rr / initial_norm), norm)));
  }
  // clang-format on

  /// Runs `statements`, which set `length`. Then it appends v = vector / length to the basis, and computes z = M v.
  void extend_basis(const DeviceVector& vector, const auto& statements) {
    v.reset(basis[size]);
    if (preconditioned_basis) z.reset((*preconditioned_basis)[size]);
    if (!parameters.is_weighted) return run(statements, v = 1 / length * vector, z = m * v);
    run(statements, v = 1 / length * vector, r = v / get_weights(), z = m * r);
  }

  /// Computes x += Z y. It includes the columns that have stopped since the restart, because y has their sizes.
  void finish() override {
    const Array& y = least_squares.solve();
    if (preconditioned_basis) return space.run(x += scale * preconditioned_basis->combine(y, size));
    space.run(r = basis.combine(y, size));
    if (parameters.is_weighted) space.run(r = r / get_weights());
    space.run(z = m * r, x += scale * z);
  }

  int64_t restart;
  int64_t size = 0;  ///< The iterations since the restart.
  linalg::VectorBasis basis{space, restart + 1};
  std::optional<linalg::VectorBasis> preconditioned_basis;
  linalg::GramSchmidt gram_schmidt{space, restart};
  linalg::HessenbergQr least_squares{space, restart};
  DeviceVector v;
  DeviceVector z = m.make_result_vector();
  DeviceScalar length = space.make_scalar();
  DeviceScalar rr = space.make_scalar();            ///< r'r at the restart.
  DeviceScalar initial_norm = space.make_scalar();  ///< The tested norm at the restart.
};

struct FlexibleGmres final : Gmres {
  explicit FlexibleGmres(const MethodContext& context) : Gmres(context, true) {}
};

template std::unique_ptr<KrylovMethod> make_method<Gmres>(const MethodContext&);
template std::unique_ptr<KrylovMethod> make_method<FlexibleGmres>(const MethodContext&);

}  // namespace sparsa::detail::solvers
