#!/bin/sh
# Usage: check-toolchain.sh GROUP...
# Checks the tools that these groups of packages.txt need, and that Debian has only in older
# versions. cmake/compiler.cmake has the same versions.
set -eu
status=0

# Usage: report_outdated COMMAND REQUIREMENT CONDA_PACKAGES
report_outdated() {
    # shellcheck disable=SC2086 # CC and CXX may hold arguments
    found=$($1 --version 2>/dev/null | head -n 1)
    echo "Outwait needs $2, or later, but \"$1\" is ${found:-not installed}." >&2
    echo "  conda-forge has it: micromamba create -n outwait -c conda-forge $3" >&2
    status=1
}

# Usage: check_compiler COMMAND
check_compiler() {
    # shellcheck disable=SC2086
    printf '#if __clang__ ? __clang_major__ < 22 : __GNUC__ < 16\n#error\n#endif\n' |
        $1 -E -x c - >/dev/null 2>&1 && return
    report_outdated "$1" "GCC 16 or clang 22" "gcc=16 gxx=16"
    echo "  Or install Debian's clang-22, and set CC=clang-22 CXX=clang++-22." >&2
}

# Usage: check_version COMMAND NAME MINIMUM CONDA_PACKAGE
check_version() {
    version=$("$1" --version 2>/dev/null | grep -Eo '[0-9]+(\.[0-9]+)+' | head -n 1)
    printf '%s\n%s\n' "$3" "$version" | sort -CV || report_outdated "$1" "$2 $3" "$4=$3"
}

for group; do
    case $group in
    build)
        check_compiler "${CC:-cc}"
        check_compiler "${CXX:-c++}"
        check_version cmake CMake 4.4 cmake
        ;;
    test | bench) check_version node Node.js 26 nodejs ;;
    esac
done
exit $status
