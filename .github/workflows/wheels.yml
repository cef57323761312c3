name: Wheels

on:
  pull_request:
    paths:
      - .github/workflows/wheels.yml
      - cython_kernels/**
      - full/ortlet_full/targets/**
      - MANIFEST.in
      - manifest.toml
      - pyproject.toml
      - setup.py
  workflow_dispatch:
  workflow_call:

permissions:
  contents: read

jobs:
  minimal:
    name: ortlet for ${{ matrix.platform }} ${{ matrix.arch }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux, arch: x86_64, runner: ubuntu-24.04 }
          - { platform: linux, arch: aarch64, runner: ubuntu-24.04-arm }
          - { platform: linux, arch: armv7l, runner: ubuntu-24.04-arm }
          - { platform: macos, arch: arm64, runner: macos-15 }
          - { platform: windows, arch: AMD64, runner: windows-2025 } # setup.py compiles with zig there
          - { platform: android, arch: x86_64, runner: ubuntu-24.04 }
          # Built but not tested: the emulator must have the architecture of its host.
          - { platform: android, arch: arm64_v8a, runner: ubuntu-24.04 }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - run: python -m pip install cibuildwheel==4.4.0
      - run: python -m cibuildwheel --output-dir dist
        env:
          CIBW_PLATFORM: ${{ matrix.platform }}
          CIBW_ARCHS: ${{ matrix.arch }}
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.platform }}-${{ matrix.arch }}
          path: dist/ortlet-*.whl
          if-no-files-found: error

  portable:
    name: Both sdists and the ortlet-full wheel
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make dist
      - name: Convert and run a model with what was built
        run: |
          python -m pip install dist/*.whl
          cp examples/demo/digits.onnx "$RUNNER_TEMP"
          cd "$RUNNER_TEMP"
          ortlet convert digits.onnx
          ortlet run digits.ort
      - uses: actions/upload-artifact@v7
        with:
          name: dist-portable
          path: |
            dist/ortlet-*.tar.gz
            dist/ortlet_full-*
          if-no-files-found: error
