- id: git-agent-gate
  name: git-agent gate
  description: Blocks unverified pushes to a protected branch. Needs git-agent on the PATH.
  entry: git-agent hooks run pre-commit-push
  language: system
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  minimum_pre_commit_version: 3.2.0
