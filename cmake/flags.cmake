# Build types, warnings, sanitizers and link-time optimization.
include(CheckIPOSupported)

set(CMAKE_C_STANDARD 23)
set(CMAKE_CXX_STANDARD 26)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
  endif()
else()
  # The build type is the parent's to choose. Where it has none, only our own files are optimized.
  add_compile_options("$<$<CONFIG:>:-O2;-DNDEBUG>")
endif()

if(OW_SANITIZE)
  if(OW_SANITIZE STREQUAL "address")
    # The vptr check calls fcntl, and aborts when the fault tests make that fail.
    set(sanitizer -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  elseif(OW_SANITIZE STREQUAL "thread")
    set(sanitizer -fsanitize=thread)
  else()
    message(FATAL_ERROR "OW_SANITIZE is \"${OW_SANITIZE}\"; it must be address, thread or empty")
  endif()
  add_compile_options(${sanitizer} -O1 -fno-omit-frame-pointer -UNDEBUG)
  add_link_options(${sanitizer})
endif()

if(OW_FUZZ)
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=fuzzer-no-link>)
endif()

# The API's option structs rely on omitted fields being zero.
set(ow_warnings -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wvla
  -Wno-missing-field-initializers)
set(ow_c_warnings ${ow_warnings} -Wstrict-prototypes -Wmissing-prototypes)

function(ow_warn target)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:C>:${ow_c_warnings}>"
    "$<$<COMPILE_LANGUAGE:CXX>:${ow_warnings}>"
    $<$<BOOL:${OW_WERROR}>:-Werror>)
endfunction()

# Only GCC's objects can hold machine code beside the optimizer's, so that one archive also serves
# links made without it: other compilers, and tests, whose --wrap it would defeat.
set(ow_lto OFF)
if(OW_LTO AND NOT OW_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug"
   AND CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  if(NOT DEFINED OW_HAVE_LTO)
    check_ipo_supported(RESULT supported LANGUAGES C CXX)
    set(OW_HAVE_LTO ${supported} CACHE INTERNAL "The toolchain can optimize at link time")
  endif()
  set(ow_lto ${OW_HAVE_LTO})
endif()

function(ow_optimize_at_link target)
  if(ow_lto)
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:C,CXX>:-flto=auto;-ffat-lto-objects>")
    target_link_options(${target} PRIVATE -flto=auto)
  endif()
endfunction()

function(ow_link_plainly target)
  if(ow_lto)
    target_link_options(${target} PRIVATE -fno-lto)
  endif()
endfunction()
