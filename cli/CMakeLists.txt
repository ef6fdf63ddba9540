sparsa_require(CLI11::CLI11 CLI11 2.1 CLIUtils/CLI11 v2.7.2)
sparsa_require(nlohmann_json::nlohmann_json nlohmann_json 3.10 nlohmann/json v3.12.0)

add_executable(sparsa_cli bench.cpp convert.cpp cusparse_candidates.cpp devices.cpp generate.cpp graph.cpp info.cpp
                          input.cpp main.cpp multiply.cpp solve.cpp spy.cpp)
# Nearly all of its code is CLI11's and JSON's, which is slow to optimize and not performance-critical.
target_compile_options(sparsa_cli PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(sparsa_cli PROPERTIES OUTPUT_NAME sparsa RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(sparsa_cli PRIVATE sparsa::sparsa CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
                                         ${CMAKE_DL_LIBS})
