# Builds git-agent once, for the other workflows. Add no step to it that runs this repository's code.
name: git-agent build

on:
  push:
    branches: [PROTECTED]
    paths: [.github/actions/git-agent/action.yml, .github/workflows/git-agent-build.yml]
  # An artifact expires, so the last build is stored anew each week.
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  actions: read
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          sparse-checkout: .github
          persist-credentials: false
      - uses: ./.github/actions/git-agent
        with:
          build: true
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: git-agent-${{ runner.os }}-${{ runner.arch }}
          path: ${{ runner.temp }}/git-agent-bin/git-agent
