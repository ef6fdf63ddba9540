# scripts/fuzz builds the fuzzer, with clang. This target only provides a compile command for clang-tidy.
add_library(read_fuzzer OBJECT EXCLUDE_FROM_ALL read_fuzzer.cpp)
target_link_libraries(read_fuzzer PRIVATE sparsa::sparsa sparsa_internal)
