name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    container:
      image: python:${{ matrix.python }}-bookworm
      # One test makes network namespaces.
      options: --init --privileged
    steps:
      - uses: actions/checkout@v4
      # With CI set, the lack of the public data sets would fail their tests and not skip them.
      - run: env -u CI .ci/run

  laptops:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --constraint constraints.txt --editable ".[test]"
      # The tests of operations signal and limit processes as Linux does.
      - run: pytest -m "not slow or portable" --ignore tests/operations
        env:
          CI: ""
          PYTHONUTF8: "1"
