foreach(page weft.1 fi_weft.7)
  string(REGEX MATCH "[0-9]$" section ${page})
  configure_file(${page} ${page} @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page} DESTINATION share/man/man${section})
endforeach()

# Its output is committed, so that the pages read well in a checkout and need no native build.
add_executable(settings-reference EXCLUDE_FROM_ALL settings_reference.c)
target_link_libraries(settings-reference PRIVATE weft-engine)
set_target_properties(settings-reference PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
