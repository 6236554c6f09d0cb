# To test another MPI, configure another build directory with -DMPI_C_COMPILER=PATH and
# -DMPIEXEC_EXECUTABLE=PATH.
find_package(MPI COMPONENTS C)
if(NOT MPI_FOUND)
  weft_add_test(NAME mpi COMMAND sh -c "echo 'skipped: no MPI was found'; exit 77")
  return()
endif()

function(add_mpi_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE MPI::MPI_C Threads::Threads m)
  set_target_properties(${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
endfunction()

add_mpi_program(mpi-checks checks.c collectives.c communicators.c datatypes.c delivery.c matching.c one_sided.c
  known_payload.c progress.c reductions.c requests.c support.c window.c window_errors.c window_kinds.c
  window_locks.c)
set_target_properties(mpi-checks PROPERTIES ENABLE_EXPORTS ON) # its sched_yield()
add_mpi_program(mpi-soak soak.c support.c)
add_mpi_program(mpi-nested nested.c random_type.c support.c)
add_mpi_program(mpi-window-model window_model.c random_type.c support.c window.c)
add_mpi_program(mpi-known-traffic known_traffic.c)
add_mpi_program(mpi-ring ${PROJECT_SOURCE_DIR}/tests/cli/ring.c)
add_mpi_program(mpi-stuck stuck.c)
target_compile_options(mpi-stuck PRIVATE -fno-optimize-sibling-calls) # its callers are checked
add_mpi_program(mpi-poisson ${PROJECT_SOURCE_DIR}/examples/poisson.c)
add_mpi_program(mpi-wrong-tag ${PROJECT_SOURCE_DIR}/examples/wrong_tag.c)
foreach(program mpibench limits)
  add_mpi_program(${program} ${PROJECT_SOURCE_DIR}/bench/${program}.c
    ${PROJECT_SOURCE_DIR}/bench/rows.c)
endforeach()
add_mpi_program(rmabench ${PROJECT_SOURCE_DIR}/bench/rmabench.c)
add_mpi_program(collbench ${PROJECT_SOURCE_DIR}/bench/collbench.c)
add_mpi_program(mpi-scale ${PROJECT_SOURCE_DIR}/bench/scale.c)
add_library(mpi-share MODULE ${PROJECT_SOURCE_DIR}/bench/mpi_share.c)
add_mpi_program(fabric-bench ${PROJECT_SOURCE_DIR}/bench/fabricbench.c)
target_link_libraries(fabric-bench PRIVATE PkgConfig::libfabric)

set(job ${CMAKE_CURRENT_SOURCE_DIR}/job)
set(checks $<TARGET_FILE:mpi-checks>)
set(window_model $<TARGET_FILE:mpi-window-model>)
set(soak $<TARGET_FILE:mpi-soak> 1)

execute_process(COMMAND ${MPIEXEC_EXECUTABLE} --version OUTPUT_VARIABLE launcher ERROR_QUIET)
set(roads provider)
if(launcher MATCHES "Open(RTE| MPI)\\) ([0-9]+\\.[0-9]+)")
  if(CMAKE_MATCH_2 IN_LIST WEFT_OPEN_MPI_SERIES)
    list(APPEND roads pml)
  endif()
endif()

# The arguments after the name are a command, then options of weft_add_test(). The test is made for
# each road. It begins with SPAWNS if its jobs do so across hosts.
function(add_mpi_test name)
  if(ARGV1 STREQUAL SPAWNS)
    list(POP_FRONT ARGN)
    set(wrapper ${CMAKE_CURRENT_SOURCE_DIR}/spawning ${MPIEXEC_EXECUTABLE})
  endif()
  foreach(road IN LISTS roads)
    weft_add_test(NAME mpi.${road}.${name} COMMAND ${wrapper} ${WEFT_CLUSTER} run 2
      env WEFT=$<TARGET_FILE:weft> VIA=${road} MPIEXEC=${MPIEXEC_EXECUTABLE} ${ARGN})
  endforeach()
endfunction()

set(places host net)
set(layouts 2 1,1)
foreach(place layout IN ZIP_LISTS places layouts)
  add_mpi_test(soak.${place} ${job} ${layout} ${soak})
  add_mpi_test(messages.${place} ${job} ${layout} ${checks}
    sizes truncation probes cancel synchronous requests tests datatypes communicators)
  add_mpi_test(nested.${place} ${job} ${layout} $<TARGET_FILE:mpi-nested> 1)
  add_mpi_test(threads.${place} ${job} ${layout} ${checks} threads)
  add_mpi_test(progress.${place} ${job} ${layout} ${checks} absent_sender fork)
  add_mpi_test(one_sided.${place} ${job} ${layout} ${checks} windows shared_window)
  # Open MPI would otherwise hold the sender in MPI_Finalize until the receiver gets there.
  add_mpi_test(early_exit.${place} OMPI_MCA_async_mpi_finalize=1 ${job} ${layout} ${checks}
    early_exit)
  if(NOT WEFT_SANITIZE) # which multiplies the memory that these measure or need
    add_mpi_test(unexpected.${place} ${job} ${layout} ${checks} unexpected)
    add_mpi_test(huge.${place} ${job} ${layout} ${checks} huge TIMEOUT 300 LABELS huge)
  endif()
endforeach()

function(add_test_of_completed_sends roads)
  add_mpi_test(completed_sends ${ARGN} ${job} 1,1 ${checks} completed_sends)
endfunction()
foreach(road IN LISTS roads)
  # Only Open MPI 4 polls the provider in a wait for short sends. Others need the helper.
  if(road STREQUAL pml OR launcher MATCHES "Open(RTE| MPI)\\) 4")
    add_test_of_completed_sends(${road}
      FI_WEFT_HELPER_INTERVAL=1h FI_WEFT_TUNE=burst_gap=1s,batch_delay=1s)
  else()
    add_test_of_completed_sends(${road})
  endif()
endforeach()
add_mpi_test(completed_sends.no_helper FI_WEFT_HELPER=off ${job} 1,1 ${checks} completed_sends)
add_mpi_test(soak.mixed ${job} 2,2 ${soak})
add_mpi_test(one_sided.mixed ${job} 2,2 ${checks} windows shared_window exclusion)
# Open MPI's other layer, which uses the provider's writes and atomics on either road.
add_mpi_test(one_sided.rdma OMPI_MCA_osc=rdma ${job} 1,1 ${checks} absent_target)
add_mpi_test(soak.mixed.no_cma FI_WEFT_CMA=off ${job} 2,2 ${soak})
add_mpi_test(messages.no_cma FI_WEFT_CMA=off ${job} 2 ${checks} sizes truncation absent_sender)
foreach(fault failover loss)
  add_mpi_test(${fault} ${CMAKE_CURRENT_SOURCE_DIR}/faults ${fault} $<TARGET_FILE:mpi-soak>)
endforeach()
add_mpi_test(nested.failover ${CMAKE_CURRENT_SOURCE_DIR}/faults failover $<TARGET_FILE:mpi-nested>)
if(launcher MATCHES "Open MPI\\) 5")
  add_mpi_program(mpi-sessions sessions.c support.c)
  add_mpi_test(sessions ${job} 2,1 $<TARGET_FILE:mpi-sessions>)
  # mtl/ofi can give a later session the addresses of an earlier one.
  if(pml IN_LIST roads)
    weft_add_test(NAME mpi.pml.sessions.again COMMAND ${WEFT_CLUSTER} run 2
      env WEFT=$<TARGET_FILE:weft> VIA=pml MPIEXEC=${MPIEXEC_EXECUTABLE}
      ${job} 2,1 $<TARGET_FILE:mpi-sessions> again)
  endif()
  # Its mtl/ofi asks the launcher for other ranks' numbers, which Debian 13's does not pass on.
  if(launcher MATCHES "Open MPI\\) 5\\.0\\.7")
    set_tests_properties(mpi.provider.sessions PROPERTIES DISABLED ON)
  endif()
endif()
add_mpi_test(statistics python3 ${PROJECT_SOURCE_DIR}/tests/cli/test_statistics.py
  $<TARGET_FILE:mpi-known-traffic> $<TARGET_FILE:mpi-soak>)
set(test_why python3 -B ${PROJECT_SOURCE_DIR}/tests/cli/test_why.py $<TARGET_FILE:mpi-stuck>)
add_mpi_test(why ${test_why} AnyRoad)
add_mpi_test(example ${job} 2,1 $<TARGET_FILE:mpi-poisson> 1)
add_mpi_test(settings ${CMAKE_CURRENT_SOURCE_DIR}/settings ${soak})

add_mpi_program(mpi-guest guest.c support.c)
set_target_properties(mpi-guest PROPERTIES ENABLE_EXPORTS ON) # its prctl()
foreach(check exit_status interrupt lost_rank freed_send wrapped)
  add_mpi_test(guest.${check} ${CMAKE_CURRENT_SOURCE_DIR}/guest ${check} $<TARGET_FILE:mpi-guest>)
endforeach()

if(launcher MATCHES "Open(RTE| MPI)\\)") # Hydra has no PMIx
  add_mpi_test(guest.nagle ${job} 1,1 $<TARGET_FILE:mpi-guest> nagle)
endif()

if(NOT WEFT_SANITIZE)
  add_mpi_test(unasked ${CMAKE_CURRENT_SOURCE_DIR}/unasked $<TARGET_FILE:mpi-checks> cancel)
  add_mpi_test(site SPAWNS ${PROJECT_SOURCE_DIR}/tests/cli/site sh $<TARGET_FILE:mpi-ring>)
  add_mpi_test(crowded ${CMAKE_CURRENT_SOURCE_DIR}/two-cores ${job} 8 ${checks} crowded)
  # Debian builds these for its own Open MPI. The test presets leave them out.
  foreach(application hpcc lammps)
    add_mpi_test(${application} ${CMAKE_CURRENT_SOURCE_DIR}/application ${application}
      TIMEOUT 300 LABELS applications)
  endforeach()
endif()

if(pml IN_LIST roads)
  set(roads pml)
  set(faults ${CMAKE_CURRENT_SOURCE_DIR}/faults)
  foreach(place layout IN ZIP_LISTS places layouts)
    add_mpi_test(osc.${place} ${job} ${layout} ${checks} reductions window_errors attachments
      window_hints shared_layout many_windows absent_target absent_lock)
    add_mpi_test(osc.threads.${place} ${job} ${layout} ${checks} window_threads)
    if(NOT WEFT_SANITIZE)
      add_mpi_test(osc.huge.${place} ${job} ${layout} ${checks} huge_window TIMEOUT 300 LABELS huge)
    endif()
  endforeach()
  add_mpi_test(osc.model ${job} 2,1 ${window_model} 1)
  add_mpi_test(osc.fairness ${job} 2,2 ${checks} fairness)
  add_mpi_test(osc.overtaking ${job} 2,1 ${checks} overtaking)
  add_mpi_test(osc.failover ${faults} failover ${window_model})
  add_mpi_test(osc.loss ${faults} lost_target ${checks})
  add_mpi_test(osc.one_port FI_WEFT_PORTS=24000-24001 ${job} 2,2 ${checks} shared_window)

  add_mpi_program(mpi-collective-model collective_model.c random_type.c support.c)
  set(collective_model $<TARGET_FILE:mpi-collective-model>)
  foreach(layout 1 2 3 8 1,1 2,1 3,2 4,5)
    add_mpi_test(coll.model.${layout} ${job} ${layout} ${collective_model} 1)
  endforeach()
  add_mpi_test(coll.model.no_shm FI_WEFT_TRANSPORTS=tcp ${job} 3,2 ${collective_model} 1)
  foreach(layout 3 2,2)
    add_mpi_test(coll.${layout} ${job} ${layout} ${checks} collective_threads predefined_reductions
      same_bits overlap idup unusual_arguments many_communicators)
    add_mpi_test(coll.death.${layout} ${faults} death ${layout} ${checks})
  endforeach()
  add_mpi_test(coll.disagreement FI_WEFT_TUNE=disagreement_hold=1ms ${job} 2 ${checks} disagreement)
  add_mpi_test(coll.failover ${faults} failover ${collective_model})
  if(NOT WEFT_SANITIZE)
    add_mpi_test(coll.huge ${job} 2 ${checks} huge_collectives TIMEOUT 300 LABELS huge)
  endif()

  foreach(suite Conclusions Faults Watchdog)
    add_mpi_test(why.${suite} ${test_why} ${suite})
  endforeach()
  add_mpi_test(capture python3 ${CMAKE_CURRENT_SOURCE_DIR}/test_capture.py ${checks})
  add_mpi_test(clutter ${CMAKE_CURRENT_SOURCE_DIR}/faults clutter ${soak})
  add_mpi_test(spawn SPAWNS OMPI_MCA_rmaps_base_oversubscribe=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    sh -c "\"$@\" || exit 75" - ${job} 1,1 ${checks} spawn)
endif()
