# outwait_embed(TARGET SYMBOL DIRECTORY) compiles the files under DIRECTORY into TARGET, as
# `const ow_embedded SYMBOL`. Hidden files (but for .well-known) and editors' backups are left out.
include_guard(GLOBAL)

function(outwait_embed target symbol directory)
  if(NOT symbol MATCHES "^[A-Za-z_][A-Za-z0-9_]*$")
    message(FATAL_ERROR "outwait_embed: \"${symbol}\" is not a C identifier")
  endif()
  get_filename_component(directory "${directory}" ABSOLUTE)
  if(NOT IS_DIRECTORY "${directory}")
    message(FATAL_ERROR "outwait_embed: \"${directory}\" is not a directory")
  endif()
  set(source "${CMAKE_CURRENT_BINARY_DIR}/embedded/${target}/${symbol}.c")
  # It runs at every build, and writes only on a change. A list of dependencies would miss a new
  # file or an older copy of one, and build tools cannot take every name.
  add_custom_target(${target}-embed-${symbol}
    COMMAND "${CMAKE_COMMAND}" "-Dsymbol=${symbol}" "-Ddirectory=${directory}" "-Dsource=${source}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed_write.cmake"
    BYPRODUCTS "${source}" COMMENT "Checking the files of ${symbol}" VERBATIM)
  add_dependencies(${target} ${target}-embed-${symbol})
  target_sources(${target} PRIVATE "${source}")
  target_compile_features(${target} PRIVATE c_std_23)
endfunction()
