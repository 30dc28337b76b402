#!/bin/sh
# Usage: format.sh CLANG_FORMAT_OPTION...
# Versions of clang-format disagree about macros, so one version defines the layout.
set -eu
scripts/sources.sh '*.c' '*.h' '*.cpp' | xargs clang-format-22 "$@"
