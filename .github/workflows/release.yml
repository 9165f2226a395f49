# Builds every product, and tries each on its real system. For a tag it then drafts a release, for a maintainer to publish.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y ca-certificates git make python3 python3-venv
      - uses: actions/checkout@v4
      - name: The tag names the version
        if: github.ref_type == 'tag'
        run: grep -F "kVersion = \"${GITHUB_REF_NAME#v}\"" src/support/version.h
      - run: make dist provider-wheels
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  products:
    needs: build
    uses: ./.github/workflows/products.yml

  # From the sources, with no compiler on the PATH. From git, the libraries come from upstream.
  sources:
    needs: build
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04-arm, windows-2022, macos-15]
        source: [sdist, git]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - if: matrix.source == 'sdist'
        run: python scripts/check_product.py dist/*.tar.gz
      - if: matrix.source == 'git'
        run: python scripts/check_product.py "git+$(python -c 'import pathlib; print(pathlib.Path.cwd().as_uri())')@$GITHUB_SHA"

  draft:
    if: github.ref_type == 'tag'
    needs: [products, sources]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
