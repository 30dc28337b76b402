# Each driver is a library of its own, so that a program links only the engines that it uses.
# `ow_drivers` lists those that are built; one whose library is missing or old is left out.
include(CheckCSourceCompiles)

set(ow_drivers "")

# Builds outwait::`name` from src/drivers/`name` and src/web/filters/`name`, over dep::`name`.
# It needs version `min_version`, from which `header` meets the preprocessor's `condition`. The rest
# is as for ow_require.
function(ow_driver name package min_version condition header)
  set(ow_package_${name} ${package} PARENT_SCOPE)
  if(NOT name IN_LIST OW_DRIVERS)
    return()
  endif()
  ow_find(${name} ${header} ${ARGN})
  if(NOT TARGET dep::${name})
    message(NOTICE "outwait::${name} is not built: install ${package}")
    return()
  endif()
  set(CMAKE_REQUIRED_LIBRARIES dep::${name})
  check_c_source_compiles("#include <${header}>\n#if ${condition}\nint main(void) {}\n#endif"
    OW_RECENT_${name})
  if(NOT OW_RECENT_${name})
    unset(OW_RECENT_${name} CACHE)
    message(NOTICE "outwait::${name} is not built: install ${package} ${min_version} or later")
    return()
  endif()
  file(GLOB sources CONFIGURE_DEPENDS src/drivers/${name}/*.c src/web/filters/${name}/*.c)
  ow_library(outwait_${name} ${name} ${sources})
  target_link_libraries(outwait_${name} PUBLIC outwait PRIVATE dep::${name})
  if(NOT PROJECT_IS_TOP_LEVEL)
    set_target_properties(outwait_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  set(ow_drivers ${ow_drivers} ${name} PARENT_SCOPE)
endfunction()

ow_driver(sqlite libsqlite3-dev 3.37 "SQLITE_VERSION_NUMBER >= 3037000" sqlite3.h sqlite3)
ow_driver(postgres libpq-dev 15 LIBPQ_HAS_SSL_LIBRARY_DETECTION libpq-fe.h pq)
ow_driver(redis libhiredis-dev 0.14 "HIREDIS_MAJOR || HIREDIS_MINOR >= 14"
  hiredis/hiredis.h hiredis)

# Links `target` with each driver that was built, and defines WITH_SQLITE and so on to match.
function(ow_link_drivers target)
  foreach(name sqlite postgres redis)
    if(TARGET outwait::${name})
      string(TOUPPER WITH_${name} flag)
      target_link_libraries(${target} PRIVATE outwait::${name})
      target_compile_definitions(${target} PRIVATE ${flag})
    endif()
  endforeach()
endfunction()
