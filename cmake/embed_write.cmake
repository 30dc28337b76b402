# The script behind outwait_embed: writes `source`, which defines `symbol`, from `directory`.
cmake_minimum_required(VERSION 4.4)

# A name may hold ; or [, which would break a list, so names are listed in hexadecimal. That also
# sorts as their bytes do. The variable path_HEX is each one's path.
function(find_names out)
  string(REGEX REPLACE "([[*?])" "[\\1]" pattern "${directory}")
  file(GLOB_RECURSE rest FOLLOW_SYMLINKS "${pattern}/*")
  set(separator ";${directory}/")
  string(LENGTH "${separator}" skip)
  string(PREPEND rest ";")
  set(names "")
  while(NOT rest STREQUAL "" AND NOT rest STREQUAL ";")
    string(SUBSTRING "${rest}" ${skip} -1 rest)
    string(FIND "${rest}" "${separator}" end)
    string(SUBSTRING "${rest}" 0 ${end} name)
    string(LENGTH "${name}" end)
    string(SUBSTRING "${rest}" ${end} -1 rest)
    string(REPLACE "/.well-known/" "/" visible "/${name}")
    if(NOT visible MATCHES "/\\.|~$|/#[^/]*#$|\\.(bak|orig|swp)$")
      string(HEX "${name}" hex)
      list(APPEND names ${hex})
      set(path_${hex} "${directory}/${name}" PARENT_SCOPE)
    endif()
  endwhile()
  list(SORT names)
  set(${out} "${names}" PARENT_SCOPE)
endfunction()

find_names(names)
file(SHA256 "${CMAKE_CURRENT_LIST_FILE}" summary)
string(SHA256 summary "${summary} ${directory}")
foreach(name IN LISTS names)
  file(SHA256 "${path_${name}}" hash_${name})
  string(SHA256 summary "${summary} ${name} ${hash_${name}}")
endforeach()

set(heading "/* Made by outwait_embed: ${summary} */")
if(EXISTS "${source}")
  file(STRINGS "${source}" old_heading LIMIT_COUNT 1)
  if(old_heading STREQUAL heading)
    return()
  endif()
endif()

# #embed has no escapes, so each file is read through a link that is named by its hash.
cmake_path(REPLACE_EXTENSION source links OUTPUT_VARIABLE link_directory)
file(REMOVE_RECURSE "${link_directory}")
file(MAKE_DIRECTORY "${link_directory}")
set(draft "${source}.draft")
file(WRITE "${draft}" "${heading}
#include <outwait/files.h>
static const ow_embedded_file files[] = {
")
foreach(name IN LISTS names)
  file(CREATE_LINK "${path_${name}}" "${link_directory}/${hash_${name}}" SYMBOLIC)
  file(SIZE "${path_${name}}" size)
  string(REGEX REPLACE ".." "\\\\x\\0" escaped_name ${name})
  string(SUBSTRING ${hash_${name}} 0 16 hash)
  file(APPEND "${draft}" "    {\"${escaped_name}\", {(const char *)(const unsigned char[${size} + 1]){
#embed \"${symbol}.links/${hash_${name}}\"
    }, ${size}}, 0x${hash}u},
")
endforeach()
list(LENGTH names count)
file(APPEND "${draft}" "    {}, /* C has no empty arrays */
};
extern const ow_embedded ${symbol};
const ow_embedded ${symbol} = {files, ${count}};
")
file(RENAME "${draft}" "${source}")
