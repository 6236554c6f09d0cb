# The language, warnings, optimisation and sanitizers of every target.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE WEFT_VERSION="${PROJECT_VERSION}"
  WEFT_VERSION_MAJOR=${PROJECT_VERSION_MAJOR} WEFT_VERSION_MINOR=${PROJECT_VERSION_MINOR})
add_compile_options(-Wall -Wextra $<$<BOOL:${WEFT_WERROR}>:-Werror>)

if(WEFT_SANITIZE)
  add_compile_options(-fsanitize=${WEFT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${WEFT_SANITIZE})
  if(WEFT_SANITIZE MATCHES thread AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    # GCC warns of every fence, since ThreadSanitizer does not model them. Ours order memory
    # between processes, which it cannot see in any case.
    add_compile_options(-Wno-tsan)
  endif()
elseif(NOT CMAKE_BUILD_TYPE STREQUAL Debug AND NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  if(NOT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
    message(WARNING "This toolchain has no link-time optimisation: small messages will be slower")
  endif()
endif()
