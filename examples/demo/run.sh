#!/usr/bin/env bash
# Runs the demo beside its mock services, until either stops. Arguments go to the demo.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
build=${BUILD_DIR:-$here/../../build}

# With an empty environment, so that settings meant for the demo do not reach them.
env -i "$build/demo-services" --config /dev/null --log.level warn --diagnostics.port off &
services=$!
# The views are read from their directory, so that a change to one shows on the next request.
"$build/demo" --config "$here/outwait.ini" --views.folder "$here/views" --views.reload on \
    --database.store.url "sqlite:$build/demo.db" --diagnostics.port 8082 "$@" &
demo=$!

trap 'kill "$demo" "$services" 2>/dev/null || true; wait' EXIT
trap 'exit 0' INT TERM
echo "Open the addresses below in a browser: 'listening' is the demo, and 'diagnostics' its dashboard."
echo "Ctrl-C stops the demo."
wait -n
