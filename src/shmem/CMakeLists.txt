file(GLOB_RECURSE shmem_sources CONFIGURE_DEPENDS *.c)
set(shmem_exports ${PROJECT_SOURCE_DIR}/cmake/shmem.map)
add_library(weft-shmem SHARED ${shmem_sources})
target_include_directories(weft-shmem
  PRIVATE ${PROJECT_SOURCE_DIR}/include
  INTERFACE ${PROJECT_SOURCE_DIR}/include/weft)
target_link_libraries(weft-shmem PRIVATE weft-coll weft-launch)
# nodelete: the library leaves an exit handler behind.
target_link_options(weft-shmem PRIVATE LINKER:-z,nodelete LINKER:--version-script=${shmem_exports})
if(NOT WEFT_SANITIZE) # a sanitizer's symbols may come from the program
  target_link_options(weft-shmem PRIVATE LINKER:-z,defs)
endif()
set_target_properties(weft-shmem PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  INSTALL_RPATH_USE_LINK_PATH ON # PMIx may be outside the loader's path
  LINK_DEPENDS ${shmem_exports})
install(TARGETS weft-shmem LIBRARY DESTINATION lib)

# What programs are built with. Each finds the rest from its own place, in the build tree too.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/weft ${PROJECT_BINARY_DIR}/include/weft SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/weft DESTINATION include)

function(add_compiler_wrapper name variable compiler)
  configure_file(weft-oshcc.in ${PROJECT_BINARY_DIR}/bin/${name} @ONLY)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/${name} DESTINATION bin)
endfunction()
add_compiler_wrapper(weft-oshcc WEFT_CC cc)
add_compiler_wrapper(weft-oshc++ WEFT_CXX c++)

configure_file(weft-shmem.pc.in ${PROJECT_BINARY_DIR}/lib/pkgconfig/weft-shmem.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/lib/pkgconfig/weft-shmem.pc DESTINATION lib/pkgconfig)
