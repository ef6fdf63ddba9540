// The only part of Sparsa that links with MPI. The library loads it at run time for the command line and for Python.
#include <cstdlib>

#include "sparsa/mpi.hpp"

extern "C" void sparsa_mpi_world(sparsa::Communicator* result) {
  int is_initialized = 0;
  MPI_Initialized(&is_initialized);
  if (is_initialized == 0) {
    int provided = 0;
    sparsa::detail::check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
    std::ignore = std::atexit([] {
      if (sparsa::detail::mpi_is_running()) MPI_Finalize();
    });
  }
  *result = sparsa::communicator(MPI_COMM_WORLD);
}

extern "C" void sparsa_mpi_from_fortran(int handle, sparsa::Communicator* result) {
  if (!sparsa::detail::mpi_is_running()) {
    throw sparsa::DeviceError(
        "the MPI library that Sparsa was built with is not running; if the communicator belongs to a different MPI "
        "library, rebuild Sparsa with that one");
  }
  *result = sparsa::communicator(MPI_Comm_f2c(handle));
}
