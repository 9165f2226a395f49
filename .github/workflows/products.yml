# Tries the wheels and zips that an earlier job has uploaded as dist, or in parts as dist-NAME, on their real systems.
name: Products

on: workflow_call

permissions:
  contents: read

env:
  ORT_DISABLE_TELEMETRY: "1"

defaults:
  run:
    shell: bash

jobs:
  native:
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { wheel: manylinux*x86_64, runner: ubuntu-24.04, shared: so, static: a }
          - { wheel: manylinux*aarch64, runner: ubuntu-24.04-arm, shared: so, static: a }
          - { wheel: win_amd64, zip: windows-x64, runner: windows-2022, shared: dll, static: lib }
          - { wheel: win_arm64, zip: windows-arm64, runner: windows-11-arm, shared: dll, static: lib }
          - { wheel: macosx*x86_64, runner: macos-15-intel, shared: dylib, static: a }
          - { wheel: macosx*arm64, runner: macos-15, shared: dylib, static: a }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          pattern: dist*
          merge-multiple: true
          path: dist
      - if: matrix.runner == 'ubuntu-24.04'
        run: sudo apt-get update && sudo apt-get install -y --no-install-recommends wine wine64
      - name: Run the README's first screen with the wheel
        run: python scripts/check_product.py dist/ingot_compiler-*-${{ matrix.wheel }}.whl
      - name: And with the zip
        if: matrix.zip
        run: python scripts/check_product.py dist/ingot-*-${{ matrix.zip }}.zip
      - run: python -m pip install dist/ingot_compiler-*-${{ matrix.wheel }}.whl onnx onnxruntime pytest
      - name: Compare kernels with ONNX Runtime
        run: python -m pytest -q tests/src/optimize/test_fusion.py tests/src/optimize/test_normalization.py
      - name: Link with the system's own linker, which on Windows is link.exe
        run: |
          for extension in ${{ matrix.shared }} ${{ matrix.static }}; do
            folder=$PWD/build-$extension
            mkdir "$folder"
            ingot compile examples/digits/digits.onnx -o "$folder/digits.$extension"
            cmake -S examples/cpp -B "$folder" -Dingot_DIR="$(ingot --cmake-dir)" -Ddigits_DIR="$folder" \
              -DCMAKE_BUILD_TYPE=Release -DCMAKE_RUNTIME_OUTPUT_DIRECTORY_RELEASE="$folder"
            cmake --build "$folder" --config Release
            "$folder/classify" examples/digits/seven.pgm | grep "This is a 7"
          done
      - name: Run a model through the ONNX Runtime plugin, if its wheels were built
        if: runner.os != 'macOS' && hashFiles('dist/onnxruntime_ep_ingot-*') != ''
        run: |
          python -m pip install dist/onnxruntime_ep_ingot-*-${{ matrix.wheel }}.whl
          python examples/python/provider.py examples/digits/digits.onnx examples/digits/seven.pgm | grep "This is a 7"
