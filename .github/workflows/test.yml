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
        platform: [linux-x64, linux-arm64, windows-x64, windows-arm64, macos-x64, macos-arm64]
    steps:
      - run: apt-get update && apt-get install -y ca-certificates git make python3 python3-venv
      - uses: actions/checkout@v4
      - run: make dist PLATFORMS=${{ matrix.platform }}
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.platform }}
          path: |
            dist/*.whl
            dist/*.zip

  products:
    needs: wheels
    uses: ./.github/workflows/products.yml
