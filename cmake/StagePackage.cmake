# Run by CPack on the staged files: adds what a system package has and a movable install must not.

set(root ${CPACK_TEMPORARY_DIRECTORY})
set(prefix ${root}${CPACK_PACKAGING_INSTALL_PREFIX})

# A link in libfabric's own directory, where it looks when FI_PROVIDER_PATH is unset.
set(provider ${prefix}/${CPACK_WEFT_PROVIDER})
set(directory ${root}${CPACK_WEFT_LIBFABRIC_DIR})
if(CPACK_WEFT_PROVIDER AND NOT EXISTS ${directory}/libweft-fi.so)
  file(MAKE_DIRECTORY ${directory})
  file(RELATIVE_PATH target ${directory} ${provider})
  file(CREATE_LINK ${target} ${directory}/libweft-fi.so SYMBOLIC)
endif()

file(GLOB pages ${prefix}/share/man/man?/*)
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
