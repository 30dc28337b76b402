# The examples and the benchmark's programs. The `programs` target builds them all, and no test.
add_custom_target(programs)
add_dependencies(programs outwait)

# Builds `name` from the C files in `folder`, if there are any, with the libraries that follow.
function(ow_program name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  if(NOT sources)
    return()
  endif()
  add_executable(${name} ${sources})
  ow_warn(${name})
  ow_optimize_at_link(${name})
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_dependencies(programs ${name})
endfunction()

ow_program(hello examples/hello outwait)
ow_program(chat examples/chat outwait)
outwait_embed(chat page examples/chat/public)
ow_program(starter examples/starter/src outwait)
outwait_embed(starter views examples/starter/views)
ow_program(demo-services examples/demo/services outwait)
ow_program(probe bench/probe outwait m Threads::Threads)
ow_program(floor bench/floor dep::libuv)
# The archive holds llhttp where the system has no library of it.
ow_program(openloop bench/openloop outwait dep::llhttp m)
ow_link_drivers(probe)
outwait_embed(probe probe_views bench/probe/views)

# Only the demo needs libcurl: its blocking download stands for any library that blocks.
ow_find(curl curl/curl.h curl)
if(TARGET dep::curl AND TARGET outwait::sqlite)
  ow_program(demo examples/demo outwait::sqlite dep::curl)
  outwait_embed(demo demo_views examples/demo/views)
  outwait_embed(demo demo_assets examples/demo/assets)
  outwait_embed(demo demo_sources examples/demo)
else()
  message(WARNING "The demo is not built: install libcurl4-openssl-dev and libsqlite3-dev")
endif()

if(TARGET dep::redis)
  ow_program(descriptor examples/descriptor outwait dep::redis)
endif()

if(TARGET outwait::postgres AND TARGET outwait::redis)
  ow_program(cluster examples/cluster outwait::postgres outwait::redis)
endif()
