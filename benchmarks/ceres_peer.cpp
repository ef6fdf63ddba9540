// Prints Ceres's final cost on a BAL problem from standard input, for comparison with examples/bundle_adjustment.py.
//
//   c++ -O2 -I/usr/include/eigen3 benchmarks/ceres_peer.cpp -lceres -lglog -o ceres_peer && zcat FILE | ./ceres_peer
#include <ceres/autodiff_cost_function.h>
#include <ceres/problem.h>
#include <ceres/rotation.h>
#include <ceres/solver.h>

#include <iostream>
#include <vector>

struct Observation {
  template <class T>
  bool operator()(const T* camera_values, const T* position, T* residual) const {
    T rotated[3];
    ceres::AngleAxisRotatePoint(camera_values, position, rotated);
    const T depth = -(rotated[2] + camera_values[5]);
    const T projected[] = {(rotated[0] + camera_values[3]) / depth, (rotated[1] + camera_values[4]) / depth};
    const T r2 = projected[0] * projected[0] + projected[1] * projected[1];
    for (int i = 0; i < 2; ++i) {
      residual[i] =
          camera_values[6] * (1.0 + r2 * (camera_values[7] + r2 * camera_values[8])) * projected[i] - pixel[i];
    }
    return true;
  }

  int camera = 0;
  int point = 0;
  double pixel[2] = {};
};

int main() {
  int camera_count = 0;
  int point_count = 0;
  int observation_count = 0;
  std::cin >> camera_count >> point_count >> observation_count;
  std::vector<Observation> observations(observation_count);
  for (Observation& observation : observations) {
    std::cin >> observation.camera >> observation.point >> observation.pixel[0] >> observation.pixel[1];
  }
  std::vector<double> parameters(9 * camera_count + 3 * point_count);
  for (double& parameter : parameters) std::cin >> parameter;
  if (!std::cin) return 1;

  ceres::Problem problem;
  for (const Observation& observation : observations) {
    problem.AddResidualBlock(new ceres::AutoDiffCostFunction<Observation, 2, 9, 3>(new Observation(observation)),
                             nullptr, &parameters[9 * observation.camera],
                             &parameters[9 * camera_count + 3 * observation.point]);
  }
  for (const ceres::LinearSolverType type : {ceres::DENSE_SCHUR, ceres::CGNR}) {
    const std::vector<double> initial_parameters = parameters;
    ceres::Solver::Options options;
    options.linear_solver_type = type;
    options.max_num_iterations = 200;
    ceres::Solver::Summary summary;
    ceres::Solve(options, &problem, &summary);
    std::cout << ceres::LinearSolverTypeToString(type) << ": cost " << summary.final_cost << " after "
              << summary.iterations.size() - 1 << " steps, in " << summary.total_time_in_seconds << " s\n";
    std::copy(initial_parameters.begin(), initial_parameters.end(), parameters.begin());
  }
}
