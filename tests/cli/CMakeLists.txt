find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

weft_add_test(NAME cli.run
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_run.py
  ENVIRONMENT WEFT=$<TARGET_FILE:weft> WEFT_VERSION=${PROJECT_VERSION})

set(report_environment WEFT=$<TARGET_FILE:weft> PYTHONDONTWRITEBYTECODE=1)
weft_add_test(NAME cli.report ENVIRONMENT ${report_environment}
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_report.py)
# The test presets leave this one out.
weft_add_test(NAME cli.page LABELS browser TIMEOUT 180 ENVIRONMENT ${report_environment}
  COMMAND ${WEFT_CLUSTER} run 1 ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_page.py)
