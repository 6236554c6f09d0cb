# The scripts here are stages of .ci/run. This target lets the compiler and linter see the program.
if(TARGET weft-shmem)
  add_executable(install-ring EXCLUDE_FROM_ALL consumer/ring.c)
  target_link_libraries(install-ring PRIVATE weft-shmem)
endif()
