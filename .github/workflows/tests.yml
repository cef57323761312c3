name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    name: Linters, docs and tests, with Arm under qemu
    runs-on: ubuntu-24.04
    container: python:3.11-bookworm # Debian, whose mirrors also have the Arm packages that qemu runs
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: .ci/run

  native:
    name: Tests on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04-arm, macos-15]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - name: Install the OpenMP library that LightGBM's and XGBoost's wheels load
        if: runner.os == 'macOS'
        run: brew install libomp
      # These machines have no cross compilers, so the emulated tests may be skipped.
      - run: CI=false make test

  windows:
    name: Both distributions on Windows
    runs-on: windows-2025
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - run: python -m pip install . ./full --group windows
      - run: python -m pytest @tests/packaging/windows.txt
