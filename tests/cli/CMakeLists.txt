find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

get_target_property(definitions weft COMPILE_DEFINITIONS)
list(FILTER definitions INCLUDE REGEX "^WEFT_OPEN_MPI_VERSION=")
string(REPLACE "\"" "" open_mpi_version "${definitions}")

weft_add_test(NAME cli.run
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_run.py
  ENVIRONMENT WEFT=$<TARGET_FILE:weft> WEFT_VERSION=${PROJECT_VERSION} ${open_mpi_version})

set(report_environment WEFT=$<TARGET_FILE:weft> PYTHONDONTWRITEBYTECODE=1)
weft_add_test(NAME cli.report ENVIRONMENT ${report_environment}
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_report.py)
# The test presets leave this one out.
weft_add_test(NAME cli.page LABELS browser TIMEOUT 180 ENVIRONMENT ${report_environment}
  COMMAND ${WEFT_CLUSTER} run 1 ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_page.py)
