# `make test` reaches Windows through Wine, and macOS not at all. This runs the wheels on the real systems.
name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  ORT_DISABLE_TELEMETRY: "1"

jobs:
  linux:
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y ca-certificates git make
      - uses: actions/checkout@v4
      - run: make test test-windows

  wheels:
    runs-on: ubuntu-24.04
    container: debian:12
    strategy:
      matrix:
        platform: [linux-arm64, windows-x64, windows-arm64, macos-arm64]
    steps:
      - run: apt-get update && apt-get install -y ca-certificates git make python3 python3-venv
      - uses: actions/checkout@v4
      - run: make dist PLATFORMS=${{ matrix.platform }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist/*.whl

  native:
    needs: wheels
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-arm64, runner: ubuntu-24.04-arm, shared: so, static: a }
          - { platform: windows-x64, runner: windows-2022, shared: dll, static: lib }
          - { platform: windows-arm64, runner: windows-11-arm, shared: dll, static: lib }
          - { platform: macos-arm64, runner: macos-14, shared: dylib, static: a }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist
      - run: python -m pip install dist/*.whl onnx onnxruntime pytest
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
