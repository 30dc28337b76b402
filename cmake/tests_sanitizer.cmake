# Shows that the sanitizer in use really reports faults here; a silent one would pass every test.
if(NOT OW_SANITIZE)
  return()
endif()

ow_add_test_program(faults faults ${CMAKE_CURRENT_LIST_DIR}/faults.c)
target_link_libraries(faults PRIVATE Threads::Threads)

function(ow_add_fault_test fault report)
  ow_test(sanitizer/${fault} c 30 faults ${fault})
  set_tests_properties(sanitizer/${fault} PROPERTIES PASS_REGULAR_EXPRESSION ${report})
endfunction()

if(OW_SANITIZE STREQUAL "thread")
  ow_add_fault_test(race "data race")
else()
  ow_add_fault_test(dangle "heap-use-after-free")
  ow_add_fault_test(leak "detected memory leaks")
  ow_add_fault_test(overflow "signed integer overflow")
endif()
