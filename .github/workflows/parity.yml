# The parity cases against the current release of NMF. .ci/run covers the reference, NMF 0.25.
name: Parity with CRAN's NMF

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1" # NMF can change while this repository does not
  workflow_dispatch:

permissions:
  contents: read

jobs:
  parity:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      CI: "true" # a missing R fails the tests instead of skipping them
      PINNED_TO_0_25: test_faults.py or a_known_fault_of_r or those_of_the_installed_package
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: r-lib/actions/setup-r@v2
        with:
          r-version: release
          use-public-rspm: true
      - name: Install the libraries that rpy2 links to
        run: |
          sudo apt-get update
          sudo apt-get install -y libbz2-dev libdeflate-dev libffi-dev libicu-dev \
            liblzma-dev libpcre2-dev libtirpc-dev libzstd-dev
          echo "LD_LIBRARY_PATH=$(R RHOME)/lib:${LD_LIBRARY_PATH:-}" >> "$GITHUB_ENV"
      - name: Install the current NMF
        shell: Rscript {0}
        run: |
          install.packages("BiocManager")
          BiocManager::install(c("Biobase", "NMF", "corpcor", "fastICA"), update = FALSE)
          library(NMF)
          print(packageVersion("NMF"))
      - name: Compare with R
        run: scripts/test tests/r_reference -k "not ($PINNED_TO_0_25)"
      # A mended fault, or a new export or argument in R, is news but no failure of ours.
      - name: See whether NMF still has the faults, exports and arguments of 0.25
        continue-on-error: true
        run: scripts/test tests/r_reference -k "$PINNED_TO_0_25"
