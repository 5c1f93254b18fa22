#!/bin/sh
# `make install` and `make uninstall`. Neither installs a system package.
#
#   install.sh install|uninstall BUILD_FOLDER PREFIX JOBS [CMAKE_OPTION]...
set -eu

goal=$1 build=$2 prefix=$3 jobs=$4
shift 4

# Under sudo, the checkout's owner does the building, so that root leaves nothing there.
as_owner=
if [ "$(id -u)" = 0 ] && [ "${SUDO_UID:-0}" != 0 ] && [ -n "$(find . -prune -user "$SUDO_UID")" ]; then
    as_owner="sudo -H -u #$SUDO_UID --"
fi

$as_owner cmake -S . -B "$build" -DSURD_IO=AUTO "-DCMAKE_INSTALL_PREFIX:PATH=$prefix" "$@"
$as_owner cmake --build "$build" -j "$jobs" --target surd_installed

manifest=$build/install_manifest.txt
if [ "$goal" = install ]; then
    cmake --install "$build"
    [ -z "$as_owner" ] || chown -h "$SUDO_UID:$SUDO_GID" "$manifest"
    exit
fi

# The manifest may be that of another prefix, so a trial installation writes it anew.
trial=$($as_owner mktemp -d)
trap 'rm -rf "$trial"' EXIT
$as_owner env DESTDIR="$trial" cmake --install "$build" >/dev/null
while IFS= read -r file || [ -n "$file" ]; do
    file=${DESTDIR:-}$file
    [ -e "$file" ] || [ -L "$file" ] || continue
    echo "-- Removing: $file"
    rm -f -- "$file"
    case ${file%/*} in */surd) rmdir -- "${file%/*}" 2>/dev/null || true ;; esac
done <"$manifest"
