# Copy to .github/workflows/latency.yml, set CARGO_LATENCY_SOURCE, and check the name of the default branch.
name: latency

on:
  pull_request:
  merge_group:
  # A pull request can use the caches of this branch, and of no other pull request.
  push:
    branches: [main]

permissions:
  contents: read

env:
  # The arguments for `cargo install`: the same source as latency-budget has in Cargo.toml,
  # such as `--git URL --rev COMMIT`.
  CARGO_LATENCY_SOURCE: --version 0.1.0
  CACHED_PATHS: |
    ~/.cache/latency-budget
    ~/.cargo/registry
    ~/.cargo/git
    .cargo/libtorch
    target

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
          fetch-depth: 0 # The baseline is the merge base.
          lfs: true
          submodules: recursive

      # The export's environment: whatever a profile's `build` needs, on the PATH. For example:
      # - uses: actions/setup-python@v6
      #   with:
      #     python-version: "3.12"
      #     cache: pip
      # - run: pip install -r requirements.txt

      - uses: actions/cache/restore@v5
        id: cache
        with:
          path: ${{ env.CACHED_PATHS }}
          key: latency-${{ runner.os }}-${{ matrix.shard }}-${{ hashFiles('Cargo.lock') }}-${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.sha }}-${{ github.event_name }}
          restore-keys: |
            latency-${{ runner.os }}-${{ matrix.shard }}-${{ hashFiles('Cargo.lock') }}-
            latency-${{ runner.os }}-${{ matrix.shard }}-
      # Cargo goes by files' times, and the cache may have been built from other code since this checkout.
      - run: git ls-files -z --recurse-submodules | xargs -0 touch -c -h --
      - name: Choose the base
        env:
          BASE: ${{ github.event.merge_group.base_sha || github.event.before }}
        run: |
          if [ -n "$GITHUB_BASE_REF" ]; then
            BASE=origin/$GITHUB_BASE_REF
          elif [[ $BASE =~ ^0*$ ]]; then
            # Nothing came before a branch's first push.
            BASE=$(git rev-parse --verify --quiet HEAD~ || echo HEAD)
          else
            # After a forced push, no branch leads to the commit before it.
            git cat-file -e "$BASE" || git fetch origin "$BASE"
          fi
          echo "LATENCY_BASELINE_REV=$BASE" >>"$GITHUB_ENV"
      - run: cargo test --locked --test latency
        env:
          LATENCY_SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          LATENCY_OUT: ${{ runner.temp }}/shard
          LATENCY_CACHE_SIZE: 1GiB
      # A red gate is run again soonest, so it saves its cache too.
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() && steps.cache.outputs.cache-primary-key && steps.cache.outputs.cache-hit != 'true' }}
        with:
          path: ${{ env.CACHED_PATHS }}
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - uses: actions/upload-artifact@v6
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
      - uses: actions/download-artifact@v7
        with:
          pattern: latency-shard-*
          path: shards
      - name: Install cargo-latency
        run: |
          read -ra source <<<"$CARGO_LATENCY_SOURCE"
          cargo install --locked --debug "${source[@]}" cargo-latency
      - run: cargo latency merge shards/* --out report --export junit,markdown
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: latency-report
          path: report
          overwrite: true
