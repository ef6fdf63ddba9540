# The CTest entries that scripts/test runs. Each entry is one process for a batch of tests, because an OpenCL process
# spends seconds starting PoCL and loading kernels. tests/support/labels.cpp and pyproject.toml define the labels and
# markers that select each batch.

# sparsa_add_check(<check>[.<variant>] [SERIAL] [TIER default|full] [COST <seconds>] [DEVICES <device>...]
#                  [ENVIRONMENT <name>=<value>...] [PROPERTIES <property> <value>...] COMMAND <argument>...)
#
# Runs `scripts/check <argument>...`, with the CTest labels <check> and <tier>. An entry without a TIER runs only if its
# check is named. Entries start in order of decreasing COST, after the SERIAL ones, which use all cores and run alone.
function(sparsa_add_check name)
  cmake_parse_arguments(PARSE_ARGV 1 arg SERIAL "TIER;COST" "DEVICES;ENVIRONMENT;PROPERTIES;COMMAND")
  string(REGEX MATCH "^[^.]+" check ${name})
  if(arg_DEVICES)
    list(JOIN arg_DEVICES , devices)
    list(APPEND arg_ENVIRONMENT SPARSA_TEST_DEVICES=${devices})
  endif()
  if(arg_SERIAL)
    set(arg_COST 10000)
  elseif(NOT arg_COST)
    set(arg_COST 1)
  endif()
  set(labels ${check} ${arg_TIER})
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/scripts/check ${arg_COMMAND})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" ENVIRONMENT "${arg_ENVIRONMENT}" COST ${arg_COST}
                       RUN_SERIAL ${arg_SERIAL} ${arg_PROPERTIES})
endfunction()

# Each of the variables cpu, opencl and cuda holds the selected devices of that back end, if any.
foreach(backend cpu opencl cuda)
  string(REGEX MATCHALL "${backend}[^,]*" ${backend} "${SPARSA_CHECK_DEVICES}")
endforeach()

sparsa_add_check(style TIER default COST 20 COMMAND style)
sparsa_add_check(package TIER default COST 20 COMMAND package)
sparsa_add_check(tidy TIER full SERIAL COMMAND tidy)
sparsa_add_check(fuzz TIER full COST 60 COMMAND fuzz)

sparsa_add_check(python TIER default COST 100 COMMAND python -m "not (opencl or torch or jax)")
sparsa_add_check(python.stub TIER default COMMAND stub)
sparsa_add_check(jax TIER full COST 20 COMMAND jax)
sparsa_add_check(torch TIER full COST 60 COMMAND torch PROPERTIES RESOURCE_LOCK micromamba)

sparsa_add_check(sanitize.build SERIAL COMMAND build_sanitized PROPERTIES FIXTURES_SETUP sanitized_library)
sparsa_add_check(races.build SERIAL COMMAND build_races PROPERTIES FIXTURES_SETUP races_tests)
sparsa_add_check(races TIER full COST 60 COMMAND races --labels=threads PROPERTIES FIXTURES_REQUIRED races_tests)

if(cpu)
  sparsa_add_check(cpp.cpu TIER default COST 40 DEVICES cpu COMMAND cpp --labels=-cuda_only)
  sparsa_add_check(sanitize.cpu TIER full COST 100 DEVICES cpu COMMAND sanitize --labels=-cuda_only
                   PROPERTIES FIXTURES_REQUIRED sanitized_library)
  sparsa_add_check(sanitize_mpi TIER full SERIAL DEVICES cpu COMMAND sanitize_mpi 3
                   PROPERTIES FIXTURES_REQUIRED sanitized_library)
endif()

if(cuda)
  sparsa_add_check(cpp.cuda TIER default COST 200 DEVICES ${cuda} COMMAND cpp --labels=device)
endif()

if(cpu OR cuda)
  foreach(rank_count 1 2 3 7)
    sparsa_add_check(mpi.${rank_count} TIER default SERIAL DEVICES ${cpu} ${cuda} COMMAND mpi ${rank_count})
  endforeach()
  sparsa_add_check(faults.cpp TIER full COST 10 DEVICES ${cpu} ${cuda} ENVIRONMENT SPARSA_TEST_SLOW=1
                   COMMAND cpp --labels=faults)
endif()
sparsa_add_check(faults.python TIER full COST 100 ENVIRONMENT SPARSA_TEST_SLOW=1 COMMAND python -m faults)

if(opencl)
  set(portable --labels=device,-cuda_only)
  sparsa_add_check(cpp.opencl TIER default COST 200 DEVICES ${opencl} COMMAND cpp_and_nvrtc ${portable},-slow_on_pocl)
  sparsa_add_check(cpp.opencl_slow TIER full COST 250 DEVICES ${opencl} COMMAND cpp_and_nvrtc ${portable},slow_on_pocl)
  sparsa_add_check(python.opencl TIER full COST 100 COMMAND python -m "opencl and not public_data")
  # One solve or graph sweep over the public matrices takes minutes on PoCL.
  sparsa_add_check(python.opencl_public_data COMMAND python -m "opencl and public_data")
  sparsa_add_check(faults.opencl TIER full COST 30 DEVICES ${opencl} ENVIRONMENT SPARSA_TEST_SLOW=1
                   COMMAND cpp --labels=faults,-slow_on_pocl)
  sparsa_add_check(faults.opencl_slow DEVICES ${opencl} ENVIRONMENT SPARSA_TEST_SLOW=1
                   COMMAND cpp --labels=faults,slow_on_pocl)

  # Every rank loads every kernel. Three ranks are the fewest that include one without rows.
  sparsa_add_check(mpi.opencl_3 TIER full SERIAL DEVICES ${opencl} COMMAND mpi 3)
  foreach(rank_count 1 2 7)
    sparsa_add_check(mpi.opencl_${rank_count} SERIAL DEVICES ${opencl} COMMAND mpi ${rank_count})
  endforeach()

  # PoCL's compiler is slow under ASan, and keeps its memory until the process exits, so only samples run.
  sparsa_add_check(sanitize.opencl TIER full COST 100 DEVICES ${opencl} COMMAND sanitize ${portable},sanitize_opencl
                   PROPERTIES FIXTURES_REQUIRED sanitized_library)
  sparsa_add_check(sanitize.opencl_kernels DEVICES ${opencl} COMMAND sanitize ${portable},kernel_sample,-sanitize_opencl
                   PROPERTIES FIXTURES_REQUIRED sanitized_library)

  sparsa_add_check(oclgrind TIER full COST 220 COMMAND oclgrind ${portable},-slow_on_oclgrind)
  sparsa_add_check(oclgrind.slow COMMAND oclgrind ${portable},slow_on_oclgrind)

  sparsa_add_check(pocl7 TIER full COST 80 COMMAND pocl7 ${portable},kernel_sample PROPERTIES RESOURCE_LOCK micromamba)
  sparsa_add_check(pocl7.rest COMMAND pocl7 ${portable},-kernel_sample PROPERTIES RESOURCE_LOCK micromamba)
endif()
