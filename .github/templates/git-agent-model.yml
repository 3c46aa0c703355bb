# Keeps the local model in the cache, which a comment's run may only read.
# Start it by hand once, and after choosing another model.
name: git-agent model

on:
  workflow_dispatch:
  # GitHub turns off a scheduled workflow in an idle repository, so the gate's own has no schedule.
  schedule:
    - cron: "43 4 * * 1,4"

permissions:
  actions: read
  contents: read

jobs:
  fill:
    if: github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          sparse-checkout: .github
          persist-credentials: false
      - uses: ./.github/actions/git-agent
        with:
          model: true
      - name: Download the model
        run: git agent model pull LOCAL-MODEL
      - uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          key: git-agent-model-${{ github.run_id }}
          path: ~/.cache/huggingface

  # A cache that is not read for a week is dropped.
  keep:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          key: git-agent-model
          restore-keys: git-agent-model-
          path: ~/.cache/huggingface
