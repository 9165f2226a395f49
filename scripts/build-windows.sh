#!/usr/bin/env bash
# build-windows.sh PYTHON FOLDER: cross-builds ingot.exe with MinGW, and puts Windows' ziglang package beside it.
# It is for tests, so it is not optimized and the standard headers are precompiled.
set -euo pipefail
python=$1
folder=$(realpath -m "$2")
cd "$(dirname "$0")/.."
compiler=x86_64-w64-mingw32-g++-posix

mkdir -p "$folder"
if [[ ! -f $folder/standard.h.gch ]]; then
    printf '#include <%s>\n' algorithm array filesystem functional map memory optional set span string \
        unordered_map unordered_set variant vector >"$folder/standard.h"
    $compiler -std=c++20 -fwrapv -ffp-contract=off "$folder/standard.h"
fi
CMAKE_CXX_COMPILER_LAUNCHER="" cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_CXX_COMPILER=$compiler -DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON \
    -DCMAKE_CXX_FLAGS="-include $folder/standard.h -Wa,-mbig-obj" -DCMAKE_EXE_LINKER_FLAGS="-static -s"
cmake --build "$folder" --target ingot --parallel "$(getconf _NPROCESSORS_ONLN)" -- -k 0

[[ -f $folder/site/ziglang/zig.exe ]] ||
    "$python" -m pip install --quiet --disable-pip-version-check --no-compile --platform win_amd64 \
        --only-binary :all: --target "$folder/site" "$(grep -o 'ziglang==[0-9.]*' pyproject.toml)"
