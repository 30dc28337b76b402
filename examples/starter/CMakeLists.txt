cmake_minimum_required(VERSION 4.4)
project(starter LANGUAGES C)

# Outwait checks that the compiler is GCC 16 or clang 22, or later.
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)

set(OUTWAIT_GIT "" CACHE STRING "A git URL to build Outwait from, in place of an installed one")
set(OUTWAIT_TAG HEAD CACHE STRING "Its tag or commit")
option(OUTWAIT_STATIC "Link an installed Outwait into the program, which then runs without it" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

if(OUTWAIT_GIT)
  include(FetchContent)
  FetchContent_Declare(outwait GIT_REPOSITORY "${OUTWAIT_GIT}" GIT_TAG "${OUTWAIT_TAG}")
  FetchContent_MakeAvailable(outwait)
else()
  find_package(outwait REQUIRED)
endif()

# All but main, so that the tests can link it too.
file(GLOB sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(starter_code STATIC ${sources})
target_include_directories(starter_code PUBLIC src)
target_compile_options(starter_code PUBLIC
  -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers)
target_link_libraries(starter_code PUBLIC outwait::outwait)
# For a database, link its driver too: outwait::sqlite, outwait::postgres or outwait::redis.
outwait_embed(starter_code views views)

add_executable(starter src/main.c)
target_link_libraries(starter PRIVATE starter_code)
install(TARGETS starter)

# Each file in tests/ is a test program.
enable_testing()
file(GLOB tests CONFIGURE_DEPENDS tests/*.c)
foreach(source IN LISTS tests)
  cmake_path(GET source STEM name)
  add_executable(starter_${name} ${source})
  target_link_libraries(starter_${name} PRIVATE starter_code)
  add_test(NAME ${name} COMMAND starter_${name})
endforeach()
