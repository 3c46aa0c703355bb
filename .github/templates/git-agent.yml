# Answers /agent commands, and posts the comment and the status git-agent/gate.
# GitHub runs this file as a protected branch has it, so a pull request cannot change it.
name: git-agent

on:
  issue_comment:
    types: [created]
  workflow_run:
    workflows: [git-agent checks]
    types: [requested, completed]
  # The policy's protected branches. When one moves, its pull requests are judged again.
  push:
    branches: [PROTECTED]

permissions: {}

jobs:
  acknowledge:
    if: contains(github.event.comment.body, '/agent')
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      actions: read
      contents: read
      issues: write
      pull-requests: write
    outputs:
      report: ${{ steps.agent.outputs.report }}
      order: ${{ steps.agent.outputs.order }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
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
      actions: read
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
          submodules: recursive
          token: ${{ secrets.GIT_AGENT_SUBMODULES_TOKEN || github.token }}
      # Install here what your checks need, such as actions/setup-node.
      - uses: ./.github/actions/git-agent
        with:
          model: true
      # git-agent-model.yml fills this cache. Without it, a local model is downloaded.
      - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          key: git-agent-model
          restore-keys: git-agent-model-
          path: ~/.cache/huggingface
      - name: Let Ubuntu start the full sandbox
        continue-on-error: true
        run: sudo -n sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: git agent github fetch
        env:
          GITHUB_TOKEN: ${{ github.token }}
          GIT_AGENT_ORDER: ${{ needs.acknowledge.outputs.order }}
      - run: git agent github work WRITER
        env:
          GIT_AGENT_ORDER: ${{ needs.acknowledge.outputs.order }}
          # A server's key goes here, as KEY: ${{ secrets.KEY }}
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: git-agent
          path: ${{ runner.temp }}/git-agent
          overwrite: true

  report:
    needs: [acknowledge, work]
    # It also runs if acknowledging failed, or a rejection could leave an earlier success standing.
    # Runs on one pull request take turns by themselves; a concurrency group would drop some.
    if: >-
      !cancelled() && (github.event_name == 'push'
      || github.event.action == 'completed' || github.event.workflow_run.event == 'pull_request'
      || needs.acknowledge.outputs.report == 'true' || needs.acknowledge.result == 'failure')
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      actions: read
      checks: write
      contents: write
      issues: write
      pull-requests: write
      statuses: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/git-agent
      # A review's run has none, and where one is missing the gate does not pass.
      - if: github.event.workflow_run.conclusion == 'success' || github.event_name == 'issue_comment'
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        continue-on-error: true
        with:
          name: git-agent
          path: ${{ runner.temp }}/git-agent
          run-id: ${{ github.event.workflow_run.id || github.run_id }}
          github-token: ${{ github.token }}
      - run: git agent github report
        env:
          GITHUB_TOKEN: ${{ github.token }}
