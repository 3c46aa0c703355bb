- id: git-agent-gate
  name: git-agent gate
  description: Blocks unverified pushes to a protected branch. Needs git-agent on the PATH.
  entry: hooks/pre-commit-push
  language: script
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  minimum_pre_commit_version: 3.2.0
