# Include this from .gitlab-ci.yml, and set CARGO_LATENCY_SOURCE.
variables:
  # The arguments for `cargo install`: the same source as latency-budget has in Cargo.toml,
  # such as `--git URL --rev COMMIT`.
  CARGO_LATENCY_SOURCE: --version 0.1.0

.latency:
  image: rust:1
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

latency-measure:
  extends: .latency
  stage: test
  parallel: 2
  variables:
    GIT_DEPTH: "0" # The baseline is the merge base.
    GIT_SUBMODULE_STRATEGY: recursive
    XDG_CACHE_HOME: $CI_PROJECT_DIR/.cache
    LATENCY_SHARD: $CI_NODE_INDEX/$CI_NODE_TOTAL
    LATENCY_CACHE_SIZE: 1GiB
    LATENCY_OUT: $CI_PROJECT_DIR/shards/$CI_NODE_INDEX
  cache:
    key:
      files: [Cargo.lock]
    paths: [.cache/latency-budget, .cargo/libtorch, target]
    when: always
  script:
    - apt-get update && apt-get install -y git-lfs python3-pip
    # The export's environment: whatever a profile's `build` needs, on the PATH. For example:
    # - apt-get install -y python3-venv && python3 -m venv /tmp/export && . /tmp/export/bin/activate
    # - pip install -r requirements.txt
    # Cargo goes by files' times. A runner keeps its checkout, and the cache may have been built from another merge request.
    - git ls-files -z --recurse-submodules | xargs -0 touch -c -h --
    # Only a merged-results pipeline has the first. It holds all of the target branch, which the fork point does not.
    # A push has only the last.
    - base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-${CI_MERGE_REQUEST_DIFF_BASE_SHA:-$CI_COMMIT_BEFORE_SHA}}"
    # Nothing came before a branch's first push. After a forced push, no branch leads to the commit before it.
    - if [[ $base =~ ^0*$ ]]; then base=$(git rev-parse --verify --quiet HEAD~ || echo HEAD); fi
    - git cat-file -e "$base" || git fetch origin "$base"
    - export LATENCY_BASELINE_REV="$base"
    - cargo test --locked --test latency
  artifacts:
    when: always
    paths: [shards/*/report.json]

latency-report:
  extends: .latency
  stage: .post
  when: always
  script:
    - cargo install --locked --debug $CARGO_LATENCY_SOURCE cargo-latency
    - cargo latency merge shards/* --out report --export junit,markdown
  artifacts:
    when: always
    paths: [report]
    reports:
      junit: report/junit.xml
