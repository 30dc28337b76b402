#!/bin/sh
# The `outwait` command. Installing it sets the next two lines.
starter=../examples/starter
version=checkout

set -eu
export LC_ALL=C
script_directory=$(dirname "$(readlink -f "$0")")

print_usage() {
    echo "Usage: outwait new NAME    creates a working application in the new directory NAME"
    echo "       outwait --version"
}

exit_with_error() {
    printf 'outwait: %s\n' "$1" >&2
    exit 1
}

# The name is also that of a CMake target, a systemd unit and its user.
check_name() {
    case $1 in
    '' | [!a-z]* | *[!a-z0-9_-]*)
        exit_with_error "\"$1\" cannot be a name: use a-z, 0-9, - and _, and start with a letter"
        ;;
    all | clean | cmake* | depend | edit_cache | embedded | help | install | \
        list_install_components | outwait* | package | package_source | preinstall | \
        rebuild_cache | test | tests)
        exit_with_error "\"$1\" cannot be a name, since the build uses it: choose another" ;;
    esac
    [ ${#1} -le 31 ] || exit_with_error "\"$1\" cannot be a name: use at most 31 characters"
}

copy_starter() {
    (cd "$script_directory/$starter" && find . -name build -prune -o -type f -print) |
    while read -r file; do
        copy=$1/$(echo "$file" | sed "s/starter/$1/")
        mkdir -p "$(dirname "$copy")"
        sed "s/starter/$1/g" "$script_directory/$starter/$file" >"$copy"
    done
}

quote_argument() {
    case $1 in
    *[!A-Za-z0-9_./-]*) printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")" ;;
    *) printf %s "$1" ;;
    esac
}

# Prints the CMake flags that locate the Outwait installation that contains this command.
print_cmake_flags() {
    root=$(dirname "$script_directory")
    if [ "$version" = checkout ]; then
        printf ' -DOUTWAIT_GIT=%s' "$(quote_argument "$root")"
    elif [ "$root" != /usr ] && [ "$root" != /usr/local ]; then
        printf ' -DCMAKE_PREFIX_PATH=%s' "$(quote_argument "$root")"
    fi
}

create_project() {
    check_name "$1"
    [ -d "$script_directory/$starter" ] ||
        exit_with_error "$script_directory/$starter is missing: install Outwait again"
    if [ -e "$1" ] || [ -L "$1" ]; then
        exit_with_error "\"$1\" already exists here: choose another name, or remove it"
    fi
    mkdir "$1"
    trap 'rm -rf "$project_directory"' EXIT
    project_directory=$1
    copy_starter "$1"
    trap - EXIT
    cat <<END
Wrote $1/. To build it, test it and serve http://127.0.0.1:8080:

    cd $1
    cmake -B build$(print_cmake_flags)
    cmake --build build
    ctest --test-dir build --output-on-failure
    build/$1
END
}

case $#:${1-} in
2:new) create_project "$2" ;;
1:--version) echo "outwait $version" ;;
1:--help | 1:-h) print_usage ;;
*)
    print_usage >&2
    exit 2
    ;;
esac
