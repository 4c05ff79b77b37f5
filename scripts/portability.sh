#!/usr/bin/env bash
# Builds the extensions for other compilers and platforms, and tests those that an x86-64 Linux machine can run.
#
# `make portability` gives it the development environment. It needs clang (or CLANG=clang-19), micromamba and
# qemu-user. What it downloads stays beside that environment: remove the folder to start afresh.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
python="$(realpath "$1")/bin/python"
cache="$(realpath "$1")-portability"
version="$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')"
mapfile -t quick_tests <tests/quick.txt
# The tests of kernels start no other process, which qemu could not follow. Of the distances' it takes a few.
mapfile -t kernel_tests < <(grep -E 'elementary|kernels|linmix|masers|matrices|mock_fits|profile' tests/quick.txt)
kernel_tests+=(tests/test_distances.py::test_{matches_astropy,inverse,nearly_loitering_models,threads_change_no_bit})
# celerite2 has no wheel for ARM Linux.
mapfile -t arm_packages < <(sed -n '/^dependencies/,/^]/s/^ *"\(.*\)",/\1/p' pyproject.toml | grep -v celerite2)

export NUMBA_CACHE_DIR="$cache/kernels" ZIG_GLOBAL_CACHE_DIR="$cache/zig" OPENBLAS_NUM_THREADS=1
trap wait EXIT

# once NAME COMMAND...
once() {
    if [ ! -e "$cache/$1.done" ]; then
        "${@:2}"
        touch "$cache/$1.done"
    fi
}

# fetch_python PLATFORM [OPTION OR PACKAGE]...
fetch_python() {
    once "$1-python" micromamba create --quiet --yes --prefix "$cache/$1/python" --platform "$1" \
        --override-channels --channel conda-forge "${@:2}" "python=$version"
}

# fetch_wheels PLATFORM WHEEL_TAG PACKAGE...
fetch_wheels() {
    once "$1-wheels" "$cache/tools/bin/pip" install --quiet --no-compile --upgrade --target "$cache/$1/wheels" \
        --platform "$2" --platform "${2/manylinux_2_28/manylinux2014}" --only-binary :all: "${@:3}"
}

# shellcheck disable=SC2329  # `once` calls it.
fetch_tools() {
    "$python" -m venv --clear --upgrade-deps "$cache/tools"
    "$cache/tools/bin/pip" install --quiet --no-compile --upgrade Cython numpy setuptools ziglang
}

# build NAME COMPILER [LINK FLAGS] leaves a whole package in $cache/NAME/lib.
build() {
    echo "== Building for $1"
    rm -rf "${cache:?}/$1/lib"
    mkdir -p "$cache/$1/lib"
    tar -c --exclude='*.so' --exclude=__pycache__ fastcosmo | tar -x -C "$cache/$1/lib"
    CC="$2" LDSHARED="$2 -shared ${3:-}" "$cache/tools/bin/python" setup.py --quiet \
        build_ext --build-lib "$cache/$1/lib" --build-temp "$cache/$1/objects"
}

# cross_build PLATFORM TARGET PYTHON_HEADERS [LINK FLAGS]. The target's headers and libraries come before this machine's.
cross_build() {
    local numpy="$cache/$1/wheels/numpy"
    build "$1" "$cache/tools/bin/python -m ziglang cc -target $2 -I$cache/$1/python/$3 -I$numpy/_core/include" \
        "-L$numpy/random/lib ${4:-}"
}

# run_tests NAME COMMAND... runs from that build's folder, so that the checkout cannot shadow it.
run_tests() (
    cd "$cache/$1/lib"
    PYTHONPATH="$PWD:$cache/$1/wheels" "${@:2}"
)

pytest=(-m pytest -q -p no:cacheprovider --durations=3)

test_clang() {
    echo "== Testing the build by clang"
    run_tests clang "$python" "${pytest[@]}" "${quick_tests[@]/#/$root/}"
}

test_plain_x86() {
    echo "== Testing it without AVX or fused multiply-adds, as it is built for Intel Macs and Windows"
    run_tests clang env -u OPENBLAS_CORETYPE qemu-x86_64 -cpu Nehalem \
        "$python" "${pytest[@]}" "${kernel_tests[@]/#/$root/}"
}

test_arm() {
    echo "== Testing the build for linux-aarch64"
    local prefix="$cache/linux-aarch64/python"
    run_tests linux-aarch64 qemu-aarch64 -cpu neoverse-n1 -L "$prefix/aarch64-conda-linux-gnu/sysroot" \
        "$prefix/bin/python$version" "${pytest[@]}" "${kernel_tests[@]/#/$root/}" \
        -k "not test_each_cell" # It needs celerite2.
}

mkdir -p "$cache"
once tools fetch_tools
fetch_python linux-aarch64 libstdcxx "sysroot_linux-aarch64>=2.28"
fetch_python osx-arm64 --no-deps
fetch_python win-64 --no-deps
fetch_wheels linux-aarch64 manylinux_2_28_aarch64 "${arm_packages[@]}" iminuit mpmath pytest
fetch_wheels osx-arm64 macosx_14_0_arm64 numpy
fetch_wheels win-64 win_amd64 numpy

build clang "${CLANG:-clang}"
test_clang >"$cache/clang/log" 2>&1 &
clang_tests=$!
cross_build linux-aarch64 aarch64-linux-gnu.2.28 "include/python$version"
cross_build osx-arm64 aarch64-macos "include/python$version" "-undefined dynamic_lookup"
# NumPy's library was made by MSVC. It names three libraries that MinGW lacks, and needs only this marker from them.
libs="$cache/win-64/python/libs"
echo 'int _fltused;' >"$libs/marker.c"
for name in MSVCRT OLDNAMES "python${version/./}"; do
    ar rc "$libs/lib$name.a"
done
cross_build win-64 x86_64-windows-gnu include "-L$libs $libs/python3.lib $libs/marker.c"

status=0
test_arm >"$cache/linux-aarch64/log" 2>&1 &
arm_tests=$!
wait "$clang_tests" || status=1
cat "$cache/clang/log"
test_plain_x86 || status=1
wait "$arm_tests" || status=1
cat "$cache/linux-aarch64/log"
exit "$status"
