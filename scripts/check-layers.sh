#!/bin/sh
# Usage: check-layers.sh [BUILD_DIR]
# Checks that each directory of src/ includes only itself and the directories before it in `layers`.
# Given a finished build, it also checks undefined symbols, since a public header hides a call.
set -eu
layers='base async runtime format net http fs cache client sql drivers server web observe supervisor app testing'

find src -type f -exec awk -v layers="$layers" '
    function fail(reason) { print FILENAME ":" FNR ": " reason; failed = 1 }
    BEGIN { for (i = split(layers, names); i > 0; i--) rank[names[i]] = i }
    FNR == 1 {
        split(FILENAME, path, "/")
        own = path[2]
        if (!(own in rank)) fail("src/" own " is not in the list in scripts/check-layers.sh")
    }
    /^[ \t]*#[ \t]*include[ \t]*["<]/ {
        split($0, quoted, /["<>]/)
        name = quoted[2]
        split(name, path, "/")
        # The system has a net/ too.
        is_project_header = path[1] in rank && (getline line < ("src/" name)) >= 0
        close("src/" name)
        if (name ~ /(^|\/)\.\.?\//)
            fail("name \"" name "\" by its path from src/")
        else if (is_project_header && own in rank && rank[path[1]] > rank[own])
            fail(own " may not include \"" name "\", since " path[1] " is built on " own)
    }
    END { exit failed }
' {} +

[ $# = 1 ] || exit 0
# The objects of sources that have been moved or deleted stay in a build.
find "$1"/CMakeFiles/outwait*.dir/src -name '*.o' | while read -r object; do
    source=src/${object##*.dir/src/}
    [ ! -f "${source%.o}" ] || printf '%s\0' "$object"
done | xargs -0r nm -AgP | awk -v layers="$layers" '
    function get_layer(file, path) { split(file, path, "/"); return path[2] }
    BEGIN { for (i = split(layers, names); i > 0; i--) rank[names[i]] = i }
    { sub(/.*\.dir\/src\//, "src/"); sub(/\.o:/, "") }
    $3 == "U" { user[++uses] = $1; used[uses] = $2 }
    $3 ~ /^[BDRT]$/ { defining_layer[$2] = get_layer($1) }
    END {
        if (!uses) { print "the build has no objects to check"; exit 1 }
        for (i = 1; i <= uses; i++)
            if (used[i] in defining_layer &&
                rank[defining_layer[used[i]]] > rank[get_layer(user[i])]) {
                print user[i] ": may not use " used[i] ", which is in " defining_layer[used[i]]
                failed = 1
            }
        exit failed
    }
'
