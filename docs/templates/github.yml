# Copy to .github/workflows/latency.yml, and set CARGO_LATENCY_SOURCE.
name: latency

on:
  pull_request:

permissions:
  contents: read

env:
  # The arguments for `cargo install`: the same source as latency-budget has in Cargo.toml,
  # such as `--git URL --rev COMMIT`.
  CARGO_LATENCY_SOURCE: --version 0.1.0

jobs:
  measure:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The baseline is the model at the merge base.
          lfs: true
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/latency-budget
            ~/.cargo/registry
            ~/.cargo/git
            .cargo/libtorch
            target
            !target/latency
          key: latency-${{ runner.os }}-${{ hashFiles('Cargo.lock') }}
      - run: cargo test --locked --test latency
        env:
          LATENCY_SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          LATENCY_BASELINE_REV: origin/${{ github.base_ref }}
          LATENCY_OUT: ${{ runner.temp }}/shard
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: latency-shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/shard/report.json
          overwrite: true

  # Make this the required check.
  report:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: latency-shard-*
          path: shards
      - name: Install cargo-latency
        run: |
          read -ra source <<<"$CARGO_LATENCY_SOURCE"
          cargo install --locked --debug "${source[@]}" cargo-latency
      - run: cargo latency merge shards/* --out report --export junit,markdown
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: latency-report
          path: report
          overwrite: true
