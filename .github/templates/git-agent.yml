# Answers /agent commands, and posts the comment and the status git-agent/gate.
# GitHub runs this file as the default branch has it, so a pull request cannot change it.
name: git-agent

on:
  issue_comment:
    types: [created]
  workflow_run:
    workflows: [git-agent checks]
    types: [completed]
  workflow_dispatch:

permissions: {}

jobs:
  acknowledge:
    if: contains(github.event.comment.body, '/agent')
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
      issues: write
      pull-requests: write
    outputs:
      report: ${{ steps.agent.outputs.report }}
      order: ${{ steps.agent.outputs.order }}
    steps:
      - uses: actions/checkout@v4
        with:
          sparse-checkout: .github
          persist-credentials: false
      - uses: ./.github/actions/git-agent
      - id: agent
        run: git agent github acknowledge
        env:
          GITHUB_TOKEN: ${{ github.token }}

  # The only job here that runs the model or a branch's code. Never give it a right to write.
  work:
    needs: acknowledge
    if: needs.acknowledge.outputs.order != ''
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      # Install here what your checks need, such as actions/setup-node.
      - uses: ./.github/actions/git-agent
        with:
          model: true
      - run: git agent github work # --model M, or --with CMD
        env:
          GIT_AGENT_ORDER: ${{ needs.acknowledge.outputs.order }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: git-agent
          path: ${{ runner.temp }}/git-agent
          overwrite: true

  report:
    needs: [acknowledge, work]
    # It also runs if acknowledging failed, or a rejection could leave an earlier success standing.
    # Runs on one pull request take turns by themselves; a concurrency group would drop some.
    if: >-
      !cancelled() && (github.event_name == 'workflow_run'
      || needs.acknowledge.outputs.report == 'true' || needs.acknowledge.result == 'failure')
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      actions: read
      contents: write
      issues: write
      pull-requests: write
      statuses: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/git-agent
      # Many events have none, and where one is missing the gate does not pass.
      - uses: actions/download-artifact@v4
        continue-on-error: true
        with:
          name: git-agent
          path: ${{ runner.temp }}/git-agent
          run-id: ${{ github.event.workflow_run.id || github.run_id }}
          github-token: ${{ github.token }}
      - run: git agent github report
        env:
          GITHUB_TOKEN: ${{ github.token }}

  # Start this by hand once, and after choosing another model. A comment's run may only read a cache.
  model:
    if: github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/git-agent
        with:
          model: true
      - run: git agent model pull # M
      - uses: actions/cache/save@v4
        with:
          key: git-agent-model-${{ github.run_id }}
          path: ~/.cache/huggingface
