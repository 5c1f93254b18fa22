#!/bin/sh
# Prints the folder of a CUDA toolkit: an installed one, or else NVIDIA's packages from PyPI, which
# it puts in the folder that it is given. CUDA_HOME is tried first; set it to "none" for PyPI's.
#
#   cuda_toolkit.sh FOLDER
set -eu
requirements=$(dirname "$0")/../tests/cuda/toolkit/requirements.txt

print_if_complete() {
    for file in bin/ptxas include/cuda.h include/nvrtc.h include/cublas_v2.h include/nccl.h; do
        [ -e "$1/$file" ] || return 0
    done
    cd "$1" && pwd && exit
}

if [ "${CUDA_HOME:-}" != none ]; then
    for folder in "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda /opt/cuda; do
        [ -z "$folder" ] || print_if_complete "$folder"
    done
fi
if ! cmp -s "$requirements" "$1/installed"; then
    "$(dirname "$0")/require.sh" venv
    python3 -m venv --clear "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check --no-deps --target "$1/packages" \
        -r "$requirements" >&2
    cp "$1/packages/nvidia/nccl/include/nccl.h" "$1/packages/nvidia/cu13/include"
    cp "$requirements" "$1/installed"
fi
print_if_complete "$1/packages/nvidia/cu13"
echo "cuda_toolkit.sh: $1 lacks a part of the toolkit" >&2
exit 1
