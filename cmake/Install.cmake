include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/sparsa)
install(TARGETS sparsa EXPORT sparsa)
if(TARGET sparsa_mpi)
  install(TARGETS sparsa_mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(DIRECTORY include/sparsa TYPE INCLUDE)
# The shared library keeps its dependencies to itself, so the exported target is the whole package file.
install(EXPORT sparsa NAMESPACE sparsa:: FILE sparsaConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/sparsaConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/sparsaConfigVersion.cmake DESTINATION ${package_dir})

if(TARGET sparsa_cli)
  file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(sparsa_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${library_from_command}")
  install(TARGETS sparsa_cli)
endif()
