# Registers every test with CTest. The `tests` target builds all that they run.
# The library builds without the tests' packages; when one is missing, a failing test names it.
enable_testing()
add_custom_target(tests)
add_dependencies(tests programs)

# Tests of running out of memory need a malloc that fails rather than aborts.
set(ow_test_environment
  ASAN_OPTIONS=allocator_may_return_null=1
  TSAN_OPTIONS=allocator_may_return_null=1:halt_on_error=1
  UBSAN_OPTIONS=print_stacktrace=1)

# The black-box tests that CI also runs under TSan.
set(ow_threaded "app_stop|blocking|blocking_stop|cache|client_http2|client_http2_nginx|diagnostics|diagnostics_inflight|files_changes|health|http2_clients|logs|loops|mixed|races|reload|server_loops|server_tls|streams|traces|upload_spool|websocket")

function(ow_test name label timeout)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES
    LABELS ${label} TIMEOUT ${timeout} ENVIRONMENT "${ow_test_environment}")
  if(label STREQUAL "c" OR name MATCHES "^blackbox/(${ow_threaded})$")
    set_property(TEST ${name} APPEND PROPERTY LABELS threads)
  endif()
endfunction()

function(ow_add_missing_package_test package label)
  message(STATUS "The ${label} tests need ${package}, which is missing")
  ow_test(${label}/packages ${label} 10 sh -c "echo 'Install ${package}' && false")
endfunction()

function(ow_add_test_program target output)
  add_executable(${target} ${ARGN})
  ow_warn(${target})
  ow_link_plainly(${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${output} RUNTIME_OUTPUT_DIRECTORY tests)
  add_dependencies(tests ${target})
endfunction()

foreach(name IN LISTS OW_DRIVERS)
  if(NOT name IN_LIST ow_drivers)
    ow_add_missing_package_test("${ow_package_${name}}" ${name})
  endif()
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/tests_c.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tests_fuzz.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tests_blackbox.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tests_compile.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tests_install.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tests_sanitizer.cmake)
