#include "faults/jobs.hpp"

#include <unistd.h>

#include "products/plan/plan_state.hpp"
#include "support/structures.hpp"

namespace sparsa::test {
namespace {

constexpr int64_t matrix_size = 60;

using Results = std::vector<double>;

Results concatenate(std::initializer_list<Array> arrays) {
  Results all;
  for (const Array& array : arrays) {
    const Results part = array.to(Device()).converted(Type::float64).to_vector<double>();
    all.append_range(part);
  }
  return all;
}

template <class Operator>
Array multiply_by_x(const Operator& a, const JobInputs& inputs, const Device& device) {
  Array y = Array::uninitialized(Type::float64, a.shape().rows, device);
  multiply(a, inputs.x.to(device).slice(0, a.shape().columns), y);
  return y;
}

Results run_products_job(const JobInputs& inputs, const Device& device) {
  return concatenate({multiply_by_x(inputs.a, inputs, device), multiply_by_x(transposed(inputs.a), inputs, device),
                      multiply_by_x(inputs.plan, inputs, device),
                      multiply_by_x(transposed(inputs.plan), inputs, device)});
}

Results run_plans_job(const JobInputs& inputs, const Device& device) {
  static const Matrix scattered = [] {
    Random random(1);
    Triplets triplets = generate_banded({matrix_size, 20'000}, 9, 20'000, random);
    add_long_row(triplets, 7, 400, random);
    randomize_values(triplets, Type::float64, random);
    return to_matrix(triplets, {}, {});
  }();
  // These low thresholds make a GPU plan use column panels and column-sorted row blocks.
  detail::planning::Tuning tuning(device, Type::float64);
  tuning.min_runs_for_sorted_blocks = tuning.compute_units = tuning.resident_panels = 1;
  tuning.max_unsplit_row_length = 100;
  const Matrix a = scattered.to(device);
  Plan p(std::make_shared<detail::PlanState>(detail::IndirectValues::from_matrix(a), tuning));
  p.update_values(inputs.x.to(device).slice(0, a.nnz()));
  return concatenate({multiply_by_x(p, inputs, device)});
}

Results run_conversions_job(const JobInputs& inputs, const Device& device) {
  const Matrix a = inputs.a.to(device);
  return concatenate({to_csr(to_coo(to_csc(a), EntryOrder::id)).values(), merged(to_coo(lower_triangle(a))).values(),
                      take_rows(a, Array::copy_of({5, 2}, device)).values(), to_dense(a), diagonal(a)});
}

Results run_blocks_job(const JobInputs& inputs, const Device& device) {
  const BlockMatrix j = inputs.jacobian.to(device);
  const Array y = Array::uninitialized(Type::float64, j.shape().columns, device);
  multiply_normal(j, {}, inputs.x.to(device).slice(0, y.size()), y);
  return concatenate({y, multiply_by_x(j, inputs, device), multiply_by_x(transposed(j), inputs, device),
                      to_csr(j).values(), normal_block_diagonal(j).values()});
}

Results run_operator_blocks_job(const JobInputs& inputs, const Device& device) {
  return concatenate(
      {multiply_by_x(inputs.stochastic, inputs, device), multiply_by_x(transposed(inputs.stochastic), inputs, device)});
}

Results run_dense_job(const JobInputs& inputs, const Device& device) {
  const DenseMatrix x = DenseMatrix::row_major(inputs.x.to(device).slice(0, 4 * matrix_size), {matrix_size, 4});
  const DenseMatrix y = DenseMatrix::uninitialized(Type::float64, x.shape(), device);
  const DenseMatrix dots = DenseMatrix::uninitialized(Type::float64, {inputs.a.nnz(), 1}, device);
  multiply(inputs.plan, x, y);
  sddmm(inputs.a, x, y, dots);
  return concatenate({dots.elements()});
}

Results run_masks_job(const JobInputs& inputs, const Device& device) {
  Vector r(inputs.x.slice(0, matrix_size).copy(device));
  const Vector mask = Vector::sparse(matrix_size, Array::copy_of({9, 3}, device), Array::copy_of({1.0, 2.0}, device));
  assign(r, 5, mask, [](auto old, auto value) { return old * value; });
  const Matrix a = inputs.a.to(device);
  return concatenate({r.array(), multiply(a, mask, semirings::plus_times()).array(), multiply(a, a).values(),
                      union_of(a, lower_triangle(a), ops::plus).values()});
}

Results run_graphs_job(const JobInputs& inputs, const Device& device) {
  const Matrix a = inputs.a.to(device);
  return concatenate(
      {graph::bfs(a, 0), graph::sssp(a, 0), graph::pagerank(a, {0.5, 0.9}), Array::copy_of({graph::triangles(a)}, {})});
}

Results run_solvers_job(const JobInputs& inputs, const Device& device) {
  const Array b = inputs.x.to(device).slice(0, matrix_size);
  const Array x = Array::uninitialized(Type::float64, matrix_size, device);
  Results residuals;
  for (const auto method : {solve::cg, solve::cgnr, solve::bicgstab}) {
    residuals.push_back(method(inputs.a, b, x, {.max_iterations = 3}).residual);
  }
  return residuals;
}

Results run_files_job(const JobInputs& inputs, const Device& device) {
  static const TemporaryDirectory directory("/dev/shm");  // In memory, because each write calls fdatasync.
  Results all;
  for (const char* extension : {".mtx.gz", ".npz", ".tsv"}) {
    const std::filesystem::path path = directory.path / (std::to_string(gettid()) + extension);
    write(path, inputs.a.to(device));
    const Results values = concatenate({read(path, device).values()});
    all.append_range(values);
  }
  return all;
}

Matrix make_spd_matrix(const Device& device) {
  Triplets triplets{{matrix_size, matrix_size}};
  for (int64_t row = 0; row < matrix_size; ++row) {
    triplets.entries.push_back({row, row, 20.1});
    for (const int64_t column : {(row + 1) % matrix_size, (7 * row + 3) % matrix_size}) {
      triplets.entries.insert(triplets.entries.end(), {{row, column, 0.3}, {column, row, 0.3}});
    }
  }
  return to_matrix(triplets, {}, device);
}

Array get_random_vector(const Device& device) {
  static const Array numbers = [] {
    Random random(2);
    return to_array(generate_numbers(20'000, Type::float64, random), Type::float64, {});
  }();
  return numbers.to(device);
}

BlockMatrix make_jacobian(const Device& device) {
  Random random(3);
  return BlockList::generate_bundle(6, 3, Type::float64, random).to_block_matrix(device);
}

}  // namespace

JobInputs::JobInputs(const Device& device)
    : a(make_spd_matrix(device)),
      plan(sparsa::plan(a)),
      jacobian(make_jacobian(device)),
      stochastic(a, blocks::Galerkin(2, 1), get_random_vector(device).slice(0, 3 * a.nnz())),
      x(get_random_vector(device)) {
  device.synchronize();
}

bool is_exhaustive() { return std::getenv("SPARSA_TEST_SLOW") != nullptr; }

std::vector<Job> get_jobs(const Device& device) {
  std::vector<Job> jobs{
      {"products", run_products_job}, {"plans", run_plans_job},   {"conversions", run_conversions_job},
      {"blocks", run_blocks_job},     {"dense", run_dense_job},   {"operator blocks", run_operator_blocks_job},
      {"masks", run_masks_job},       {"graphs", run_graphs_job}, {"solvers", run_solvers_job},
      {"files", run_files_job}};
  if (device.backend() == Backend::opencl && !device.info().is_gpu && !is_exhaustive()) jobs.resize(1);
  return jobs;
}

}  // namespace sparsa::test
