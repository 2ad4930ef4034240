name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - run: rustup toolchain install stable --profile default && rustup default stable
      # It installs MySQL for the tests.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: bash .ci/run
        env:
          # A push may bring several commits.
          CONTRACTS_BASELINE: ${{ github.event_name == 'push' && github.event.before || '' }}
