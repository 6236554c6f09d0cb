# weft_optional(MODULE[>=VERSION] part package)
#
# Looks for a pkg-config module that only `part` needs. Sets MODULE_FOUND and defines
# PkgConfig::MODULE, or else says what is left out and which Debian package would bring it back.
function(weft_optional requirement part package)
  string(REGEX REPLACE ">=.*" "" module ${requirement})
  pkg_check_modules(${module} QUIET IMPORTED_TARGET GLOBAL ${requirement})
  if(NOT ${module}_FOUND)
    message(WARNING
      "${part} is left out, because pkg-config finds no ${requirement} (Debian: ${package})")
  endif()
endfunction()
