foreach(subject address buffer cipher map match pool tuner typemap)
  add_executable(test-unit-${subject} ${subject}.c)
  target_link_libraries(test-unit-${subject} PRIVATE weft-engine PkgConfig::cmocka)
  weft_add_test(NAME unit.${subject} COMMAND test-unit-${subject})
endforeach()

# Its own copy of the lock, with assertions on.
add_executable(test-unit-lock lock.c ${PROJECT_SOURCE_DIR}/src/base/lock.c)
target_compile_options(test-unit-lock PRIVATE -UNDEBUG)
target_link_libraries(test-unit-lock PRIVATE weft-engine PkgConfig::cmocka)
weft_add_test(NAME unit.lock COMMAND test-unit-lock)
