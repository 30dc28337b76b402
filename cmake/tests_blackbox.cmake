# tests/blackbox/test_NAME.py is the test blackbox/NAME. It drives the programs from outside, and
# build/tests/APP, which is built from tests/apps/APP.c with the public API alone.
file(GLOB sources CONFIGURE_DEPENDS tests/apps/*.c)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  ow_test_program(app_${name} ${name} ${source})
  target_link_libraries(app_${name} PRIVATE outwait m Threads::Threads)
endforeach()
outwait_embed(app_files test_files tests/data/embedded)

find_program(OW_PYTHON python3)
if(NOT OW_PYTHON)
  ow_test_missing(python3 blackbox)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS tests/blackbox/test_*.py)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM module)
  string(REGEX REPLACE "^test_" "blackbox/" name ${module})
  ow_test(${name} blackbox 300 ${OW_PYTHON} -m unittest -v ${module})
  set_tests_properties(${name} PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/blackbox)
  set_property(TEST ${name} APPEND PROPERTY
    ENVIRONMENT BUILD_DIR=${PROJECT_BINARY_DIR} SANITIZE=${OW_SANITIZE} PYTHONDONTWRITEBYTECODE=1)
endforeach()
