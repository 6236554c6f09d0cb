file(GLOB_RECURSE provider_sources CONFIGURE_DEPENDS *.c)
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
