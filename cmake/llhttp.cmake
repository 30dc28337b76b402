# Defines dep::llhttp. Debian 12 and Ubuntu 22.04 have no llhttp library, only its generated
# sources in node-llhttp: those are compiled here, and `llhttp_objects` goes into our archive.
set(llhttp_objects "")
find_library(OW_LIBRARY_llhttp llhttp)
if(OW_LIBRARY_llhttp)
  return()
endif()

find_path(OW_LLHTTP_SOURCES llhttp.c PATHS ${CMAKE_SYSTEM_PREFIX_PATH} PATH_SUFFIXES share/llhttp)
find_path(OW_LLHTTP_HEADERS llhttp.h
  PATHS ${CMAKE_SYSTEM_PREFIX_PATH} PATH_SUFFIXES share/include/llhttp)
if(NOT OW_LLHTTP_SOURCES OR NOT OW_LLHTTP_HEADERS)
  return()
endif()

add_library(dep::llhttp INTERFACE IMPORTED)
target_include_directories(dep::llhttp INTERFACE ${OW_LLHTTP_HEADERS})
target_compile_definitions(dep::llhttp INTERFACE LLHTTP_STRICT_MODE=1)

add_library(outwait_llhttp OBJECT
  ${OW_LLHTTP_SOURCES}/api.c ${OW_LLHTTP_SOURCES}/http.c ${OW_LLHTTP_SOURCES}/llhttp.c)
target_link_libraries(outwait_llhttp PRIVATE dep::llhttp)
target_compile_options(outwait_llhttp PRIVATE -O3 -w)
set_target_properties(outwait_llhttp PROPERTIES POSITION_INDEPENDENT_CODE ON)
ow_optimize_at_link(outwait_llhttp)
set(llhttp_objects $<TARGET_OBJECTS:outwait_llhttp>)
