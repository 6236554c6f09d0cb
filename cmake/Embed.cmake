# weft_embed(HEADER file...)
#
# Writes a header, under the current binary directory, with each file as a null-terminated array:
# page.css becomes page_css. It is made while configuring, so that linters find it before any build,
# and a change to a file configures again.
function(weft_embed header)
  set(text "#pragma once\n")
  foreach(path IN LISTS ARGN)
    cmake_path(GET path FILENAME name)
    string(MAKE_C_IDENTIFIER ${name} name)
    file(READ ${path} bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(APPEND text "static const unsigned char ${name}[] = {${bytes}0};\n")
  endforeach()
  file(CONFIGURE OUTPUT ${header} CONTENT "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
endfunction()
