# Builds a reduced ortlet wheel for the config file in the calling repository. docs/reduced-wheels.md has an example.
name: Reduced wheel

on:
  workflow_call:
    inputs:
      config:
        description: The path of a required_operators.config in the calling repository
        type: string
        required: true
      source:
        description: The GitHub repository that holds ortlet, as owner/name
        type: string
        required: true
      ref:
        description: Its branch, tag or commit
        type: string
        default: ""
      platform:
        description: linux, macos, windows or android
        type: string
        default: linux
      arch:
        description: An architecture as cibuildwheel names it
        type: string
        default: aarch64
      isa:
        description: The only instruction sets to keep, such as neon,dotprod
        type: string
        default: ""
      without:
        description: Optional features to leave out, such as cli,profiling
        type: string
        default: ""

permissions:
  contents: read

jobs:
  wheel:
    name: ortlet for ${{ inputs.platform }} ${{ inputs.arch }}
    runs-on: >-
      ${{ inputs.platform == 'macos' && 'macos-15'
      || inputs.platform == 'windows' && 'windows-2025'
      || inputs.platform == 'linux' && inputs.arch != 'x86_64' && 'ubuntu-24.04-arm'
      || 'ubuntu-24.04' }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          path: caller
          persist-credentials: false
      - uses: actions/checkout@v6
        with:
          repository: ${{ inputs.source }}
          ref: ${{ inputs.ref }}
          path: ortlet
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - name: Put the config where a container can read it
        run: cp "caller/$CONFIG" ortlet/required_operators.config
        shell: bash
        env:
          CONFIG: ${{ inputs.config }}
      - run: python -m pip install cibuildwheel==4.4.0
      - run: python -m cibuildwheel --output-dir dist
        working-directory: ortlet
        env:
          ORTLET_OPS_CONFIG: required_operators.config
          ORTLET_ISA: ${{ inputs.isa }}
          ORTLET_WITHOUT: ${{ inputs.without }}
          CIBW_PLATFORM: ${{ inputs.platform }}
          CIBW_ARCHS: ${{ inputs.arch }}
          CIBW_TEST_COMMAND: python -m ortlet --version # the stock test's models need other operators
      - uses: actions/upload-artifact@v7
        with:
          name: ortlet-${{ inputs.platform }}-${{ inputs.arch }}
          path: ortlet/dist/ortlet-*.whl
          if-no-files-found: error
