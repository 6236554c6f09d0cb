# To run some tests by hand: [tests/cluster run 2] BUILD/tests/fabric/fabric-suite TRANSPORT 'GLOB'

add_library(fabric-harness OBJECT
  harness/bytes.c
  harness/launch.c
  harness/ledger.c
  harness/main.c
  harness/network.c
  harness/node.c
  harness/process.c
  harness/rank.c
  harness/traffic.c)
target_include_directories(fabric-harness PUBLIC . ${PROJECT_SOURCE_DIR}/src)
# libfabric 2 deprecates calls that the provider still serves, such as those on wait sets.
target_compile_options(fabric-harness PUBLIC -Wno-deprecated-declarations)
target_compile_definitions(fabric-harness PRIVATE
  PROVIDER_DIRECTORY="${PROJECT_BINARY_DIR}/${WEFT_PROVIDER_DIR}")
target_link_libraries(fabric-harness PUBLIC PkgConfig::libfabric PkgConfig::cmocka Threads::Threads)

# add_fabric_suite(name SOURCES file... [LABELS label...] [TIMEOUT seconds])
#
# Builds a program of TEST()s, and registers it once for each transport.
function(add_fabric_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 suite "" "TIMEOUT" "SOURCES;LABELS")
  add_executable(${name} ${suite_SOURCES})
  target_link_libraries(${name} PRIVATE fabric-harness)

  set(under_tcp-local ${WEFT_CLUSTER} run 1)
  set(under_tcp-ipv4 ${WEFT_CLUSTER} run 2)
  set(under_tcp-ipv6 ${WEFT_CLUSTER} run 2 ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ipv6-only)
  foreach(transport shm shm-no-cma tcp-local tcp-ipv4 tcp-ipv6)
    weft_add_test(NAME ${name}.${transport}
      COMMAND ${under_${transport}} $<TARGET_FILE:${name}> ${transport}
      TIMEOUT ${suite_TIMEOUT}
      LABELS ${suite_LABELS})
  endforeach()
endfunction()

add_fabric_suite(fabric-suite TIMEOUT 300 SOURCES
  address_vector.c
  batching.c
  clients.c
  closing.c
  completion_levels.c
  completion_queue.c
  conformance.c
  descriptors.c
  floods.c
  fork.c
  getinfo.c
  guest.c
  large_hosts.c
  launched.c
  listening.c
  matching.c
  messages.c
  multi_receive.c
  objects.c
  probing.c
  progress.c
  sandbox.c
  settings.c
  sizes.c
  threads.c
  truncation.c
  zero_copy.c)

if(NOT WEFT_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  weft_add_test(NAME fabric-memcheck
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/memcheck $<TARGET_FILE:fabric-suite>)
endif()

# WEFT_TEST_WAKES sets how often each of the tests 'wakes_*' sleeps and wakes.
add_fabric_suite(fabric-access TIMEOUT 300 SOURCES
  access/atomics.c
  access/contention.c
  access/counters.c
  access/endpoints.c
  access/events.c
  access/model.c
  access/names.c
  access/regions.c
  access/transfers.c
  access/triggers.c
  access/waiting.c
  access/window.c)

foreach(example allreduce echo)
  add_executable(example-${example} ${PROJECT_SOURCE_DIR}/examples/${example}.c)
  target_link_libraries(example-${example} PRIVATE PkgConfig::libfabric Threads::Threads)
endforeach()
foreach(transport shm tcp)
  weft_add_test(NAME example.allreduce.${transport} ENVIRONMENT FI_WEFT_TRANSPORTS=${transport}
    COMMAND ${WEFT_CLUSTER} run 1 $<TARGET_FILE:example-allreduce>)
endforeach()
foreach(host host1 host2)
  set(pair ${WEFT_CLUSTER} run 2 ${CMAKE_CURRENT_SOURCE_DIR}/client-and-server ${host})
  weft_add_test(NAME example.echo.${host} COMMAND ${pair} echo $<TARGET_FILE:example-echo>)
  if(NOT WEFT_SANITIZE) # whose runtime the program lacks
    weft_add_test(NAME fi_pingpong.${host} COMMAND ${pair} pingpong)
  endif()
endforeach()

add_fabric_suite(fabric-huge TIMEOUT 300 LABELS huge SOURCES huge.c)

# These change the network and mostly wait. By hand: tests/fabric/side-by-side PROGRAM 'GLOB'
add_executable(fabric-faults
  faults/admission.c
  faults/allocation.c
  faults/delivery.c
  faults/encryption.c
  faults/following.c
  faults/lanes.c
  faults/leaving.c
  faults/loss.c
  faults/paths.c
  faults/rails.c
  faults/shortage.c
  faults/soak.c
  faults/stranger.c)
target_link_libraries(fabric-faults PRIVATE fabric-harness)
weft_add_test(NAME fabric-faults TIMEOUT 400 PROCESSORS 2 LABELS faults
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/side-by-side $<TARGET_FILE:fabric-faults>)

# Apart, because the first command skips them where a delay cannot be set up.
add_executable(fabric-delay faults/delay.c faults/soak.c)
target_link_libraries(fabric-delay PRIVATE fabric-harness)
weft_add_test(NAME fabric-delay LABELS faults
  COMMAND sh -c "\"$0\" run 1 cluster delay host1 rail1 1 && exec \"$@\"" ${WEFT_CLUSTER}
    ${CMAKE_CURRENT_SOURCE_DIR}/side-by-side $<TARGET_FILE:fabric-delay>)
