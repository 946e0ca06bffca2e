name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  TORCH: torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu
  HF_HUB_DISABLE_TELEMETRY: "1"

jobs:
  check:
    name: ${{ matrix.target }} (Python ${{ matrix.python }})
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: lint, python: "3.11" }
          - { target: blueprints, python: "3.11" }
          - { target: test, python: "3.11" }
          - { target: test, python: "3.13" }
          - { target: test-integration, python: "3.11" }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0  # the tests run each released manual, which they read from git
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - uses: actions/setup-node@v5
        if: matrix.target == 'test-integration'
        with:
          node-version: 22
      - name: Let the runner's Firefox decode AAC
        if: matrix.target == 'test-integration'
        run: |
          firefox --version
          sudo apt-get update -qq
          sudo apt-get install -y -qq --no-install-recommends ffmpeg
      - run: make lint
        if: matrix.target == 'lint'
      - run: make blueprints ARGS=--check
        if: matrix.target == 'blueprints'
      - run: make test
        if: matrix.target == 'test'
      - run: make test-integration
        if: matrix.target == 'test-integration'

  without-torch:
    name: without torch (${{ matrix.system }})
    runs-on: ${{ matrix.system }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, windows-2025, macos-15]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - name: Use the base install
        run: |
          python -m pip install .
          speechzoo detect src/speechzoo/data/speech.flac
          speechzoo check silero_vad
      - name: Run the tests that need neither torch nor POSIX
        run: |
          python -m pip install ".[media,datasets]" hypothesis "pytest>=8.2" pytest-xdist
          python -m pytest @tests/portable.txt -m "not outside_data"

  workflows:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Lint the workflows
        run: |
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/lint" \
            --override-channels --channel conda-forge actionlint
          "$RUNNER_TEMP/lint/bin/actionlint"
