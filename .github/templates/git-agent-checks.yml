# Runs a pull request's checks, with no right to write. When it ends, git-agent.yml posts the verdict.
name: git-agent checks

on:
  pull_request:
    types: [opened, synchronize, reopened, edited]
  pull_request_review:
    types: [submitted, dismissed]
  merge_group:

permissions:
  contents: read

jobs:
  checks:
    if: github.event_name != 'pull_request_review'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    concurrency:
      group: git-agent-checks-${{ github.ref }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      # Install here what your checks need, such as actions/setup-node.
      - uses: ./.github/actions/git-agent
      - run: git agent github work
      - uses: actions/upload-artifact@v4
        with:
          name: git-agent
          path: ${{ runner.temp }}/git-agent
          overwrite: true

  # A review of a fork's pull request gets no token that can write, so it only passes the word on.
  review:
    if: github.event_name == 'pull_request_review'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions: {}
    steps:
      - run: echo "git-agent.yml takes it from here"
