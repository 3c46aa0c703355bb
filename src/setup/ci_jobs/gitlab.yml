# Judges each merge request. It runs the checks itself, and believes no recorded result.
git-agent:
  # Choose an image that has what your checks need, and git 2.36 or later.
  image: node:lts
  needs: []
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  before_script:
    - |
      INSTALL
    # Install here what your checks need.
  script:
    - |
      # A result outlives a change of target, so only a protected branch's policy may give one.
      branch=$CI_DEFAULT_BRANCH
      if [ "$CI_MERGE_REQUEST_TARGET_BRANCH_PROTECTED" = true ]; then branch=$CI_MERGE_REQUEST_TARGET_BRANCH_NAME; fi
      target=refs/remotes/origin/$branch
      # The clone is shallow and lacks the target. To git, this depth means the whole history.
      git fetch --quiet --depth=2147483647 origin "+refs/heads/$branch:$target"
      "$HOME/.local/bin/git-agent" gate "$CI_COMMIT_SHA" --run --base "$target" \
        --report gitlab:git-agent.json --report markdown:git-agent.md
  artifacts:
    when: always
    paths: [git-agent.md]
    reports:
      codequality: git-agent.json
