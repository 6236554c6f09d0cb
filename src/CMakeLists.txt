# gcc clears and copies a struct of a hundred bytes with a `rep` instruction, which takes some
# processors longer to start than a whole small operation.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64"
    AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  set(strategy vector_loop:256:noalign,libcall:-1:noalign)
  add_compile_options(-mmemset-strategy=${strategy} -mmemcpy-strategy=${strategy})
  add_link_options(-mmemset-strategy=${strategy} -mmemcpy-strategy=${strategy})
endif()

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS base/*.c proto/*.c transport/*.c why/*.c
  engine/*.c)
add_library(weft-engine STATIC ${engine_sources})
set_source_files_properties(proto/atomics.c PROPERTIES COMPILE_OPTIONS
  $<$<CONFIG:Release,RelWithDebInfo>:-O3>) # which vectorises its loops
target_include_directories(weft-engine PUBLIC .)
target_link_libraries(weft-engine PUBLIC PkgConfig::libsodium PkgConfig::libcrypto Threads::Threads
  ${CMAKE_DL_LIBS})

file(GLOB_RECURSE coll_sources CONFIGURE_DEPENDS coll/*.c)
add_library(weft-coll STATIC ${coll_sources})
# It copies many small structs that were just stored by fields, which wide loads would stall on.
target_compile_options(weft-coll PRIVATE -fno-tree-slp-vectorize)
set_source_files_properties(coll/reduction.c PROPERTIES COMPILE_OPTIONS
  "-fopenmp-simd;-ffp-contract=off;$<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>")
target_link_libraries(weft-coll PUBLIC weft-engine)

weft_optional(libfabric>=1.17 "The libfabric provider" libfabric-dev)
if(libfabric_FOUND)
  add_subdirectory(provider)
endif()

weft_optional(pmix "OpenSHMEM, like weft doctor and bench between hosts," libpmix-dev)
add_subdirectory(launch)
if(pmix_FOUND)
  add_subdirectory(shmem)
endif()

weft_optional(jansson "The weft command" libjansson-dev)
if(jansson_FOUND)
  add_subdirectory(cli)
endif()

add_subdirectory(ompi)
