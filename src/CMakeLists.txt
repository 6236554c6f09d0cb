file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS base/*.c proto/*.c transport/*.c engine/*.c)
add_library(weft-engine STATIC ${engine_sources})
set_source_files_properties(proto/atomics.c PROPERTIES COMPILE_OPTIONS
  $<$<CONFIG:Release,RelWithDebInfo>:-O3>) # which vectorises its loops
target_include_directories(weft-engine PUBLIC .)
target_link_libraries(weft-engine PUBLIC PkgConfig::libsodium Threads::Threads ${CMAKE_DL_LIBS})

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
