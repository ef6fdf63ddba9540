# A standalone project, like a user's: cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=<prefix>
cmake_minimum_required(VERSION 4.4)
project(sparsa_examples CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(NOT TARGET sparsa::sparsa)
  find_package(sparsa REQUIRED)
endif()

foreach(example ceres_layout components multiply views)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE sparsa::sparsa)
endforeach()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(MPI_CXX_FOUND)
  add_executable(distributed_solve distributed_solve.cpp)
  target_link_libraries(distributed_solve PRIVATE sparsa::sparsa MPI::MPI_CXX)
endif()
