#!/bin/sh
# Usage: test-aarch64.sh [BUILD_DIR]
# Runs the code that depends on the processor on emulated AArch64. Linked statically, it needs no
# arm64 libraries.
set -eu
build=${1:-build}
mkdir -p "$build"

# Usage: run NAME SOURCES_AND_LIBRARIES...
run() {
    name=$1
    shift
    clang-22 --target=aarch64-linux-gnu -fuse-ld=lld -std=gnu23 -O2 -g -Wall -Wextra -Werror \
        -Wno-missing-field-initializers -static -Isrc -Iinclude \
        -D_GNU_SOURCE -pthread -fstack-clash-protection -ffunction-sections -Wl,--gc-sections \
        "tests/cross/$name.c" "$@" -lm -o "$build/$name-aarch64"
    timeout 120 qemu-aarch64 "$build/$name-aarch64"
    echo "tests/cross/$name.c passed on AArch64"
}

run switch src/async/context.S src/async/stack.c
run backtrace src/runtime/backtrace.c src/runtime/crash.c src/runtime/stack_sample.c \
    src/base/log/log.c src/base/log/file.c src/base/log/line.c src/base/buf.c src/base/memory/block.c \
    src/base/quote.c src/base/str.c src/base/buf_double.c src/base/buf_printf.c src/base/memory/heap.c
