file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS *.c)
list(FILTER cli_sources EXCLUDE REGEX "/(trial|fit)/main.c$")
add_executable(weft ${cli_sources})
include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
weft_embed(cli/report/page_files.h report/page.html report/page.css report/page.js)
target_include_directories(weft PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(weft PRIVATE WEFT_PROVIDER_DIR="${WEFT_PROVIDER_DIR}")
target_link_libraries(weft PRIVATE weft-engine weft-launch PkgConfig::jansson m ${CMAKE_DL_LIBS})
set_target_properties(weft PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# PMIx may be outside the loader's path.
set_target_properties(weft PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS weft RUNTIME DESTINATION bin)

# The programs that load the user's MPI.
foreach(name trial fit)
  add_executable(weft-${name} ${name}/main.c)
  target_link_libraries(weft-${name} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(weft-${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/weft)
  install(TARGETS weft-${name} RUNTIME DESTINATION libexec/weft)
  string(TOUPPER ${name} macro)
  target_compile_definitions(weft PRIVATE WEFT_${macro}="libexec/weft/weft-${name}")
  add_dependencies(weft weft-${name})
endforeach()

install(DIRECTORY ${PROJECT_SOURCE_DIR}/share/bash-completion DESTINATION share)
