#!/bin/sh
# Checks that each public header compiles alone as C99 and as C++, that no struct ends in padding,
# and that the shared libraries export what the headers declare and nothing else but surd_internal_*.
#
#   check_api.sh BUILD_FOLDER
set -eu

build=$1
root=$(dirname "$0")/..
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

strict='-Wall -Wextra -Wpedantic -Werror -fsyntax-only'
strict="$strict $(pkg-config --cflags mpi-c | sed 's/-I/-isystem /g')" # for surd/mpi.h
for header in "$root"/include/surd/*.h; do
    echo "#include <surd/${header##*/}>" >"$scratch/alone"
    ${CC:-cc} -std=c99 $strict -I "$root/include" -x c "$scratch/alone"
    ${CXX:-c++} -std=c++11 $strict -I "$root/include" -x c++ "$scratch/alone"
done

# A field that was added in such padding would leave the struct's size as it was.
for header in "$root"/include/surd/*.h; do
    [ "${header##*/}" = mpi.h ] || echo "#include <surd/${header##*/}>"
done >"$scratch/all"
if LC_ALL=C gcc -Wpadded -fsyntax-only -I "$root/include" -x c "$scratch/all" 2>&1 |
    grep 'surd/.*to alignment boundary'; then
    echo "A public struct must not end in padding: make its last field 8 bytes wide." >&2
    exit 1
fi

cat "$root"/include/surd/*.h | tr '\n' ' ' | grep -o 'SURD_API [^;(#]*(' |
    sed 's/.*[ *]\([a-z_0-9]*\)($/\1/' | sort -u >"$scratch/declared"
for library in "$build"/libsurd*.so; do nm -D --defined-only "$library"; done |
    awk '$2 != "A" && $3 !~ /^surd_internal_/ { sub(/@.*/, "", $3); print $3 }' | sort -u >"$scratch/exported"
if ! diff "$scratch/declared" "$scratch/exported" || grep -v '^surd_' "$scratch/exported"; then
    echo "The libraries' exports (>) are not the headers' surd_* functions (<)." >&2
    exit 1
fi
