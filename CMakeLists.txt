cmake_minimum_required(VERSION 4.4)
include(cmake/version.cmake)
project(outwait VERSION ${ow_version} LANGUAGES C CXX ASM
  DESCRIPTION "C framework for web services that mostly wait")

option(OW_WERROR "Treat warnings as errors" OFF)
option(OW_LTO "Optimize at link time, where the compiler and the build type allow it"
  ${PROJECT_IS_TOP_LEVEL})
option(OW_FUZZ "Build for libFuzzer, which needs clang" OFF)
set(OW_SANITIZE "" CACHE STRING "Sanitizer: address (which includes undefined) or thread")
set(OW_DRIVERS "sqlite;postgres;redis" CACHE STRING "Drivers to build, if their libraries are found")

include(cmake/compiler.cmake)
include(cmake/flags.cmake)
include(cmake/dependencies.cmake)
include(cmake/embed.cmake)
include(cmake/library.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c src/*.cpp src/*.S)
list(FILTER sources EXCLUDE REGEX "/src/(drivers|web/filters)/(postgres|redis|sqlite)/[^/]*$")
ow_library(outwait outwait ${sources} ${llhttp_objects})
outwait_embed(outwait ow_dashboard src/observe/diagnostics/dashboard)
target_include_directories(outwait PUBLIC include)
target_compile_features(outwait PUBLIC c_std_23)
target_compile_options(outwait PUBLIC "$<$<COMPILE_LANGUAGE:C,CXX>:${ow_public_compile_flags}>")
target_link_libraries(outwait INTERFACE ${ow_cxx_runtime})
target_link_options(outwait PUBLIC ${ow_public_link_flags})

include(cmake/drivers.cmake)

# A project that includes this one gets the static libraries and outwait_embed, and nothing else.
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/shared.cmake)
  include(cmake/install.cmake)
  include(cmake/package.cmake)
  include(cmake/programs.cmake)
  include(cmake/tests.cmake)
endif()
