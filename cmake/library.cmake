# What the core and the drivers have in common. Each is compiled once, as a static library, and
# shared.cmake links the same objects again.

# These two reach users' builds through the targets, the CMake package and pkg-config.
# A frame larger than a page could otherwise step over the guard of a task's stack.
set(ow_public_compile_flags -fstack-clash-protection)
# Lazy binding saves every vector register, which would touch a second page of each task's stack.
set(ow_public_link_flags -Wl,-z,now)

# A project in C alone links with the C compiler, which leaves this out.
set(ow_cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER ow_cxx_runtime INCLUDE REGEX "c\\+\\+")
list(TRANSFORM ow_cxx_runtime PREPEND -l)

# Builds `target`, also known as outwait::`name`, from the sources that follow.
function(ow_library target name)
  add_library(${target} STATIC ${ARGN})
  add_library(outwait::${name} ALIAS ${target})
  ow_warn(${target})
  ow_optimize_at_link(${target})
  # The linker decides what is exported (see exports.cmake), and cannot export a hidden symbol.
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET default)
  target_include_directories(${target} PRIVATE src)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:C,CXX>:-ftls-model=initial-exec;-fno-semantic-interposition>")
  # Exception handling would need symbols that only the compiler's own libstdc++ has, and programs
  # must run with the system's.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions>)
  target_link_libraries(${target} PRIVATE ${ow_dependencies})
endfunction()
