# What `make install` copies. Every installed file finds the others by relative paths, so the
# prefix can be chosen after the build, and moved afterwards.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(staged ${PROJECT_BINARY_DIR}/install)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/outwait)

# The files of the libraries behind the dep:: targets that follow.
function(ow_get_library_files out)
  list(FILTER ARGN INCLUDE REGEX "^dep::")
  set(files "")
  foreach(dependency IN LISTS ARGN)
    get_property(more TARGET ${dependency} PROPERTY INTERFACE_LINK_LIBRARIES)
    list(APPEND files ${more})
  endforeach()
  set(${out} ${files} PARENT_SCOPE)
endfunction()

# The same as -L and -l flags, which also hold on a machine that keeps them elsewhere.
function(ow_get_link_flags out)
  ow_get_library_files(files ${ARGN})
  set(flags "")
  foreach(file IN LISTS files)
    cmake_path(GET file PARENT_PATH directory)
    cmake_path(GET file STEM name)
    if(directory AND NOT directory IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
      list(APPEND flags -L${directory})
    endif()
    string(REGEX REPLACE "^(lib|-l)" "" name ${name})
    list(APPEND flags -l${name})
  endforeach()
  set(${out} ${flags} PARENT_SCOPE)
endfunction()

# Installs NAME.pc and NAME-static.pc. With both kinds in one directory -l selects the shared
# library, even after `pkg-config --static`, so the second names the archive.
function(ow_install_pkgconfig target private)
  string(REPLACE _ - name ${target})
  list(JOIN private " " private)
  file(RELATIVE_PATH to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  set(shared_libs "Libs: -L\${libdir} -l${target}")
  set(static_libs "Libs: \${libdir}/lib${target}.a ${private}")
  foreach(kind shared static)
    string(REPLACE "-shared" "" suffix -${kind})
    if(target STREQUAL "outwait")
      string(JOIN " " cflags "Cflags: -I\${includedir}" ${ow_public_compile_flags})
      string(JOIN " " body "${cflags}\n${${kind}_libs}" ${ow_public_link_flags})
    else()
      set(body "Requires: outwait${suffix} = ${ow_version}\n${${kind}_libs}")
    endif()
    configure_file(cmake/outwait.pc.in ${staged}/${name}${suffix}.pc @ONLY)
    install(FILES ${staged}/${name}${suffix}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  endforeach()
endfunction()

# Installs both kinds of `target`, whose static one needs the flags that follow.
function(ow_install_library target name)
  install(TARGETS ${target} ${target}_shared)
  ow_install_pkgconfig(${target} "${ARGN}")
  string(JOIN " " line "_outwait_import(${name}" ${target} ${ARGN})
  set_property(GLOBAL APPEND_STRING PROPERTY OW_IMPORTS "${line})\n")
  if(ow_lto)
    # GCC would read the optimizer's sections, and fail on those of any other version of itself.
    install(CODE "
      set(archive [[${CMAKE_INSTALL_LIBDIR}/lib${target}.a]])
      cmake_path(ABSOLUTE_PATH archive BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
      execute_process(COMMAND [[${CMAKE_OBJCOPY}]] -R .gnu.lto_* -R .gnu.debuglto_*
        \"\$ENV{DESTDIR}\${archive}\" COMMAND_ERROR_IS_FATAL ANY)")
  endif()
endfunction()

ow_get_link_flags(flags ${ow_dependencies})
ow_install_library(outwait outwait ${flags} ${ow_cxx_runtime} -lm -pthread)
foreach(name IN LISTS ow_drivers)
  ow_get_link_flags(flags dep::${name})
  ow_install_library(outwait_${name} ${name} ${flags})
endforeach()

get_property(imports GLOBAL PROPERTY OW_IMPORTS)
configure_package_config_file(cmake/outwait-config.cmake.in ${staged}/outwait-config.cmake
  INSTALL_DESTINATION ${package_directory} PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR
  NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${staged}/outwait-config-version.cmake
  COMPATIBILITY ${ow_compatibility})
install(FILES ${staged}/outwait-config.cmake ${staged}/outwait-config-version.cmake
  cmake/compiler.cmake cmake/embed.cmake cmake/embed_write.cmake DESTINATION ${package_directory})

# The installed command differs from the checkout's in two lines.
file(RELATIVE_PATH to_data ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS scripts/outwait.sh)
file(READ scripts/outwait.sh command)
string(REPLACE "=../examples/starter" "=${to_data}/outwait/starter" command "${command}")
string(REPLACE "version=checkout" "version=${ow_version}" command "${command}")
file(WRITE ${staged}/outwait "${command}")
install(PROGRAMS ${staged}/outwait TYPE BIN)
install(DIRECTORY examples/starter DESTINATION ${CMAKE_INSTALL_DATADIR}/outwait
  PATTERN build EXCLUDE)

install(DIRECTORY include/ TYPE INCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
