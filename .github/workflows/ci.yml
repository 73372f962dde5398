name: CI
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  all-checks:
    runs-on: ubuntu-latest
    container: python:3.15-bookworm # the end-to-end tests use Debian's chromium and nginx
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
      - run: git config --global --add safe.directory '*'
      - run: bash .ci/run
  flows:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # diff needs the merge base
      - uses: ./
