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
      - uses: Swatinem/rust-cache@v2
        with:
          cache-on-failure: true
      # The servers and packages that the tests fetch.
      - uses: actions/cache@v4
        with:
          path: target/testbed
          key: testbed-${{ hashFiles('tools/testbed/src/**', 'examples/languages/package-lock.json', 'examples/languages/requirements.txt') }}
      - run: bash .ci/run
