#!/usr/bin/env bash
# build-provider.sh linux BUILD: builds the ONNX Runtime plugin, as a package in BUILD/site.
# build-provider.sh windows BUILD PYTHON: then cross-builds it with MinGW, and puts Windows' onnxruntime beside it.
# Both are for tests, so they are not optimized.
set -euo pipefail
build=$(realpath -m "$2")
cd "$(dirname "$0")/.."

build_in() {
    cmake -S packages/onnxruntime-ep-ingot -B "$@" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Dev
    cmake --build "$1" --parallel "$(getconf _NPROCESSORS_ONLN)"
}

if [[ $1 == linux ]]; then
    build_in "$build/provider" -DINGOT_SITE="$build/site"
    exit
fi
site=$build/provider-windows/site
build_in "$build/provider-windows" -DINGOT_SITE="$site" -DCMAKE_SYSTEM_NAME=Windows \
    -DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix -DCMAKE_MODULE_LINKER_FLAGS=-s \
    -DCMAKE_INCLUDE_PATH="$build/provider/dependencies/include"
release=$(grep '^onnxruntime==' requirements-dev.txt)
[[ -d $site/${release/==/-}.dist-info ]] ||
    "$3" -m pip install --quiet --disable-pip-version-check --no-compile --no-deps --upgrade --platform win_amd64 \
        --only-binary :all: --target "$site" "$release"
