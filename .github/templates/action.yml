name: Install git-agent
description: Puts a prebuilt git-agent on the PATH

inputs:
  release:
    description: The address of the release's files, as https://github.com/OWNER/NAME/releases/download/TAG
    default: "RELEASE-URL"
  model:
    description: Whether the job runs a model. Without one, the small gate-only program is enough
    default: "false"

runs:
  using: composite
  steps:
    # The program is never taken from a cache, which a job that runs code could have written.
    - shell: bash
      env:
        RELEASE: ${{ inputs.release }}
        MODEL: ${{ inputs.model }}
      run: |
        if [ -z "$RELEASE" ]; then
          echo "::error::Set the default of \`release\` in .github/actions/git-agent/action.yml"
          exit 1
        fi
        name=git-agent-gate
        if [ "$MODEL" = true ]; then name=git-agent; fi
        file=$name-$RUNNER_OS-$RUNNER_ARCH.tar.gz
        mkdir -p "$RUNNER_TEMP/git-agent-bin"
        cd "$RUNNER_TEMP/git-agent-bin"
        curl --fail --silent --show-error --location --retry 3 --remote-name-all "$RELEASE/$file" "$RELEASE/$file.sha256"
        shasum --algorithm 256 --check "$file.sha256"
        tar -xzf "$file"
        pwd >> "$GITHUB_PATH"
    # The job `model` in git-agent.yml fills this cache. Without it, the model is downloaded.
    - if: inputs.model == 'true'
      uses: actions/cache/restore@v4
      with:
        key: git-agent-model
        restore-keys: git-agent-model-
        path: ~/.cache/huggingface
