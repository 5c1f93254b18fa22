#!/bin/sh
# Unpacks Debian's arm64 builds of the libraries that surd and its tests link, into FOLDER/root.
# apt keeps its state in FOLDER too, so the system's own packages and architectures stay as they are.
#
#   arm64_sysroot.sh FOLDER
set -eu

packages='libcmocka-dev libjansson-dev libmpfr-dev libzip-dev libdlpack-dev libprotobuf-c-dev'
mkdir -p "$1"
folder=$(cd "$1" && pwd)
root=$folder/root
[ "$(cat "$folder/unpacked" 2>/dev/null)" != "$packages" ] || exit 0

mkdir -p "$folder/lists/partial" "$folder/cache/archives/partial"
: >"$folder/status"
private_apt() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
        -o Dir::State::Lists="$folder/lists" -o Dir::State::status="$folder/status" \
        -o Dir::State::extended_states="$folder/extended_states" -o Dir::Cache="$folder/cache" "$@"
}
# One unreachable source makes the update fail, although the packages may come from another.
private_apt update || true
private_apt install --download-only --no-install-recommends -y $packages

rm -rf "$root"
for archive in "$folder"/cache/archives/*.deb; do dpkg-deb -x "$archive" "$root"; done
# An absolute link would lead out of the sysroot.
find "$root" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$root$(readlink "$link")" "$link"
done
rm -rf "$folder/lists" "$folder/cache"
echo "$packages" >"$folder/unpacked"
