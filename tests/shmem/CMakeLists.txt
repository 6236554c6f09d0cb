if(NOT TARGET weft-shmem)
  weft_add_test(NAME shmem COMMAND sh -c "echo 'skipped: OpenSHMEM was not built'; exit 77")
  return()
endif()

include(CheckPIESupported)
check_pie_supported() # so that static data is at another address on each PE

function(add_shmem_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE weft-shmem Threads::Threads m)
  set_target_properties(${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
endfunction()

add_shmem_program(shmem-checks
  checks.c access.c atomics.c collectives.c reductions.c teams.c threads.c waiting.c)
add_shmem_program(shmem-random-access ${PROJECT_SOURCE_DIR}/examples/random_access.c)
add_shmem_program(shmem-stuck stuck.c)
add_shmem_program(shmem-halo ${PROJECT_SOURCE_DIR}/examples/halo.c)
add_shmem_program(shmem-bench ${PROJECT_SOURCE_DIR}/bench/shmembench.c)

set(checks $<TARGET_FILE:shmem-checks>)
weft_add_test(NAME shmem.alone COMMAND ${WEFT_CLUSTER} run 1 ${checks})

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/api)
  add_subdirectory(api)
endif()

# The other tests need a launcher with a PMIx server, which MPICH's is not.
find_package(MPI COMPONENTS C)
if(MPI_FOUND)
  execute_process(COMMAND ${MPIEXEC_EXECUTABLE} --version OUTPUT_VARIABLE launcher_version)
endif()
if(NOT MPI_FOUND OR launcher_version MATCHES "^HYDRA")
  weft_add_test(NAME shmem.jobs COMMAND sh -c "echo 'skipped: Open MPI was not found'; exit 77")
  return()
endif()

add_shmem_program(shmem-with-mpi with_mpi.c)
target_link_libraries(shmem-with-mpi PRIVATE MPI::MPI_C)

set(job ${PROJECT_SOURCE_DIR}/tests/mpi/job)
set(faults ${CMAKE_CURRENT_SOURCE_DIR}/faults)

function(add_shmem_test name hosts)
  weft_add_test(NAME shmem.${name} COMMAND ${WEFT_CLUSTER} run ${hosts}
    env VIA=provider WEFT=$<TARGET_FILE:weft> MPIEXEC=${MPIEXEC_EXECUTABLE} ${ARGN})
endfunction()

add_shmem_test(host.2 1 ${job} 2 ${checks})
add_shmem_test(host.3 1 ${job} 3 ${checks})
add_shmem_test(host.7 1 ${job} 7 ${checks})
add_shmem_test(net.2 2 ${job} 1,1 ${checks})
add_shmem_test(net.3 3 ${job} 1,1,1 ${checks})
add_shmem_test(mixed.7 3 ${job} 4,1,2 ${checks})
add_shmem_test(failover 2 ${faults} failover ${checks})
add_shmem_test(clutter 2 ${PROJECT_SOURCE_DIR}/tests/mpi/faults clutter
  $<TARGET_FILE:shmem-halo> 1)
add_shmem_test(why 2 python3 -B ${PROJECT_SOURCE_DIR}/tests/cli/test_why.py
  $<TARGET_FILE:shmem-stuck> OpenSHMEM)
add_shmem_test(killed 2 ${faults} killed ${checks})
add_shmem_test(global_exit 2 ${faults} global_exit ${checks})
foreach(first mpi shmem)
  add_shmem_test(with_mpi.${first}_first 2 ${job} 2,1 $<TARGET_FILE:shmem-with-mpi> ${first})
endforeach()
# Its MPI_Init fails in a process that has started PMIx.
execute_process(COMMAND ${MPIEXEC_EXECUTABLE} --version OUTPUT_VARIABLE launcher ERROR_QUIET)
if(launcher MATCHES "Open MPI\\) 5")
  set_tests_properties(shmem.with_mpi.shmem_first PROPERTIES DISABLED ON)
endif()
add_shmem_test(example.random_access 2 ${job} 2,1 $<TARGET_FILE:shmem-random-access> 14)
add_shmem_test(example.halo 2 ${job} 2,2 $<TARGET_FILE:shmem-halo> 50)
