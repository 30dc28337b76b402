# `make package`: one .deb of all that is installed.
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "The Outwait authors" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION
  "The libraries, their headers, and the outwait command, which starts an application.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The loader may prefer the compiler's own libstdc++, which no package owns.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)

# Read by package_depends.cmake, when the package is made.
list(TRANSFORM ow_drivers PREPEND dep:: OUTPUT_VARIABLE engines)
ow_get_library_files(CPACK_OW_CORE_FILES ${ow_dependencies})
ow_get_library_files(CPACK_OW_DRIVER_FILES ${engines})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/package_depends.cmake)

# Otherwise the Makefile generator would first build every test.
set(CPACK_CMAKE_GENERATOR Ninja)
include(CPack)
