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
    steps:
      - uses: actions/checkout@v4
      # Lints and compiler messages change between releases, and the tests pin both.
      - run: rustup toolchain install 1.100 --profile default && rustup default 1.100
      - run: bash .ci/check
      - run: cargo test --test browser -- --ignored

  fuzz:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.100
      - run: cargo install cargo-fuzz --locked
      - run: bash fuzz/run 30
