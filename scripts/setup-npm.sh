#!/bin/sh
# Installs in build/npm the tests' tools from npm, at the versions that tests/npm pins.
set -eu
cd "$(dirname "$0")/.."
target=build/npm
! cmp -s tests/npm/package-lock.json $target/node_modules/.installed || exit 0

mkdir -p $target
cp tests/npm/package.json tests/npm/package-lock.json $target
(cd $target && npm ci --ignore-scripts --no-audit --no-fund)
cp tests/npm/package-lock.json $target/node_modules/.installed
