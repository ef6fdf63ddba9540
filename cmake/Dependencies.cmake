# Each dependency comes from a parent project or the system if it is there, and otherwise from a pinned release.
include(FetchContent)

# sparsa_require(<target> <package> <minimum version> <GitHub repository> <tag> [<its option>=<value>...])
macro(sparsa_require target package minimum repository tag)
  if(NOT TARGET ${target})
    find_package(${package} ${minimum} CONFIG QUIET)
  endif()
  if(NOT TARGET ${target})
    sparsa_fetch(${package} ${repository} ${tag} ${ARGN})
  endif()
endmacro()

function(sparsa_fetch package repository tag)
  message(STATUS "${package} is not installed: fetching ${repository} ${tag}")
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release) # Some dependencies would otherwise set the parent project's build type.
  endif()
  set(BUILD_SHARED_LIBS OFF)
  set(BUILD_TESTING OFF)
  set(CMAKE_UNITY_BUILD OFF)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  foreach(setting IN LISTS ARGN)
    string(REGEX MATCH "(.*)=(.*)" _ "${setting}")
    set(${CMAKE_MATCH_1} ${CMAKE_MATCH_2})
  endforeach()
  FetchContent_Declare(${package} GIT_REPOSITORY "https://github.com/${repository}.git" GIT_TAG ${tag} GIT_SHALLOW ON
                       SYSTEM EXCLUDE_FROM_ALL)
  FetchContent_MakeAvailable(${package})
endfunction()

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG 1.6 REQUIRED)
find_package(ZLIB REQUIRED)

# Debian 12 has no CMake package for zstd.
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
add_library(sparsa_zstd UNKNOWN IMPORTED)
set_target_properties(sparsa_zstd PROPERTIES IMPORTED_LOCATION ${ZSTD_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES
                                             ${ZSTD_INCLUDE_DIR})

# MPI is linked only into sparsa_mpi, a module that the command line and Python load on demand.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3.0 COMPONENTS CXX)

sparsa_require(fmt::fmt fmt 8 fmtlib/fmt 12.2.0 FMT_INSTALL=OFF)

sparsa_require(FastFloat::fast_float FastFloat "" fastfloat/fast_float v8.1.0 FASTFLOAT_INSTALL=OFF)

sparsa_require(hwy::hwy hwy 1.0.3 google/highway 1.4.0 HWY_ENABLE_EXAMPLES=OFF HWY_ENABLE_INSTALL=OFF
               HWY_ENABLE_TESTS=OFF)
if(NOT TARGET hwy::hwy)
  add_library(hwy::hwy ALIAS hwy)
  add_library(hwy::hwy_contrib ALIAS hwy_contrib)
endif()

sparsa_require(OpenCL::Headers OpenCLHeaders "" KhronosGroup/OpenCL-Headers v2025.07.22)

find_package(LibArchive 3.4 QUIET)
if(NOT LibArchive_FOUND)
  sparsa_fetch(libarchive libarchive/libarchive v3.8.10 ENABLE_TEST=OFF ENABLE_INSTALL=OFF ENABLE_TAR=OFF
               ENABLE_CPIO=OFF ENABLE_CAT=OFF ENABLE_UNZIP=OFF ENABLE_WERROR=OFF)
  add_library(LibArchive::LibArchive ALIAS archive_static)
endif()
