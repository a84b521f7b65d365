name: matrix

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 5 * * 1" # weekly, for the latest JAX alone
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tox:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        env: >-
          ${{ fromJSON(github.event_name == 'schedule' && '["latest"]' ||
          '["jax0.4.38", "jax0.6.2", "jax0.8.3", "jax0.10.2", "jax0.11.2", "jax0.12.2", "latest", "lowest", "x64",
          "tests-oldest", "tests-newest", "examples", "lint", "types"]') }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.13
            3.11
      - run: pip install tox tox-uv
      - run: tox -e "$ENVIRONMENT"
        env:
          ENVIRONMENT: ${{ matrix.env }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report-${{ matrix.env }}
          path: .tox/*.json
          include-hidden-files: true
          if-no-files-found: ignore

  report:
    needs: tox
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v4
        with:
          pattern: report-*
          merge-multiple: true
          path: reports
      - run: pip install .
      - run: jaxlaws report reports/*.json --html releases.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: releases
          path: releases.html
