# The direct Open MPI component, built against Open MPI 4.1's internal headers.

pkg_check_modules(open_mpi QUIET IMPORTED_TARGET ompi-c)
find_path(WEFT_OPEN_MPI_INTERNALS ompi/mca/pml/pml.h HINTS ${open_mpi_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(NOT open_mpi_VERSION MATCHES "^4\\.1\\." OR NOT WEFT_OPEN_MPI_INTERNALS)
  message(NOTICE "weft: not building the direct Open MPI component, which needs Open MPI 4.1 with "
    "its internal headers (Debian 12's libopenmpi-dev). MPI programs will use the provider.")
  return()
endif()

file(GLOB_RECURSE pml_sources CONFIGURE_DEPENDS *.c)
add_library(weft-pml MODULE ${pml_sources})
target_compile_definitions(weft-pml PRIVATE WEFT_OPEN_MPI_VERSION="${open_mpi_VERSION}")
# Open MPI's symbols come from the process that loads it, so it pulls in no second Open MPI.
target_include_directories(weft-pml SYSTEM PRIVATE ${open_mpi_INCLUDE_DIRS})
target_link_libraries(weft-pml PRIVATE weft-engine)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64") # as Open MPI builds its inline free lists
  target_compile_options(weft-pml PRIVATE -mcx16)
  target_link_options(weft-pml PRIVATE -mcx16)
endif()
target_link_options(weft-pml PRIVATE LINKER:-z,nodelete)
set_target_properties(weft-pml PROPERTIES
  PREFIX ""
  OUTPUT_NAME mca_pml_weft
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/openmpi)
install(TARGETS weft-pml LIBRARY DESTINATION lib/openmpi)

# For `weft run` to tell whether it fits a launcher.
if(TARGET weft)
  target_compile_definitions(weft PRIVATE WEFT_OPEN_MPI_VERSION="${open_mpi_VERSION}")
endif()
