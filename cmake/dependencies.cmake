# Finds the system's libraries, as targets named dep::NAME, and lists them in `ow_dependencies`.
# One message names every missing package. scripts/packages.txt has the same names.
# One ow_require line is enough: the installed files and the package are derived from the list.
include(CheckSymbolExists)

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

# Defines dep::`name` if `header` and every library named after it are found.
function(ow_find name header)
  find_path(OW_INCLUDE_${name} ${header} PATH_SUFFIXES postgresql)
  if(NOT OW_INCLUDE_${name})
    return()
  endif()
  set(paths "")
  foreach(library IN LISTS ARGN)
    find_library(OW_LIBRARY_${library} ${library})
    if(NOT OW_LIBRARY_${library})
      return()
    endif()
    list(APPEND paths ${OW_LIBRARY_${library}})
  endforeach()
  add_library(dep::${name} INTERFACE IMPORTED)
  target_include_directories(dep::${name} INTERFACE ${OW_INCLUDE_${name}})
  target_link_libraries(dep::${name} INTERFACE ${paths})
endfunction()

macro(ow_require name package header)
  if(NOT TARGET dep::${name})
    ow_find(${name} ${header} ${ARGN})
  endif()
  if(TARGET dep::${name})
    list(APPEND ow_dependencies dep::${name})
  else()
    string(APPEND missing "  ${name} (${header}): install ${package}\n")
  endif()
endmacro()

set(ow_dependencies Threads::Threads m)
set(missing "")
include(${CMAKE_CURRENT_LIST_DIR}/llhttp.cmake)
ow_require(llhttp "libllhttp-dev, or node-llhttp where there is none" llhttp.h llhttp)
ow_require(openssl "libssl-dev, 3.0 or later" openssl/core_names.h ssl crypto)
ow_require(libcrypt libcrypt-dev crypt.h crypt)
ow_require(nghttp2 libnghttp2-dev nghttp2/nghttp2.h nghttp2)
ow_require(wslay libwslay-dev wslay/wslay.h wslay)
ow_require(c-ares libc-ares-dev ares.h cares)
ow_require(uriparser liburiparser-dev uriparser/Uri.h uriparser)
ow_require(simdjson libsimdjson-dev simdjson.h simdjson)
ow_require(expat libexpat1-dev expat.h expat)
ow_require(inih libinih-dev ini.h inih)
ow_require(libsystemd libsystemd-dev systemd/sd-daemon.h systemd)
ow_require(uthash uthash-dev uthash.h)
ow_require(zlib zlib1g-dev zlib.h z)
ow_require(libdw libdw-dev elfutils/libdwfl.h dw)
if(missing)
  message(FATAL_ERROR "Libraries are missing (the packages are Debian's and Ubuntu's):\n${missing}")
endif()

# Distributions build simdjson with this, and it changes the layout of the parser.
target_compile_definitions(dep::simdjson INTERFACE SIMDJSON_THREADS_ENABLED=1)

# Without this nghttp2 lets a client send a head that never ends. Debian 12 has it as a fix to 1.52.
set(CMAKE_REQUIRED_LIBRARIES dep::nghttp2)
check_symbol_exists(nghttp2_option_set_max_continuations nghttp2/nghttp2.h OW_HAVE_NGHTTP2_LIMITS)
unset(CMAKE_REQUIRED_LIBRARIES)
if(NOT OW_HAVE_NGHTTP2_LIMITS)
  unset(OW_HAVE_NGHTTP2_LIMITS CACHE)
  message(FATAL_ERROR "${OW_LIBRARY_nghttp2} lacks the fix for CVE-2024-28182. Install the "
    "security updates of libnghttp2-dev, or version 1.61 or later.")
endif()

# Without these variables inih silently cuts long lines, and values at " ;".
set(CMAKE_REQUIRED_LIBRARIES dep::inih)
check_symbol_exists(ini_allow_inline_comments ini.h OW_HAVE_INIH_VARIABLES)
unset(CMAKE_REQUIRED_LIBRARIES)
if(NOT OW_HAVE_INIH_VARIABLES)
  unset(OW_HAVE_INIH_VARIABLES CACHE)
  message(FATAL_ERROR "${OW_LIBRARY_inih} lacks the ini_* variables that set its options at run "
    "time. Install Debian's or Ubuntu's libinih-dev, which has them.")
endif()
