file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS base/*.c proto/*.c transport/*.c engine/*.c)
add_library(weft-engine STATIC ${engine_sources})
target_include_directories(weft-engine PUBLIC .)
target_link_libraries(weft-engine PUBLIC PkgConfig::libsodium Threads::Threads)

file(GLOB_RECURSE provider_sources CONFIGURE_DEPENDS provider/*.c)
set(provider_exports ${PROJECT_SOURCE_DIR}/cmake/provider.map)
add_library(weft-fi MODULE ${provider_sources})
target_link_libraries(weft-fi PRIVATE weft-engine PkgConfig::libfabric)
# nodelete: libfabric unloads providers at exit, when a helper thread may still be running.
target_link_options(weft-fi PRIVATE LINKER:-z,nodelete LINKER:--version-script=${provider_exports})
if(NOT WEFT_SANITIZE) # a sanitizer's symbols may come from the program
  target_link_options(weft-fi PRIVATE LINKER:-z,defs)
endif()
set_target_properties(weft-fi PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${WEFT_PROVIDER_DIR}
  LINK_DEPENDS ${provider_exports})
install(TARGETS weft-fi LIBRARY DESTINATION ${WEFT_PROVIDER_DIR})

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(weft ${cli_sources})
target_compile_definitions(weft PRIVATE WEFT_PROVIDER_DIR="${WEFT_PROVIDER_DIR}")
target_link_libraries(weft PRIVATE weft-engine PkgConfig::jansson m)
set_target_properties(weft PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS weft RUNTIME DESTINATION bin)

pkg_check_modules(pmix IMPORTED_TARGET GLOBAL pmix)
if(pmix_FOUND)
  add_subdirectory(shmem)
else()
  message(WARNING "OpenSHMEM is left out, because pkg-config finds no PMIx (Debian: libpmix-dev)")
endif()

add_subdirectory(pml)
