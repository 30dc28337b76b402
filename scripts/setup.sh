#!/bin/sh
# Usage: setup.sh GROUP...
# Installs what is missing of the groups in packages.txt, on Debian and Ubuntu. Elsewhere it lists
# the packages and succeeds, and CMake reports those that are missing. The compiler, CMake and
# Node.js are checked, and never installed.
set -euf
"$(dirname "$0")/check-toolchain.sh" "$@"

list_required_packages() {
    awk -v groups=" $* " 'NF && index(groups, " " $1 " ") {
        for (i = 2; i <= NF; i++) if (!seen[$i]++) print $i
    }' "$(dirname "$0")/packages.txt"
}

list_alternatives() {
    echo "$1" | tr '|' ' '
}

# Prints the entries on standard input of which no alternative is installed.
filter_missing() {
    installed=$(dpkg-query -W -f '${db:Status-Status}=${Package} ')
    awk -F '|' -v installed=" $installed" '{
        for (i = 1; i <= NF; i++) if (index(installed, " installed=" $i " ")) next
        print
    }'
}

print_packages() {
    echo "$1" | sed 's/^/  /; s/|/ or /g'
}

run_as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

exit_with_error() {
    echo "$1 Install them yourself, or pass SETUP=no to make to skip this step." >&2
    exit 1
}

# Prints the first alternative of entry $1 that apt can install.
find_available_package() {
    for name in $(list_alternatives "$1"); do
        if LC_ALL=C apt-cache policy "$name" | grep -q 'Candidate: [0-9]'; then
            echo "$name"
            return
        fi
    done
    return 1
}

install_missing() {
    set --
    for entry in $missing; do
        unknown=$entry
        name=$(find_available_package "$entry") || return 1
        set -- "$@" "$name"
    done
    unknown=
    run_as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-remove \
        --no-install-recommends -o DPkg::Lock::Timeout=120 "$@"
}

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This needs your system's counterparts of these Debian packages:"
    print_packages "$(list_required_packages "$@")"
    exit
fi

missing=$(list_required_packages "$@" | filter_missing)
[ -n "$missing" ] || exit 0

echo "These packages are missing, and will be installed with apt-get:"
print_packages "$missing"
# Installing these starts a server. One that was set up before is not ours to stop.
new_services=
for service in nginx pgbouncer postgresql prometheus redis-server; do
    if [ ! -e "/etc/init.d/$service" ] && echo "$missing" | grep -q "^$service"; then
        new_services="$new_services $service"
        echo "Only the programs of $service are needed, so its service will be stopped and disabled."
    fi
done
[ "$(id -u)" = 0 ] || command -v sudo >/dev/null ||
    exit_with_error "That needs root, and there is no sudo."
if [ -t 0 ]; then
    printf 'Continue? [Y/n] '
    read -r confirmation || confirmation=no
    case $confirmation in
    '' | [Yy]*) ;;
    *) exit_with_error "Nothing was installed." ;;
    esac
fi

# A first failure usually means that the package lists are absent or stale.
if ! install_missing; then
    run_as_root apt-get update -q ||
        echo "Continuing with the package lists that could be fetched." >&2
    install_missing || exit_with_error "apt-get could not install ${unknown:-the packages}."
fi

for service in $new_services; do
    { run_as_root invoke-rc.d "$service" stop && run_as_root update-rc.d "$service" disable; } ||
        echo "Could not turn off the $service service: it may be listening." >&2
done
