# Writes `map`, the version script for the shared form of `archive`. It exports what `headers`
# declare with OW_API, and the internal symbols that the drivers in `users` really refer to.
# Those get a private version that names the exact release, so the loader refuses a driver of
# another release, whose idea of the core's structs may differ.
cmake_minimum_required(VERSION 4.4)

function(list_symbols out)
  execute_process(COMMAND ${nm} --portability --extern-only ${ARGN}
    OUTPUT_VARIABLE table ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "\now_[a-z0-9_]+ " lines "${table}")
  string(REGEX MATCHALL "ow_[a-z0-9_]+" names "${lines}")
  set(${out} ${names} PARENT_SCOPE)
endfunction()

set(declared "")
foreach(header IN LISTS headers)
  file(READ ${header} text)
  string(REGEX MATCHALL "\nOW_API[^;]*" declarations "${text}")
  string(REGEX MATCHALL "ow_[a-z0-9_]+[(,;]" names "${declarations};")
  string(REGEX MATCHALL "ow_[a-z0-9_]+" names "${names}")
  list(APPEND declared ${names})
endforeach()

set(referenced "")
if(users)
  list_symbols(referenced --undefined-only ${users})
endif()

list_symbols(defined --defined-only ${archive})
foreach(name IN LISTS defined)
  if(name IN_LIST declared)
    string(APPEND public "    ${name};\n")
  elseif(name IN_LIST referenced)
    string(APPEND private "    ${name};\n")
  endif()
endforeach()

file(WRITE ${map} "OUTWAIT_${soversion} {\n  global:\n${public}  local: *;\n};\n")
if(private)
  file(APPEND ${map} "OUTWAIT_PRIVATE_${version} {\n  global:\n${private}};\n")
endif()
