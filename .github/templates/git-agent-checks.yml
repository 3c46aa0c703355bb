# Runs a pull request's checks, with no right to write. When it ends, git-agent.yml posts the verdict.
name: git-agent checks

on:
  pull_request:
    types: [opened, synchronize, reopened, edited]
  pull_request_review:
    types: [submitted, dismissed]
  merge_group:

permissions:
  actions: read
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
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
          submodules: recursive
          token: ${{ secrets.GIT_AGENT_SUBMODULES_TOKEN || github.token }}
      # Install here what your checks need, such as actions/setup-node.
      - uses: ./.github/actions/git-agent
      - name: Let Ubuntu start the full sandbox
        continue-on-error: true
        run: sudo -n sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: git agent github fetch
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - run: git agent github work
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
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
