# A user's project, which tests/install/run builds against an installed weft.
cmake_minimum_required(VERSION 3.21)
project(consumer C)

find_package(weft-shmem 0.1 REQUIRED)
add_executable(ring ring.c)
target_link_libraries(ring PRIVATE weft::shmem)
