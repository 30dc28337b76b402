# The shared libraries, linked from the static ones' objects. `libraries` builds all that is
# installed; the everyday `programs` does not need it.
add_custom_target(libraries)

list(TRANSFORM ow_drivers REPLACE ".+" "$<TARGET_FILE:outwait_\\0>" OUTPUT_VARIABLE driver_archives)
file(GLOB public_headers CONFIGURE_DEPENDS include/outwait/*.h)

# Builds `target`_shared. `users` are the archives that may use its internal symbols.
function(ow_shared target users)
  set(shared ${target}_shared)
  set(map ${PROJECT_BINARY_DIR}/${target}.map)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.cmake)
  add_custom_command(OUTPUT ${map}
    COMMAND ${CMAKE_COMMAND} -Dnm=${CMAKE_NM} -Darchive=$<TARGET_FILE:${target}> "-Dusers=${users}"
            "-Dheaders=${public_headers}" -Dsoversion=${ow_soversion} -Dversion=${ow_version}
            -Dmap=${map} -P ${script}
    DEPENDS ${target} ${users} ${public_headers} ${script} VERBATIM)

  add_library(${shared} SHARED $<TARGET_OBJECTS:${target}> ${map} ${ARGN})
  set_target_properties(${shared} PROPERTIES OUTPUT_NAME ${target} LINKER_LANGUAGE CXX
    VERSION ${ow_version} SOVERSION ${ow_soversion} LINK_DEPENDS ${map})
  ow_optimize_at_link(${shared})
  target_link_libraries(${shared} PRIVATE ${ow_dependencies})
  target_link_options(${shared} PRIVATE ${ow_public_link_flags}
    LINKER:--version-script=${map},-Bsymbolic-functions,--as-needed,-z,relro
    # Clang leaves a sanitizer's runtime for the program to supply.
    $<$<NOT:$<BOOL:${OW_SANITIZE}>>:LINKER:--no-undefined>)
  add_dependencies(${shared} ${target})
  add_dependencies(libraries ${shared})
endfunction()

ow_shared(outwait "${driver_archives}" ${llhttp_objects})
foreach(name IN LISTS ow_drivers)
  ow_shared(outwait_${name} "")
  target_link_libraries(outwait_${name}_shared PRIVATE outwait_shared dep::${name})
endforeach()
