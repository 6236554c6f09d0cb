set(WEFT_CLUSTER ${CMAKE_CURRENT_SOURCE_DIR}/cluster)

# weft_add_test(NAME name COMMAND word... [TIMEOUT seconds] [PROCESSORS cores]
#               [LABELS label...] [ENVIRONMENT NAME=value...])
#
# Registers a test that sees only the provider of this build, and is skipped if it exits with 77.
# The time-out only ends a hang: 180 seconds by default, and three times as long under a sanitizer.
# Its directory's name is one of its labels. Those labelled huge need gigabytes, so they take turns.
function(weft_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 test "" "NAME;TIMEOUT;PROCESSORS" "COMMAND;LABELS;ENVIRONMENT")
  if(NOT test_TIMEOUT)
    set(test_TIMEOUT 180)
  endif()
  if(WEFT_SANITIZE)
    math(EXPR test_TIMEOUT "${test_TIMEOUT} * 3")
  endif()
  if(NOT test_PROCESSORS)
    set(test_PROCESSORS 1)
  endif()
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME suite)
  list(APPEND test_LABELS ${suite})
  list(PREPEND test_ENVIRONMENT
    FI_PROVIDER=weft FI_PROVIDER_PATH=${PROJECT_BINARY_DIR}/${WEFT_PROVIDER_DIR})

  add_test(NAME ${test_NAME} COMMAND ${test_COMMAND})
  set_tests_properties(${test_NAME} PROPERTIES
    TIMEOUT ${test_TIMEOUT}
    PROCESSORS ${test_PROCESSORS}
    SKIP_RETURN_CODE 77
    LABELS "${test_LABELS}"
    ENVIRONMENT "${test_ENVIRONMENT}")
  if("huge" IN_LIST test_LABELS)
    set_tests_properties(${test_NAME} PROPERTIES RESOURCE_LOCK memory)
  endif()
endfunction()

foreach(suite base unit sim fuzz fabric cli mpi shmem install)
  add_subdirectory(${suite})
endforeach()
