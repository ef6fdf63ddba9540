#include <mpi.h>

#include "support/devices.hpp"

int main(int argument_count, char** arguments) {
  int provided = 0;
  MPI_Init_thread(&argument_count, &arguments, MPI_THREAD_FUNNELED, &provided);
  // A rank that returns early from a failed test would deadlock the other ranks.
  class AbortOnFailure : public testing::EmptyTestEventListener {
    void OnTestEnd(const testing::TestInfo& test) override {
      if (test.result()->Failed()) MPI_Abort(MPI_COMM_WORLD, 1);
    }
  };
  testing::UnitTest::GetInstance()->listeners().Append(new AbortOnFailure);
  const int status = sparsa::test::run_selected_tests(argument_count, arguments);
  MPI_Finalize();
  return status;
}
