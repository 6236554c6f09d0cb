find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

weft_add_test(NAME cli.run
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_run.py
  ENVIRONMENT WEFT=$<TARGET_FILE:weft> WEFT_VERSION=${PROJECT_VERSION}
    WEFT_OPEN_MPI_VERSION=${WEFT_OPEN_MPI_VERSION})

set(report_environment WEFT=$<TARGET_FILE:weft> PYTHONDONTWRITEBYTECODE=1)
weft_add_test(NAME cli.report ENVIRONMENT ${report_environment}
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_report.py)
# The test presets leave this one out.
weft_add_test(NAME cli.page LABELS browser TIMEOUT 400 ENVIRONMENT ${report_environment}
  COMMAND ${WEFT_CLUSTER} run 1 ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_page.py)

add_executable(mock-job mock_job.c)
target_link_libraries(mock-job PRIVATE weft-engine)
weft_add_test(NAME cli.large_jobs ENVIRONMENT ${report_environment}
  COMMAND ${WEFT_CLUSTER} run 1 ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_large_jobs.py
    $<TARGET_FILE:mock-job>)

weft_add_test(NAME cli.host PROCESSORS 2 ENVIRONMENT WEFT=$<TARGET_FILE:weft>
  COMMAND ${WEFT_CLUSTER} run 1 ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_host.py)

find_program(WEFT_PMIX_LAUNCHER NAMES mpirun.openmpi orterun)
find_program(WEFT_NFT nft PATHS /usr/sbin /sbin)
if(pmix_FOUND AND WEFT_PMIX_LAUNCHER AND WEFT_NFT)
  weft_add_test(NAME cli.cluster PROCESSORS 2 TIMEOUT 300
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_cluster.py
    ENVIRONMENT WEFT=$<TARGET_FILE:weft> MPIEXEC=${WEFT_PMIX_LAUNCHER})
else()
  weft_add_test(NAME cli.cluster
    COMMAND sh -c "echo 'skipped: it needs PMIx, Open MPI and nftables'; exit 77")
endif()
