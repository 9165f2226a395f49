#!/usr/bin/env bash
# Installs both packages into an empty environment, and uses them from another folder with no compiler on the PATH.
set -euo pipefail
python=$1
source=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
unset PYTHONPATH

"$python" -m venv "$folder/venv"
# With the compiler, flags and folder depth of the development build, the cache has nearly every object.
CXX=${CXX:-c++} "$folder/venv/bin/pip" install --quiet --disable-pip-version-check --no-compile "$source" \
    --config-settings cmake.build-type=Dev --config-settings build-dir=build-wheel
CXX=${CXX:-c++} "$folder/venv/bin/pip" install --quiet --disable-pip-version-check --no-compile \
    "$source/packages/onnxruntime-ep-ingot" "$(grep '^onnxruntime==' "$source/requirements-dev.txt")" \
    --config-settings cmake.build-type=Dev --config-settings build-dir=../../build-wheel/provider

for package in ingot_compiler onnxruntime_ep_ingot; do
    for library in $(sed -n 's|^ingot_require([^ ]* [^ ]* [^/]*/\([^ ]*\) .*|\1|p' "$source/cmake/Dependencies.cmake") Apache; do
        grep -q -r -w "$library" "$folder"/venv/lib/*/site-packages/"$package"-*.dist-info/licenses ||
            { echo "$package has no licence notice for $library" && exit 1; }
    done
done

cd "$folder"
(
    PATH=$folder/venv/bin
    ingot compile "$source/examples/digits/digits.onnx" -o digits.dll --cpu baseline
    python "$source/examples/python/classify.py" "$source/examples/digits/"{digits.onnx,seven.pgm} >answer.txt
    PATH='' "$folder/venv/bin/python" "$source/examples/python/provider.py" "$source/examples/digits/"{digits.onnx,seven.pgm} \
        >provider.txt
    [[ -f digits.lib && -f $(ingot --cmake-dir)/../include/ingot/ingot.hpp ]]
)
grep '^This is a 7' answer.txt
grep '^This is a 7' provider.txt
