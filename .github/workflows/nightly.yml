name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read
  actions: read

jobs:
  nightly:
    name: Consul ${{ matrix.consul }}, ${{ matrix.share.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        consul: ["1.8.7", "1.17.3", "1.21.5", "1.22.0", "2.0.1"]
        share:
          - { name: scenarios-1, flags: "--shard 1/2 --exclude fuzz-selectors,fuzz-histories,conformance" }
          - { name: scenarios-2, flags: "--shard 2/2 --exclude fuzz-selectors,fuzz-histories,conformance" }
          - { name: fuzzers, flags: "--fuzz-seconds 600 --exclude scenarios,conformance" }
        include:
          - consul: "1.8.7"
            share: { name: conformance, flags: "--exclude scenarios,fuzz-selectors,fuzz-histories" }
    env:
      UNDERSTUDY_CONSUL: ${{ matrix.consul }}
      FLAGS: ${{ matrix.share.flags }}
      ARTIFACT: nightly-${{ matrix.consul }}-${{ matrix.share.name }}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/prepare
      - name: Fetch the previous run's reports
        # The first run has none.
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          run=$(gh run list --workflow nightly.yml --branch "$GITHUB_REF_NAME" --status completed --limit 1 \
            --json databaseId --jq '.[0].databaseId')
          gh run download "$run" --name "$ARTIFACT" --dir earlier
      - name: Run
        run: |
          read -ra flags <<< "$FLAGS"
          if [ -f earlier/results.json ]; then flags+=(--against earlier); fi
          cargo xtask nightly --out nightly --consul "$UNDERSTUDY_CONSUL" "${flags[@]}"
      - name: Show the tables
        if: ${{ !cancelled() && hashFiles('nightly/README.md') != '' }}
        run: cat nightly/README.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: ${{ env.ARTIFACT }}
          path: nightly
          retention-days: 30
