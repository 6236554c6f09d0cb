find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

weft_add_test(NAME cli.run
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_run.py
  ENVIRONMENT WEFT=$<TARGET_FILE:weft> WEFT_VERSION=${PROJECT_VERSION})
