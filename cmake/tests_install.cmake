# tests/install/test_NAME.py is the test install/NAME, which uses Outwait from outside the checkout.
# Those named full_NAME.py take longer, and run only in `make test-full`.
# A sanitizer's libraries would need its flags in the user's build.
if(OW_SANITIZE OR NOT OW_PYTHON)
  return()
endif()
add_dependencies(tests libraries)

file(GLOB sources CONFIGURE_DEPENDS tests/install/test_*.py tests/install/full_*.py)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM module)
  string(REGEX REPLACE "^[a-z]+_" "install/" name ${module})
  set(command ${OW_PYTHON} -B -m unittest -v ${module})
  if(module MATCHES "^full_")
    ow_test(${name} full 900 ${command} CONFIGURATIONS full)
  else()
    ow_test(${name} install 300 ${command})
  endif()
  # Installing writes a manifest in the build directory.
  set_tests_properties(${name} PROPERTIES
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/install RESOURCE_LOCK install)
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT BUILD_DIR=${PROJECT_BINARY_DIR}
    BUILD_TYPE=${CMAKE_BUILD_TYPE} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/blackbox)
endforeach()
