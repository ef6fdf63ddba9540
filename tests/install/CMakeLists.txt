# A user's project whose settings must neither break Sparsa nor be changed by it. scripts/test_install builds it.
cmake_minimum_required(VERSION 4.4)
project(app CXX)

set(CMAKE_CXX_STANDARD 14)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_compile_options(-ffast-math -Wall -Wconversion -Wshadow -Werror)
file(WRITE ${PROJECT_BINARY_DIR}/include/kernels.hpp "#error This is the parent's header.\n")
include_directories(${PROJECT_BINARY_DIR}/include)
foreach(name _core multiply test_support views)
  add_custom_target(${name})
endforeach()

add_executable(app main_job.cpp)
set_target_properties(app PROPERTIES INSTALL_RPATH $ORIGIN/../lib INSTALL_RPATH_USE_LINK_PATH ON)
include(${SNIPPET}) # From docs/install.md.
install(TARGETS app)

if(CMAKE_BUILD_TYPE OR CMAKE_CXX_FLAGS MATCHES -O3 OR DEFINED CMAKE_INSTALL_LIBDIR)
  message(FATAL_ERROR "Sparsa changed this project's settings")
endif()
