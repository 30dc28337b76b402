#!/bin/sh
# Usage: lint.sh BUILD_DIR
# Runs every static check, and fails at the end if any did. BUILD_DIR is configured for clang.
set -u
build=$1
failed=

run_check() {
    name=$1
    shift
    echo "Checking $name"
    "$@" || failed="$failed $name"
}

# A clean file prints only a count of the warnings that were hidden in system headers.
run_clang_tidy() {
    report=$(scripts/sources.sh '*.c' '*.cpp' | grep -v '^cmake/' |
        xargs -P "$(nproc)" -n 1 clang-tidy-22 --quiet -p "$build" 2>&1) && return
    echo "$report" | grep -Ev '^[0-9]+ warnings? generated'
    return 1
}

run_on_sources() {
    pattern=$1
    shift
    scripts/sources.sh "$pattern" | xargs -r "$@"
}

check_types() {
    scripts/sources.sh '*.py' | grep -v '^tests/' | xargs -r mypy --strict --cache-dir "$build/mypy"
}

run_check format scripts/format.sh --dry-run --Werror
run_check layers scripts/check-layers.sh
run_check documentation scripts/check-documented.sh include/outwait/*.h
run_check flake8 run_on_sources '*.py' flake8
run_check mypy check_types
run_check shellcheck run_on_sources '*.sh' shellcheck .ci/run
run_check clang-tidy run_clang_tidy

if [ -n "$failed" ]; then
    echo "Failed:$failed" >&2
    exit 1
fi
