# The direct Open MPI components, built against the internal headers of each Open MPI at hand.

set(WEFT_EXTRA_OPEN_MPI "" CACHE STRING
  "Roots or prefixes of further Open MPIs to build the components for")

file(GLOB_RECURSE component_sources CONFIGURE_DEPENDS *.c)

# Sets `version` to that of the Open MPI with these include directories, if weft can be built for it.
function(usable_open_mpi_version version)
  find_file(mpi_h mpi.h HINTS ${ARGN} NO_DEFAULT_PATH NO_CACHE)
  find_file(pml_h ompi/mca/pml/pml.h HINTS ${ARGN} NO_DEFAULT_PATH NO_CACHE)
  if(mpi_h AND pml_h)
    file(STRINGS ${mpi_h} lines REGEX "^#define OMPI_(MAJOR|MINOR|RELEASE)_VERSION ")
    string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
    list(JOIN numbers . found)
    # Before 5.0.7 Open MPI does not mark the communicators whose index all ranks share.
    if(found MATCHES "^(4\\.1|5\\.0)\\." AND NOT found MATCHES "^5\\.0\\.[0-6]$")
      set(${version} ${found} PARENT_SCOPE)
    endif()
  endif()
endfunction()

# The arguments after `libmpi` are its include directories.
function(add_components target version directory libmpi)
  add_library(${target} MODULE ${component_sources})
  target_include_directories(${target} SYSTEM PRIVATE ${ARGN} uninstalled)
  # With no run path, libmpi is the one that the process has loaded, even if only privately, as
  # Python does. Its own dependencies bring Open MPI's other symbols.
  target_link_libraries(${target} PRIVATE weft-coll ${libmpi} ${CMAKE_DL_LIBS})
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64") # as Open MPI builds its inline free lists
    target_compile_options(${target} PRIVATE -mcx16)
    target_link_options(${target} PRIVATE -mcx16)
  endif()
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES
    PREFIX ""
    OUTPUT_NAME mca_pml_weft
    SKIP_BUILD_RPATH ON
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${directory})
  install(TARGETS ${target} LIBRARY DESTINATION ${directory})
  # Open MPI finds a component by its file's name. The loader sees that these are one library, so
  # they share a worker.
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${directory})
  foreach(framework osc coll)
    set(link ${PROJECT_BINARY_DIR}/${directory}/mca_${framework}_weft.so)
    file(CREATE_LINK mca_pml_weft.so ${link} SYMBOLIC)
    install(FILES ${link} DESTINATION ${directory})
  endforeach()
  file(REAL_PATH ${libmpi} library)
  file(SIZE ${library} size)
  file(TIMESTAMP ${library} changed "%s" UTC)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${library})
  set(built ${built} "{\"${version}\",\"${directory}\",\"${library}\",${size},${changed}},"
    PARENT_SCOPE)
endfunction()

# Debian keeps each MPI's headers and PMIx's under lib/, and a prefix has them all in include/.
function(add_extra_components root)
  set(arch lib/${CMAKE_LIBRARY_ARCHITECTURE})
  foreach(include usr/${arch}/openmpi/include usr/${arch}/pmix2/include include)
    if(IS_DIRECTORY ${root}/${include})
      list(APPEND includes ${root}/${include} ${root}/${include}/openmpi)
    endif()
  endforeach()
  usable_open_mpi_version(version ${includes})
  find_file(libmpi libmpi.so.40 HINTS ${root}/usr/${arch} ${root}/lib ${root}/lib64
    NO_DEFAULT_PATH NO_CACHE)
  if(NOT version OR NOT libmpi)
    message(FATAL_ERROR "WEFT_EXTRA_OPEN_MPI: ${root} holds no ${supported}")
  endif()
  add_components(weft-pml-${version} ${version} lib/openmpi-${version} ${libmpi} ${includes})
  set(built ${built} PARENT_SCOPE)
endfunction()

set(supported "Open MPI 4.1, or 5.0 from 5.0.7, with its internal headers")
pkg_check_modules(open_mpi QUIET ompi-c)
usable_open_mpi_version(own_version ${open_mpi_INCLUDE_DIRS})
set(WEFT_OPEN_MPI_VERSION "${own_version}" CACHE INTERNAL "")
if(own_version)
  list(GET open_mpi_LINK_LIBRARIES 0 own_libmpi)
  add_components(weft-pml ${own_version} lib/openmpi ${own_libmpi}
    ${open_mpi_INCLUDE_DIRS} ${pmix_INCLUDE_DIRS})
elseif(NOT WEFT_EXTRA_OPEN_MPI)
  message(NOTICE "weft: not building the direct Open MPI component, which needs ${supported} "
    "(Debian: libopenmpi-dev). MPI programs will use the provider.")
endif()
foreach(root IN LISTS WEFT_EXTRA_OPEN_MPI)
  add_extra_components(${root})
endforeach()

string(REGEX MATCHALL "\"[0-9]+\\.[0-9]+" series "${built}")
string(REPLACE "\"" "" series "${series}")
set(WEFT_OPEN_MPI_SERIES "${series}" CACHE INTERNAL "Those that have a component, for the tests")

# For `weft run` to choose among.
if(TARGET weft)
  list(JOIN built "" initializer)
  set_source_files_properties(../cli/via.c TARGET_DIRECTORY weft PROPERTIES
    COMPILE_DEFINITIONS "WEFT_COMPONENTS=${initializer}")
endif()
