# A tag such as v0.1.0 makes a draft release. Started by hand on a branch, it only builds and tries the files.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions: {}

jobs:
  build:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          # The container's glibc is the oldest that the files are sure to run on.
          - { name: linux-x86_64, runner: ubuntu-24.04, container: "rust:1.95-bookworm" }
          - { name: linux-arm64, runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm" }
          - { name: macos-arm64, runner: macos-15, container: "" }
          - { name: macos-x86_64, runner: macos-15-intel, container: "" }
          - { name: windows-x86_64, runner: windows-2025, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 120
    permissions:
      contents: read
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - if: matrix.container != ''
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends python3-venv python-is-python3
      - if: matrix.container == ''
        uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - if: matrix.container == ''
        run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: python .ci/package.py
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.name }}
          path: target/dist/
          if-no-files-found: error

  # The one job that may write runs none of the project's code, nor that of its dependencies.
  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - name: Check the files, and that the tag is their version
        run: |
          cat ./*.sha256 > SHA256SUMS
          rm ./*.sha256
          sha256sum --check --strict SHA256SUMS
          ls "rightshape-${GITHUB_REF_NAME#v}-x86_64-unknown-linux-gnu.tar.gz"
      - name: Make the draft
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." rightshape-* SHA256SUMS
