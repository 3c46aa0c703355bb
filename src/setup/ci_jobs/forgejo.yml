# Judges each pull request. It runs the checks itself, and believes no recorded result.
name: git-agent

on:
  pull_request:
    types: [opened, synchronize, reopened, edited]
    # A status belongs to a commit, so only a protected branch's policy may give one.
    branches: [PROTECTED]

jobs:
  gate:
    # GitHub would run this too, in a mirror.
    if: github.server_url != 'https://github.com'
    # This is a label of your runner's.
    runs-on: docker
    container:
      # Choose an image that has what your checks need, Node for the checkout, and git 2.36 or later.
      image: node:lts
    steps:
      - uses: actions/checkout@v4
      - name: Install git-agent
        run: |
          INSTALL
      # Install here what your checks need.
      - name: Judge the pull request
        run: |
          target=refs/remotes/origin/$GITHUB_BASE_REF
          # The clone is shallow and lacks the target. To git, this depth means the whole history.
          git fetch --quiet --depth=2147483647 origin "+refs/heads/$GITHUB_BASE_REF:$target"
          "$HOME/.local/bin/git-agent" gate "$GITHUB_SHA" --run --base "$target"
