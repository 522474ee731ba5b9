# For the wheel. Include this from .gitlab-ci.yml, and set LATENCY_BUDGET.
latency:
  image: python:3.12
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    # What pip installs: a wheel's URL, or a commit of latency-budget's repository, which maturin fetches Rust for.
    LATENCY_BUDGET: git+URL@COMMIT
    GIT_DEPTH: "0" # The baseline is the merge base.
    GIT_SUBMODULE_STRATEGY: recursive
    XDG_CACHE_HOME: $CI_PROJECT_DIR/.cache
    LATENCY_CACHE_SIZE: 1GiB
  cache:
    key: latency
    paths: [.cache, target/latency-cache]
    when: always
  script:
    - apt-get update && apt-get install -y git-lfs
    # The models run in the Python on the PATH, so install their packages as you do for your tests.
    - pip install -r requirements.txt "$LATENCY_BUDGET"
    # Only a merged-results pipeline has the first. It holds all of the target branch, which the fork point does not.
    # A push has only the last.
    - base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-${CI_MERGE_REQUEST_DIFF_BASE_SHA:-$CI_COMMIT_BEFORE_SHA}}"
    # Nothing came before a branch's first push. After a forced push, no branch leads to the commit before it.
    - if [[ $base =~ ^0*$ ]]; then base=$(git rev-parse --verify --quiet HEAD~ || echo HEAD); fi
    - git cat-file -e "$base" || git fetch origin "$base"
    - latency-budget test --baseline-rev "$base" --export junit,markdown
  artifacts:
    when: always
    paths: [target/latency]
    reports:
      junit: target/latency/junit.xml
