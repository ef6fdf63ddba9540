add_library(
  sparsa SHARED
  core/replacing_file.cpp
  core/scalar.cpp
  device/array.cpp
  device/context.cpp
  device/cpu/cpu_context.cpp
  device/cuda/cuda_context.cpp
  device/cuda/nvrtc.cpp
  device/device.cpp
  device/device_counter.cpp
  device/kernel_cache.cpp
  device/kernel_signature.cpp
  device/kernel_source.cpp
  device/memory_pool.cpp
  device/opencl/compiler.cpp
  device/opencl/opencl_context.cpp
  device/primitives/elementwise.cpp
  device/primitives/offsets_and_keys.cpp
  device/primitives/scan.cpp
  device/primitives/sort.cpp
  device/primitives/sort_gpu.cpp
  device/primitives/sort_host.cpp
  device/primitives/sort_segments.cpp
  device/staging.cpp
  distributed/communication_pattern.cpp
  distributed/communicator.cpp
  distributed/communicator_state.cpp
  distributed/distributed_matrix.cpp
  distributed/distributed_product.cpp
  distributed/halo.cpp
  distributed/read_own_rows.cpp
  distributed/row_split.cpp
  distributed/vector_index_set.cpp
  expressions/device_code.cpp
  expressions/evaluator.cpp
  expressions/expression.cpp
  expressions/fold.cpp
  expressions/function.cpp
  expressions/host_steps.cpp
  expressions/loop.cpp
  expressions/typed_monoid.cpp
  formats/blocks/block_matrix.cpp
  formats/blocks/block_structure.cpp
  formats/blocks/check_cells.cpp
  formats/blocks/csr_view.cpp
  formats/checks.cpp
  formats/convert_types.cpp
  formats/dense.cpp
  formats/dense_matrix.cpp
  formats/matrix.cpp
  formats/operator_blocks/assemble.cpp
  formats/operator_blocks/block_tensor.cpp
  formats/operator_blocks/galerkin.cpp
  formats/operator_blocks/operator_matrix.cpp
  formats/operator_blocks/traced_block.cpp
  formats/permute.cpp
  formats/reorder.cpp
  formats/select.cpp
  formats/vector.cpp
  graph/bfs.cpp
  graph/pagerank.cpp
  graph/sssp.cpp
  graph/triangles.cpp
  io/bytes/byte_sink.cpp
  io/bytes/byte_source.cpp
  io/bytes/input_file.cpp
  io/entry_list.cpp
  io/files.cpp
  io/graphs/column_names.cpp
  io/graphs/dimacs.cpp
  io/graphs/edge_layout.cpp
  io/graphs/edge_list.cpp
  io/graphs/metis.cpp
  io/matrix_market/header.cpp
  io/matrix_market/read.cpp
  io/matrix_market/write.cpp
  io/numpy/npy.cpp
  io/numpy/npz.cpp
  io/parsed_entries.cpp
  io/picture.cpp
  io/text/cells.cpp
  io/text/line_reader.cpp
  io/text/numbers.cpp
  io/text/vector_table.cpp
  linalg/block_adapters.cpp
  linalg/csr_adapters.cpp
  linalg/distributed_adapter.cpp
  linalg/gram_schmidt.cpp
  linalg/host_pass.cpp
  linalg/linear_operator.cpp
  linalg/normal_operator.cpp
  linalg/pass_code.cpp
  linalg/pass_source.cpp
  linalg/vector_space.cpp
  preconditioners/jacobi.cpp
  preconditioners/mean.cpp
  preconditioners/preconditioners.cpp
  products/blocks/block_product_cpu.cpp
  products/blocks/block_product_gpu.cpp
  products/blocks/column_products.cpp
  products/blocks/column_reduction.cpp
  products/blocks/diagonal_blocks.cpp
  products/blocks/host_cells.cpp
  products/blocks/order_sub_blocks.cpp
  products/blocks/partial_sum_reducer.cpp
  products/blocks/partition_block_tiles.cpp
  products/blocks/staging_layout.cpp
  products/dense/dense_product_gpu.cpp
  products/dense/operands.cpp
  products/dense/row_kernels.cpp
  products/dense/sddmm.cpp
  products/dense/sddmm_cpu.cpp
  products/dense/spmm.cpp
  products/dense/spmm_cpu.cpp
  products/direct/direct_product.cpp
  products/direct/direct_product_cpu.cpp
  products/direct/scatter_product.cpp
  products/masked/assign.cpp
  products/masked/entrywise.cpp
  products/masked/iteration_domain.cpp
  products/masked/map_and_reduce.cpp
  products/masked/pairwise.cpp
  products/multiply.cpp
  products/operator_blocks/operator_product.cpp
  products/operator_blocks/operator_product_cpu.cpp
  products/operator_blocks/operator_product_gpu.cpp
  products/operator_blocks/tensor_jobs.cpp
  products/plan/column_sorted/pack_sorted_blocks.cpp
  products/plan/column_sorted/partition_sorted_blocks.cpp
  products/plan/column_sorted/sorted_block_pass.cpp
  products/plan/diagonals/diagonal_layout.cpp
  products/plan/diagonals/diagonals_cpu.cpp
  products/plan/gpu_layout/gpu_layout.cpp
  products/plan/gpu_layout/plan_gpu_layout.cpp
  products/plan/host_tiles/host_tile_layout.cpp
  products/plan/host_tiles/multiply_host_tiles.cpp
  products/plan/host_tiles/pack_host_tiles.cpp
  products/plan/packed_matrix.cpp
  products/plan/panels/assign_panels.cpp
  products/plan/panels/split_panels.cpp
  products/plan/passes/entry_runs.cpp
  products/plan/plan.cpp
  products/plan/row_partition.cpp
  products/plan/tiles/pack_tiles.cpp
  products/plan/tiles/tile_config.cpp
  products/plan/tiles/tile_pass.cpp
  products/plan/tuning.cpp
  products/plan/values/packed_values.cpp
  products/row_work.cpp
  products/semirings/direction.cpp
  products/semirings/host_reducer.cpp
  products/semirings/nonempty_columns.cpp
  products/semirings/pull.cpp
  products/semirings/pull_cpu.cpp
  products/semirings/push.cpp
  products/semirings/push_cpu.cpp
  products/semirings/reduce_rows.cpp
  products/semirings/spgemm.cpp
  products/semirings/spgemm_gpu.cpp
  products/semirings/spgemm_numeric_cpu.cpp
  products/semirings/spgemm_symbolic_cpu.cpp
  products/semirings/spmspv_descriptor.cpp
  products/semirings/typed_semiring.cpp
  products/semirings/vector_product.cpp
  solvers/argument_checks.cpp
  solvers/automatic_choice.cpp
  solvers/bicgstab.cpp
  solvers/cg.cpp
  solvers/column_controller.cpp
  solvers/driver.cpp
  solvers/function_operator.cpp
  solvers/gmres.cpp
  solvers/input_checks.cpp
  solvers/krylov_method.cpp
  solvers/linear_system.cpp
  solvers/minres.cpp
  solvers/registry.cpp
  solvers/residual.cpp
  solvers/solver.cpp
  solvers/solver_setup.cpp)
add_library(sparsa::sparsa ALIAS sparsa)

sparsa_embed_kernel(sparsa device/dialect/cuda.cl)
sparsa_embed_kernel(sparsa device/dialect/opencl.cl)
sparsa_embed_kernel(sparsa device/primitives/convert.cl From=SourceTypes To=TargetTypes)
sparsa_embed_kernel(sparsa device/primitives/gather.cl Element=StoredValueTypes Position=IndexTypes)
sparsa_embed_kernel(sparsa device/primitives/offsets_and_keys.cl)
sparsa_embed_kernel(sparsa device/primitives/scan.cl)
sparsa_embed_kernel(sparsa device/primitives/scatter.cl Element=FloatingTypes Position=IndexTypes)
sparsa_embed_kernel(sparsa device/primitives/segments.cl Offset=IndexTypes)
sparsa_embed_kernel(sparsa device/primitives/shift_offsets.cl NOT_ON_HOST)
sparsa_embed_kernel(sparsa device/primitives/sort.cl)
sparsa_embed_kernel(sparsa distributed/pack_elements.cl Scalar=ValueTypes Position=IndexTypes)
sparsa_embed_kernel(sparsa expressions/fold.cl)
sparsa_embed_kernel(sparsa expressions/integer_operations.cl)
sparsa_embed_kernel(sparsa expressions/loop.cl)
sparsa_embed_kernel(sparsa expressions/real_operations.cl)
sparsa_embed_kernel(sparsa formats/blocks/cells.cl)
sparsa_embed_kernel(sparsa formats/blocks/expand_cells.cl Position=IndexTypes)
sparsa_embed_kernel(sparsa formats/blocks/scale_cells.cl Value=FloatingTypes)
sparsa_embed_kernel(sparsa formats/check_indices.cl Index=IndexTypes)
sparsa_embed_kernel(sparsa formats/check_order.cl Offset=IndexTypes Index=IndexTypes)
sparsa_embed_kernel(sparsa formats/convert_types.cl Value=ValueTypes)
sparsa_embed_kernel(sparsa formats/coordinates.cl Row=IndexTypes Column=IndexTypes)
sparsa_embed_kernel(sparsa formats/dense.cl Row=IndexTypes Column=IndexTypes Value=StoredValueTypes)
sparsa_embed_kernel(sparsa formats/dense_copy.cl Element=StoredValueTypes)
sparsa_embed_kernel(sparsa formats/operator_blocks/assemble.cl Value=RealTypes Index=IndexTypes)
sparsa_embed_kernel(sparsa formats/permute.cl Index=IndexTypes Offset=IndexTypes Position=IndexTypes)
sparsa_embed_kernel(sparsa formats/select.cl Offset=IndexTypes Position=IndexTypes)
sparsa_embed_kernel(sparsa formats/select_values.cl Value=StoredValueTypes Position=IndexTypes)
sparsa_embed_kernel(sparsa formats/symmetric_transpose.cl Offset=IndexTypes Index=IndexTypes)
sparsa_embed_kernel(sparsa io/density.cl Row=IndexTypes Column=IndexTypes)
sparsa_embed_kernel(sparsa linalg/basis_dots.cl)
sparsa_embed_kernel(sparsa linalg/fused_pass.cl)
sparsa_embed_kernel(sparsa linalg/small_dense.cl Scalar=FloatingTypes)
sparsa_embed_kernel(sparsa linalg/vector_kernels.cl Scalar=FloatingTypes)
sparsa_embed_kernel(sparsa preconditioners/jacobi.cl Scalar=FloatingTypes)
sparsa_embed_kernel(sparsa products/blocks/column_products.cl Scalar=FloatingTypes)
sparsa_embed_kernel(sparsa products/blocks/diagonal_blocks.cl Scalar=FloatingTypes)
sparsa_embed_kernel(sparsa products/blocks/multiply_cells.cl)
sparsa_embed_kernel(sparsa products/blocks/store_sums.cl Scalar=FloatingTypes)
sparsa_embed_kernel(sparsa products/dense/multiply_dense.cl)
sparsa_embed_kernel(sparsa products/dense/sample_products.cl)
sparsa_embed_kernel(sparsa products/direct/multiply_csr.cl)
sparsa_embed_kernel(sparsa products/direct/partition_csr.cl Offset=IndexTypes)
sparsa_embed_kernel(sparsa products/masked/add_rows.cl Offset=IndexTypes Index=IndexTypes Value=RealTypes)
sparsa_embed_kernel(sparsa products/masked/merge_rows.cl Offset=IndexTypes Index=IndexTypes)
sparsa_embed_kernel(sparsa products/operator_blocks/multiply_entries.cl)
sparsa_embed_kernel(sparsa products/operator_blocks/multiply_tensor.cl)
sparsa_embed_kernel(sparsa products/operator_blocks/multiply_unrolled.cl)
sparsa_embed_kernel(sparsa products/plan/column_sorted/multiply_sorted_blocks.cl)
sparsa_embed_kernel(sparsa products/plan/column_sorted/pack_sorted_blocks.cl NOT_ON_HOST)
sparsa_embed_kernel(sparsa products/plan/diagonals/find_diagonals.cl Mask=MaskTypes)
sparsa_embed_kernel(sparsa products/plan/diagonals/multiply_diagonals.cl)
sparsa_embed_kernel(sparsa products/plan/panels/assign_panels.cl NOT_ON_HOST)
sparsa_embed_kernel(sparsa products/plan/panels/split_panels.cl NOT_ON_HOST)
sparsa_embed_kernel(sparsa products/plan/passes/entry_runs.cl NOT_ON_HOST)
sparsa_embed_kernel(sparsa products/plan/row_partition.cl Offset=IndexTypes)
sparsa_embed_kernel(sparsa products/plan/tiles/dictionary.cl NOT_ON_HOST)
sparsa_embed_kernel(sparsa products/plan/tiles/multiply_tiles.cl)
sparsa_embed_kernel(sparsa products/plan/tiles/pack_tiles.cl NOT_ON_HOST)
sparsa_embed_kernel(sparsa products/plan/values/check_narrowing.cl Value=ValueTypes)
sparsa_embed_kernel(sparsa products/plan/values/encode_sources.cl Position=IndexTypes)
sparsa_embed_kernel(sparsa products/plan/values/pack_values.cl Value=ValueTypes Packed=PackedValueTypes)
sparsa_embed_kernel(sparsa products/reduce_row_segments.cl Stored=StoredValueTypes ArgIndex=IndexTypes)
sparsa_embed_kernel(sparsa products/semirings/pull.cl)
sparsa_embed_kernel(sparsa products/semirings/push.cl)
sparsa_embed_kernel(sparsa products/semirings/spgemm_numeric.cl)
sparsa_embed_kernel(sparsa products/semirings/spgemm_symbolic.cl)
sparsa_embed_kernel(sparsa solvers/row_scaling.cl Scalar=FloatingTypes)
sparsa_declare_kernels(sparsa)

# These include themselves for Highway, or the kernel dialect's macros.
set(highway_sources
    device/primitives/sort_segments.cpp products/blocks/host_cells.cpp products/dense/row_kernels.cpp
    products/operator_blocks/operator_product_cpu.cpp products/plan/diagonals/diagonals_cpu.cpp
    products/plan/host_tiles/multiply_host_tiles.cpp)
set_source_files_properties(${highway_sources} linalg/host_pass.cpp products/semirings/host_reducer.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The registry names each method's type without its definition, so it must not see the template that constructs one.
set_source_files_properties(solvers/registry.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(SPARSA_NATIVE)
  set(highway_options -march=native -DHWY_COMPILE_ONLY_STATIC)
else()
  # No loop here gains by SSSE3 without SSE4.
  set(highway_options -DHWY_DISABLED_TARGETS=HWY_SSSE3)
endif()
set_source_files_properties(${highway_sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS
                            "${highway_options}")
if(SPARSA_SANITIZE)
  # Its unrolled loops take over a minute to instrument.
  set_property(SOURCE products/dense/row_kernels.cpp APPEND PROPERTY COMPILE_OPTIONS -O0)
endif()

# Operators round once for each step, and their loops may compute both sides of a choice.
set_source_files_properties(expressions/host_steps.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS
                            "-ffp-contract=off;-fno-math-errno;-fno-trapping-math")

# What the library's own sources, and the tests of its insides, compile with.
add_library(sparsa_internal INTERFACE)
target_include_directories(sparsa_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR} ${SPARSA_GENERATED_DIR})
target_link_libraries(sparsa_internal INTERFACE fmt::fmt OpenMP::OpenMP_CXX OpenCL::Headers hwy::hwy ${CMAKE_DL_LIBS})

# nvcc goes no further than C++20, and must be able to read the public headers.
target_compile_features(sparsa INTERFACE cxx_std_20)
target_include_directories(sparsa PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
if(NOT PROJECT_IS_TOP_LEVEL)
  # As with the installed package, a parent's warnings are not for these headers.
  target_include_directories(sparsa SYSTEM INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endif()
target_link_libraries(sparsa PRIVATE $<BUILD_INTERFACE:sparsa_internal> $<BUILD_INTERFACE:FastFloat::fast_float>
                                     hwy::hwy_contrib LibArchive::LibArchive OpenSSL::Crypto PNG::PNG ZLIB::ZLIB
                                     sparsa_zstd)
target_compile_options(sparsa PRIVATE -fno-semantic-interposition)
target_precompile_headers(sparsa PRIVATE <algorithm> <complex> <fmt/format.h> <functional> <map> <memory> <mutex>
                          <optional> <ranges> <span> <string> <vector>)
set_target_properties(sparsa PROPERTIES VISIBILITY_INLINES_HIDDEN ON)
if(NOT SKBUILD)
  set_target_properties(sparsa PROPERTIES VERSION ${PROJECT_VERSION}
                                          SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()

if(MPI_CXX_FOUND)
  add_library(sparsa_mpi MODULE distributed/mpi_module.cpp)
  target_link_libraries(sparsa_mpi PRIVATE sparsa::sparsa MPI::MPI_CXX)
  target_link_options(sparsa_mpi PRIVATE LINKER:--as-needed) # Not every MPI has the library of C++ bindings.
  set_target_properties(sparsa_mpi PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
endif()
