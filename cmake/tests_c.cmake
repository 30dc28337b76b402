# tests/DIR/NAME_test.c is the cmocka program build/tests/DIR_NAME_test, and the test DIR/NAME.

function(ow_include_internals target)
  target_include_directories(${target} PRIVATE src tests)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_link_libraries(${target} PRIVATE outwait ${ow_dependencies})
endfunction()

# Gives `target` a --wrap for each symbol on a line of `source` like /* wrap: malloc madvise */.
function(ow_wrap_symbols target visibility source)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(STRINGS ${source} lines REGEX "^/\\* wrap: .* \\*/$")
  string(REPLACE "/* wrap:" "" lines "${lines}")
  string(REGEX MATCHALL "[A-Za-z0-9_]+" symbols "${lines}")
  list(TRANSFORM symbols PREPEND "LINKER:--wrap=")
  target_link_options(${target} ${visibility} ${symbols})
endfunction()

# This one needs no cmocka, so that scripts/test-aarch64.sh can cross-compile it too.
file(GLOB switch CONFIGURE_DEPENDS tests/cross/switch.c)
if(switch)
  ow_add_test_program(cross_switch cross_switch ${switch})
  ow_include_internals(cross_switch)
  ow_test(cross/switch c 120 cross_switch)
endif()

# Only that script runs this one. It is here for `make lint`.
add_library(cross_backtrace OBJECT EXCLUDE_FROM_ALL tests/cross/backtrace.c)
ow_include_internals(cross_backtrace)

# `make conformance` runs this one, on data that is not part of the project.
ow_add_test_program(conformance_mustache conformance_mustache tests/conformance/mustache.c)
ow_include_internals(conformance_mustache)

# For blackbox/templates, which checks views with a parser other than ours.
ow_add_test_program(template_driver template_driver tests/format/template_driver.c)
ow_include_internals(template_driver)

ow_find(cmocka cmocka.h cmocka)
if(NOT TARGET dep::cmocka)
  ow_add_missing_package_test(libcmocka-dev c)
  return()
endif()

# A __wrap_ function is known only to the linker, so nothing declares it.
set(wrap_warnings $<$<COMPILE_LANGUAGE:C>:-Wno-missing-prototypes>)

set(support "")
file(GLOB sources CONFIGURE_DEPENDS tests/support/*.c)
list(FILTER sources EXCLUDE REGEX "_test\\.c$")
if(sources)
  set(support test_support)
  add_library(test_support OBJECT ${sources})
  ow_warn(test_support)
  ow_include_internals(test_support)
  target_compile_options(test_support PRIVATE ${wrap_warnings})
  target_link_libraries(test_support PRIVATE dep::cmocka)
  foreach(source IN LISTS sources)
    ow_wrap_symbols(test_support INTERFACE ${source})
  endforeach()
endif()

file(GLOB sources CONFIGURE_DEPENDS tests/*/*_test.c)
foreach(source IN LISTS sources)
  string(REGEX MATCH "([^/]+)/([^/]+)_test\\.c$" _ ${source})
  set(name ${CMAKE_MATCH_1}/${CMAKE_MATCH_2})
  set(target ${CMAKE_MATCH_1}_${CMAKE_MATCH_2}_test)
  if(name MATCHES "^drivers/(sqlite|postgres|redis)")
    if(NOT CMAKE_MATCH_1 IN_LIST ow_drivers)
      continue()
    endif()
  endif()
  ow_add_test_program(${target} ${target} ${source})
  ow_include_internals(${target})
  ow_wrap_symbols(${target} PRIVATE ${source})
  target_compile_options(${target} PRIVATE ${wrap_warnings})
  target_link_libraries(${target} PRIVATE dep::cmocka ${support})
  if(name MATCHES "^drivers/")
    ow_link_drivers(${target})
  endif()
  ow_test(${name} c 120 ${target})
endforeach()

target_compile_options(runtime_symbolizer_test PRIVATE -g)

if(TARGET outwait::redis)
  target_sources(drivers_redis_test PRIVATE examples/descriptor/pop.c)
  target_link_libraries(drivers_redis_test PRIVATE outwait::redis dep::redis)
endif()
