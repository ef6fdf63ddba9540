sparsa_require(GTest::gtest GTest 1.11 google/googletest v1.18.0 INSTALL_GTEST=OFF)

add_library(test_support OBJECT support/blocks.cpp support/devices.cpp support/failing_allocations.cpp
            support/labels.cpp support/reference.cpp support/structures.cpp support/vectors.cpp)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC sparsa::sparsa sparsa_internal GTest::gtest GTest::gmock)
# The tests spend their time in the library, and compile much faster at -Og. LeakSanitizer unwinds through their frames.
target_compile_options(test_support PUBLIC -Og -fno-omit-frame-pointer -fno-sanitize=address,undefined)

add_executable(
  sparsa_tests
  support/main.cpp
  graph/graph_test.cpp
  solvers/minimal_residual_test.cpp
  solvers/solve_test.cpp
  solvers/solver_reuse_test.cpp
  solvers/steepest_descent_test.cpp
  solvers/vector_space_test.cpp
  device/array_test.cpp
  device/kernel_cache_test.cpp
  device/kernel_signature_test.cpp
  device/nvrtc_test.cpp
  device/primitives_test.cpp
  device/streams_test.cpp
  faults/faults_test.cpp
  faults/jobs.cpp
  formats/block_matrix_test.cpp
  formats/block_specification_test.cpp
  formats/convert_test.cpp
  formats/matrix_test.cpp
  io/graph_files_test.cpp
  io/matrix_market_test.cpp
  io/public_data_test.cpp
  expressions/operations_test.cpp
  products/blocks_test.cpp
  products/edge_cases_test.cpp
  products/dense_test.cpp
  products/huge_test.cpp
  products/layouts_test.cpp
  products/masked_test.cpp
  products/operator_blocks_test.cpp
  products/pairwise_test.cpp
  products/random_test.cpp
  products/invalid_arguments_test.cpp
  products/semirings_test.cpp)
target_link_libraries(sparsa_tests PRIVATE test_support)

if(TARGET sparsa_mpi)
  add_executable(sparsa_mpi_tests distributed/distributed_failures_test.cpp distributed/distributed_files_test.cpp
                 distributed/distributed_matrix_test.cpp distributed/main.cpp)
  target_link_libraries(sparsa_mpi_tests PRIVATE test_support MPI::MPI_CXX)
endif()

set(SPARSA_CHECK_DEVICES "" CACHE STRING "Set by scripts/test: the devices that the entries of Checks.cmake test")
if(SPARSA_CHECK_DEVICES)
  include(Checks.cmake)
else()
  # Without the tools that scripts/test installs, CTest runs only the C++ tests.
  add_test(NAME sparsa_tests COMMAND sparsa_tests)
  if(TARGET sparsa_mpi)
    add_test(NAME sparsa_mpi_tests COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:sparsa_mpi_tests>)
  endif()
endif()

# An OpenCL layer that simulates a limited GPU, for the tests of the command.
add_library(limited_gpu MODULE support/limited_gpu_layer.cpp)
target_link_libraries(limited_gpu PRIVATE OpenCL::Headers)

# A mock CUDA toolkit with two NVRTC releases, which only report their version and architectures.
foreach(major 12 13)
  add_library(mock_nvrtc_${major} MODULE support/mock_nvrtc.cpp)
  target_compile_definitions(mock_nvrtc_${major} PRIVATE MAJOR=${major})
  set_target_properties(mock_nvrtc_${major} PROPERTIES OUTPUT_NAME nvrtc SUFFIX .so.${major} LIBRARY_OUTPUT_DIRECTORY
                                                       mock_toolkit/lib64)
  add_dependencies(sparsa_tests mock_nvrtc_${major})
endforeach()

add_subdirectory(fuzz)

# The benchmarks build their peers themselves. This target only provides compile commands for clang-tidy.
add_library(benchmark_peers OBJECT EXCLUDE_FROM_ALL ../benchmarks/ceres_peer.cpp ../benchmarks/eigen_peer.cpp
            ../benchmarks/stokhos_peer.cpp)
set_target_properties(benchmark_peers PROPERTIES UNITY_BUILD OFF CXX_STANDARD 17)
target_include_directories(benchmark_peers SYSTEM PRIVATE /usr/include/eigen3 /usr/include/trilinos
                           /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}/mpi)
