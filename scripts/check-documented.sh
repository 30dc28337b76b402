#!/bin/sh
# Usage: check-documented.sh HEADER...
# Checks that a comment comes before each public function, with no blank line between. One comment
# may cover several. Inline functions whose names end in an underscore are not public.
set -eu

awk '
    FNR == 1 || /^$/ || /^}/ || /^#(if|endif)/ { documented = 0 }
    /^\/\* / && !/clang-format|NOLINT/ { documented = 1 }
    (/^OW_API/ || (/^static inline / && !/_\(/)) && !documented {
        print FILENAME ":" FNR ": no comment documents this: " $0
        failed = 1
    }
    END { exit failed }
' "$@"
