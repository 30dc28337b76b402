# Stops the configuration if an enabled compiler is too old. It is installed, so that applications
# get the same check. scripts/check-toolchain.sh has the same versions.
block()
  set(minimum_GNU 16)
  set(minimum_Clang 22)
  foreach(language C CXX)
    set(id "${CMAKE_${language}_COMPILER_ID}")
    set(version "${CMAKE_${language}_COMPILER_VERSION}")
    if(CMAKE_${language}_COMPILER_LOADED AND NOT version VERSION_GREATER_EQUAL "${minimum_${id}}")
      message(FATAL_ERROR "Outwait needs GCC 16 or clang 22, or later, but "
        "${CMAKE_${language}_COMPILER} is ${id} ${version}. conda-forge has GCC 16, and Debian "
        "has clang-22. Set CC and CXX, and configure a new build directory.")
    endif()
  endforeach()
endblock()
