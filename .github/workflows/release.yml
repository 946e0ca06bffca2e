# Needs the repository variable HF_NAMESPACE, and an environment "hub" with the secret HF_TOKEN.
# See docs/hub.md.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:
    inputs:
      only:
        description: Bundles of release.yaml, separated by commas; all if empty
        type: string
      allow_noncommercial:
        description: Include weights under non-commercial terms
        type: boolean
        default: false
      dry_run:
        description: Do everything but upload
        type: boolean
        default: true

permissions:
  contents: read

concurrency:
  group: release

env:
  HF_NAMESPACE: ${{ vars.HF_NAMESPACE }}
  HF_HUB_DISABLE_TELEMETRY: "1"
  ONLY: ${{ inputs.only }}
  OPT_IN: ${{ inputs.allow_noncommercial && '--allow-noncommercial' || '' }}

jobs:
  # Apart from the export, so that no downloaded model can touch the wheel.
  wheel:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install . build
      - name: Check the settings before the long export
        run: |
          test -n "$HF_NAMESPACE" || { echo "::error::Set the variable HF_NAMESPACE."; exit 1; }
          version="v$(python -c 'import speechzoo; print(speechzoo.__version__)')"
          if [ "$GITHUB_REF_TYPE" = tag ] && [ "$GITHUB_REF_NAME" != "$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but the package is $version."
            exit 1
          fi
      - run: python scripts/release.py wheel
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/*.whl
          if-no-files-found: error

  # Runs other people's TorchScript, so it holds no secret and saves no cache.
  export:
    needs: wheel
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make setup TORCH="torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu"
      - run: .venv/bin/python scripts/release.py export --only "$ONLY" ${OPT_IN:+"$OPT_IN"}
      - uses: actions/upload-artifact@v4
        with:
          name: bundles
          path: dist/bundles
          if-no-files-found: error

  # Installs from the source, and reads the bundles only as data.
  publish:
    needs: export
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    environment: hub
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install .
      - uses: actions/download-artifact@v5
        with:
          name: bundles
          path: dist/bundles
      - name: Publish
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
          DRY_RUN: ${{ inputs.dry_run && '--dry-run' || '' }}
        run: >-
          python scripts/release.py publish --only "$ONLY"
          ${OPT_IN:+"$OPT_IN"} ${DRY_RUN:+"$DRY_RUN"}
