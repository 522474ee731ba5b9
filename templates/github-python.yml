# For the wheel. Copy to .github/workflows/latency.yml, set LATENCY_BUDGET, and check the name of the default branch.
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
  # What pip installs: a commit of latency-budget's repository, which the runner's Rust builds, or a wheel's URL.
  LATENCY_BUDGET: git+URL@COMMIT
  CACHED_PATHS: |
    ~/.cache/huggingface
    ~/.cache/latency-budget
    target/latency-cache

jobs:
  # Make this the required check.
  latency:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The baseline is the merge base.
          lfs: true
          submodules: recursive
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
      # The models run in the Python on the PATH, so install their packages as you do for your tests.
      - run: pip install -r requirements.txt "$LATENCY_BUDGET"

      - uses: actions/cache/restore@v5
        id: cache
        with:
          path: ${{ env.CACHED_PATHS }}
          key: latency-${{ runner.os }}-${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.sha }}-${{ github.event_name }}
          restore-keys: latency-${{ runner.os }}-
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
      - run: latency-budget test --export junit,markdown
        env:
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
          name: latency-report
          path: target/latency
          overwrite: true
