find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(CMAKE_UNITY_BUILD OFF) # For nanobind's own library.
nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS src/array.cpp src/blocks.cpp src/convert.cpp
                    src/dense.cpp src/device.cpp src/distributed.cpp src/files.cpp src/masked.cpp src/matrix.cpp
                    src/module.cpp src/operator_blocks.cpp src/expressions.cpp src/plan.cpp src/promotion.cpp
                    src/solve.cpp)
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(_core PRIVATE sparsa::sparsa)

if(SKBUILD)
  # The run paths also reach NVIDIA's pip packages, which install beside this one.
  set_target_properties(_core sparsa sparsa_cli PROPERTIES INSTALL_RPATH
    "$ORIGIN;$ORIGIN/../nvidia/cu13/lib;$ORIGIN/../nvidia/cuda_nvrtc/lib;$ORIGIN/../nvidia/cusparse/lib")
  install(TARGETS _core sparsa sparsa_cli DESTINATION sparsa)
  if(TARGET sparsa_mpi)
    install(TARGETS sparsa_mpi DESTINATION sparsa)
  endif()
  install(FILES _sparsa_command.py DESTINATION .)
else()
  # Makes the build's python directory importable, with the sources linked into it.
  set(package ${CMAKE_CURRENT_BINARY_DIR}/sparsa)
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package})
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/sparsa sparsa/*.py)
  foreach(source IN LISTS sources)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/sparsa/${source} ${package}/${source} SYMBOLIC)
  endforeach()
endif()
