name: Pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/prepare
      - run: .ci/run

  scenarios:
    name: Consul ${{ matrix.consul }}, shard ${{ matrix.shard }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        consul: ["1.8.7", "2.0.1"]
        shard: ["1/2", "2/2"]
    env:
      UNDERSTUDY_CONSUL: ${{ matrix.consul }}
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/prepare
      - run: cargo xtask scenario --all --shard "$SHARD" --html report.html --junit report.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: scenarios-${{ matrix.consul }}-${{ strategy.job-index }}
          path: report.*
