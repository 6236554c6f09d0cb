cmake_minimum_required(VERSION 3.21)
project(weft VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "Fast messages for parallel jobs on machines without RDMA")

option(BUILD_TESTING "Build the tests" ON)
option(WEFT_WERROR "Treat compiler warnings as errors" OFF)
set(WEFT_SANITIZE "" CACHE STRING "A list for -fsanitize=, such as address,undefined")

include(cmake/Compiler.cmake)
include(cmake/Optional.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(libsodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(libcrypto REQUIRED IMPORTED_TARGET libcrypto>=3)

# The build tree has the layout of an install, so `weft` finds its provider in both.
set(WEFT_PROVIDER_DIR lib/libfabric)

add_subdirectory(src)
add_subdirectory(man)
include(cmake/Package.cmake)

if(BUILD_TESTING)
  weft_optional(cmocka "The test suite" libcmocka-dev)
  if(NOT TARGET weft-fi OR NOT TARGET weft)
    message(WARNING "The test suite is left out, because it needs the provider and the command")
  elseif(cmocka_FOUND)
    enable_testing()
    add_subdirectory(tests)
  endif()
endif()
