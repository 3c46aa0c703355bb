pre-push:
  scripts:
    git-agent:
      runner: sh
      use_stdin: true
