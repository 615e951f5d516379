# The README's two commands on each system, with R's recorded answers, and the newest llvmlite.
name: Systems

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "43 4 * * 1" # the dependencies can change while this repository does not
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
        llvmlite: [supported]
        include:
          - system: ubuntu-24.04
            llvmlite: newest
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python scripts/demo
      - name: Go past the newest llvmlite that pyproject.toml allows
        if: matrix.llvmlite == 'newest'
        run: |
          "$(python scripts/environment.py)/python" -m pip install --upgrade llvmlite
      - run: python scripts/test --recorded -n 2
