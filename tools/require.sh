#!/bin/sh
# Makes sure that the system has what some goals need. It probes for each thing, so it does nothing
# where all is there, whatever put it there. What is missing it installs with apt-get, or names.
#
#   require.sh GROUP...   the groups are in needs(), below
#   require.sh --python   prints a Python that has NumPy 2, ml_dtypes and pytest; $PYTHON is tried
#                         first. If there is none, it installs them under build/
set -eu

have() { command -v "$1" >/dev/null; }
compiles() { printf '#include <%s>\n' "$2" | $1 -E -x c - >/dev/null; }

case $0 in /*) root=${0%/*}/.. ;; *) root=$PWD/${0%/*}/.. ;; esac
test_venv=$root/build/test-venv

# NumPy is the tests' reference, and version 1 promotes and pads differently.
test_python() {
    for python in ${PYTHON:-} python3 /usr/bin/python3 "$test_venv/bin/python"; do
        "$python" -c 'import importlib.metadata as m, sys
if int(m.version("numpy").split(".")[0]) < 2: sys.exit(1)
m.version("pytest"), m.version("ml_dtypes")
print(sys.executable)' 2>/dev/null && return
    done
    return 1
}

has_venv() { python3 -c 'import ensurepip'; }

has_python_headers() {
    [ -f "$("$1" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ]
}

clang_links() {
    scratch=$(mktemp)
    echo 'int main(void) { return 0; }' | clang "$1" -x c - -o "$scratch" && linked=0 || linked=1
    rm -f "$scratch"
    return $linked
}

# need 'DEBIAN PACKAGES' PROBE...
need() {
    packages=$1
    shift
    "$@" >/dev/null 2>&1 || missing="$missing $packages"
}

needs() {
    case $1 in
    core)
        need 'gcc libc6-dev' compiles "${CC:-cc}" stdio.h
        need make have make
        need cmake have cmake
        ;;
    io)
        need pkg-config have pkg-config
        need libzip-dev pkg-config --exists libzip
        need zlib1g-dev pkg-config --exists zlib
        need libjansson-dev pkg-config --exists jansson
        need libprotobuf-c-dev pkg-config --exists libprotobuf-c
        need protobuf-c-compiler have protoc-c
        ;;
    test)
        need libcmocka-dev pkg-config --exists cmocka
        need g++ have g++ # the CUDA emulator compiles kernels with it
        need libcapstone-dev pkg-config --exists capstone
        need libdlpack-dev compiles "${CC:-cc}" dlpack/dlpack.h
        need libmpfr-dev pkg-config --exists mpfr
        need python3-venv eval 'test_python || has_venv'
        need python3-dev eval 'has_python_headers "$(test_python || echo python3)"'
        ;;
    mpi)
        need libopenmpi-dev compiles mpicc mpi.h
        need openmpi-bin have mpiexec
        need iproute2 eval 'have ip || ls /usr/sbin/ip' # for the test that crosses a network
        ;;
    onednn) need libdnnl-dev compiles "${CC:-cc}" oneapi/dnnl/dnnl.h ;;
    bench) # torch.compile builds extension modules
        need g++ have g++
        need python3-dev has_python_headers "${BENCH_PYTHON:-python3}"
        ;;
    fashion) need dataset-fashion-mnist ls /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz ;;
    wheel) need python3-dev has_python_headers python3 ;;
    wheel-check)
        need ccache have ccache
        need git have git
        ;;
    venv) need python3-venv has_venv ;;
    format) need clang-format eval 'have clang-format-14 || have clang-format' ;;
    tidy) need clang-tidy eval 'have clang-tidy-14 || have clang-tidy' ;;
    sanitize) need 'clang libclang-rt-dev llvm' clang_links -fsanitize=address ;;
    coverage)
        need 'clang libclang-rt-dev' clang_links -fprofile-instr-generate
        need llvm eval 'have llvm-cov && have llvm-profdata'
        ;;
    api)
        need g++ have c++
        need gcc have gcc
        need abigail-tools have abidiff
        need libopenmpi-dev pkg-config --exists mpi-c
        ;;
    graphviz) need graphviz have dot ;;
    manual)
        need groff-base have groff
        need zsh have zsh
        need fish have fish
        ;;
    arm64)
        need 'gcc-aarch64-linux-gnu libc6-dev-arm64-cross' compiles aarch64-linux-gnu-gcc stdio.h
        need qemu-user have qemu-aarch64
        ;;
    bochs)
        need 'bochs bochs-term' eval 'ls /usr/lib/*/bochs/plugins/libbx_term_gui.so'
        need 'bochsbios vgabios' ls -L /usr/share/bochs/BIOS-bochs-latest /usr/share/bochs/VGABIOS-lgpl-latest
        need 'isolinux syslinux-common' ls /usr/lib/ISOLINUX /usr/lib/syslinux/modules/bios
        need xorriso have xorriso
        need busybox-static have busybox
        ;;
    simde) need libsimde-dev compiles "${CC:-cc}" simde/simde-common.h ;;
    *)
        echo "require.sh: there is no group called $1" >&2
        exit 2
        ;;
    esac
}

probe() {
    missing=
    for group in "$@"; do needs "$group"; done
}

give_up() {
    echo "$1 Please install these packages, or your system's equivalents:$missing" >&2
    exit 1
}

if [ "${1:-}" = --python ]; then
    test_python && exit
    python3 -m venv --clear "$test_venv" >&2
    "$test_venv/bin/pip" install --quiet --disable-pip-version-check -r "$root/tests/requirements.txt" >&2
    test_python
    exit
fi

probe "$@"
[ -n "$missing" ] || exit 0
have apt-get || give_up "This system has no apt-get."
as_root=
if [ "$(id -u)" != 0 ]; then
    have sudo || give_up "Installing takes root, and there is no sudo."
    # Without a terminal nobody could type a password.
    if [ -t 0 ]; then as_root=sudo; else as_root='sudo -n'; fi
fi

echo "Missing, and about to be installed with ${as_root:+sudo }apt-get:$missing" >&2
if [ -t 0 ]; then
    printf 'Go ahead? [Y/n] ' >&2
    read -r answer || answer=n
    case $answer in '' | [Yy]*) ;; *) give_up "Nothing was installed." ;; esac
fi
# One unreachable source makes the update fail, although the packages may come from another.
$as_root apt-get update -qq >&2 || true
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
    -o DPkg::Lock::Timeout=120 $missing >&2 || give_up "apt-get failed."
probe "$@"
[ -z "$missing" ] || give_up "Some are still not found."
