#!/bin/sh
# Usage: sources.sh PATTERN...
# Lists the project's files whose names match. It does not ask git, so a tarball works too.
set -eu
for pattern; do
    for directory in include src tests examples bench scripts cmake; do
        [ ! -d "$directory" ] || find "$directory" -type f -name "$pattern"
    done
done | sort
