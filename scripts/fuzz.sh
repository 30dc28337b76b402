#!/bin/sh
# Usage: fuzz.sh BUILD_DIR SECONDS [NAME...]
# Runs each named fuzz target, or all of them, and fails at the end if any found something.
set -u
build=$1
seconds=$2
shift 2
[ $# -gt 0 ] || set -- tests/fuzz/*_fuzz.c
failed=

for target; do
    name=$(basename "$target" _fuzz.c)
    corpus=$build/corpus/$name
    mkdir -p "$corpus"
    echo "Fuzzing $name for $seconds s"
    if "$build/tests/${name}_fuzz" -max_total_time="$seconds" \
        -max_len=4096 -timeout=60 -artifact_prefix="$build/$name-" "$corpus" 2>"$corpus.log"; then
        tail -n 1 "$corpus.log"
    else
        grep -av '^#[0-9]\|NEW_FUNC' "$corpus.log" >&2
        failed="$failed $name"
    fi
done

if [ -n "$failed" ]; then
    echo "Failed:$failed" >&2
    exit 1
fi
