find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

foreach(program mistakes heap_size)
  add_executable(shmem-api-${program} ${program}.c)
  target_link_libraries(shmem-api-${program} PRIVATE weft-shmem)
  set_target_properties(shmem-api-${program} PROPERTIES OUTPUT_NAME ${program})
endforeach()

foreach(subject building mistakes environment)
  weft_add_test(NAME shmem.api.${subject}
    COMMAND ${WEFT_CLUSTER} run 2
      ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${subject}.py
    LABELS shmem
    ENVIRONMENT
      BUILD=${PROJECT_BINARY_DIR} PROGRAMS=${CMAKE_CURRENT_BINARY_DIR} CMAKE=${CMAKE_COMMAND}
      WEFT_CC=${CMAKE_C_COMPILER} WEFT_SANITIZE=${WEFT_SANITIZE} WEFT_VERSION=${PROJECT_VERSION})
endforeach()
