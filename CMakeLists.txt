cmake_minimum_required(VERSION 3.21)
project(weft VERSION 0.1.0 LANGUAGES C)

option(BUILD_TESTING "Build the tests" ON)
option(WEFT_WERROR "Treat compiler warnings as errors" OFF)
set(WEFT_SANITIZE "" CACHE STRING "A list for -fsanitize=, such as address,undefined")

include(cmake/Compiler.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(libfabric REQUIRED IMPORTED_TARGET libfabric>=1.17)
pkg_check_modules(libsodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)

# The build tree has the layout of an install, so `weft` finds its provider in both.
set(WEFT_PROVIDER_DIR lib/libfabric)

add_subdirectory(src)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
