// Solves A x = A 1 over all ranks:  mpirun -n 4 distributed_solve A.mtx
#include <iostream>
#include <sparsa/mpi.hpp>

int main(int argc, char** argv) {
  int thread_support = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &thread_support);
  int status = 0;
  try {
    const sparsa::Communicator communicator = sparsa::communicator(MPI_COMM_WORLD);
    const sparsa::Device device = communicator.device();
    const char* path = argc > 1 ? argv[1] : "A.mtx";
    const sparsa::DistributedMatrix a(communicator, sparsa::read_own_rows(communicator, path, device));

    const auto x = sparsa::Array::copy_of(std::vector(a.own_columns().size, 1.0), device);
    const auto b = sparsa::Array::zeros(x.type(), a.own_rows().size, device);
    sparsa::multiply(a, x, b);
    const sparsa::solve::Result result = sparsa::solve::cg(a, b, x);
    if (communicator.rank() == 0) std::cout << name_of(result.reason) << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    status = 1;
  }
  MPI_Finalize();
  return status;
}
