cmake_minimum_required(VERSION 4.4)

file(READ include/sparsa/core/version.hpp version_header)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" sparsa_version "${version_header}")
project(
  sparsa
  VERSION ${sparsa_version}
  DESCRIPTION "Sparse linear algebra for CUDA, OpenCL and the CPU"
  LANGUAGES C CXX)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Sparsa needs GCC 16 or later, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
                      "Name a newer one in CXX, and configure a new build directory.")
endif()

option(SPARSA_BUILD_CLI "Build the sparsa command" ${PROJECT_IS_TOP_LEVEL})
option(SPARSA_BUILD_PYTHON "Build the Python package" OFF)
option(SPARSA_BUILD_TESTS "Build the tests" OFF)
option(SPARSA_INSTALL "Install the headers, the CMake package and the command as well as the shared library" ${PROJECT_IS_TOP_LEVEL})
option(SPARSA_NATIVE "Compile the SIMD loops for this processor only, which shortens the build" OFF)
set(SPARSA_SANITIZE "" CACHE STRING "The sanitizers to build with, as for -fsanitize")

# Parsing headers dominates the compile time of a file, so files are compiled and linted in unity batches.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
if(NOT DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE OR NOT PROJECT_IS_TOP_LEVEL)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
endif()

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_BUILD_TYPE Release)
  else()
    # The parent project chooses the build type. Its flags come later on the command line, so they take precedence.
    string(PREPEND CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS_RELEASE} ")
  endif()
endif()
if(NOT PROJECT_IS_TOP_LEVEL)
  # Overrides the options inherited from a parent project that would break the library.
  add_compile_options(-fno-fast-math -fvisibility=default -w)
  include_directories(BEFORE src ${PROJECT_BINARY_DIR}/generated)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(SPARSA_INSTALL)
  include(GNUInstallDirs)
endif()
include(cmake/Dependencies.cmake)
include(cmake/EmbedKernels.cmake)

add_compile_options(-Wall -Wextra -Wno-psabi)
if(SPARSA_SANITIZE)
  add_compile_options(-fsanitize=${SPARSA_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SPARSA_SANITIZE})
endif()

add_subdirectory(src)
if(SPARSA_BUILD_CLI)
  add_subdirectory(cli)
endif()
if(SPARSA_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(SPARSA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
if(NOT SKBUILD)
  include(cmake/Install.cmake)
endif()
