# The README's test command on each platform. The full checks are in .ci/run, which needs ../shared.
name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python scripts/test.py
        env:
          # GitHub sets CI=true, under which the tests that need ../shared fail. Here they must be skipped.
          CI: "false"
          # The tests already fill the cores with processes.
          OMP_NUM_THREADS: "1"
