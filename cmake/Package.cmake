# What is installed beside the programs and libraries, and the Debian package of it all.

install(FILES README.md LICENSE DESTINATION share/doc/weft)
install(DIRECTORY docs DESTINATION share/doc/weft)

if(TARGET weft-shmem)
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(weft-shmem-config-version.cmake COMPATIBILITY SameMajorVersion)
  configure_package_config_file(cmake/weft-shmem-config.cmake.in weft-shmem-config.cmake
    INSTALL_DESTINATION lib/cmake/weft-shmem)
  install(FILES
    ${PROJECT_BINARY_DIR}/weft-shmem-config.cmake
    ${PROJECT_BINARY_DIR}/weft-shmem-config-version.cmake
    DESTINATION lib/cmake/weft-shmem)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "the weft contributors")
set(CPACK_PACKAGE_DESCRIPTION
  "A libfabric provider that runs MPI programs unchanged over shared memory and
TCP, an OpenSHMEM library, and a command to start and diagnose jobs.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "openmpi-bin, libfabric-bin")

set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/StagePackage.cmake)
if(TARGET weft-fi)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libfabric1 (>= 1.17)") # its symbols alone would admit older ones
  set(CPACK_WEFT_PROVIDER ${WEFT_PROVIDER_DIR}/libweft-fi.so)
  set(CPACK_WEFT_LIBFABRIC_DIR ${libfabric_LIBDIR}/libfabric)
endif()
include(CPack)
