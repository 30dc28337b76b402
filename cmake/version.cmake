# Reads `ow_version` from the public header, and derives what must match for a program to run.
set(header ${CMAKE_CURRENT_LIST_DIR}/../include/outwait/version.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(STRINGS ${header} lines REGEX "^#define OW_VERSION_(MAJOR|MINOR|PATCH) ")
string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
list(JOIN numbers . ow_version)

string(REGEX MATCH "^0\\.[0-9]+|^[0-9]+" ow_soversion ${ow_version})
if(ow_version VERSION_LESS 1)
  set(ow_compatibility SameMinorVersion)
else()
  set(ow_compatibility SameMajorVersion)
endif()
