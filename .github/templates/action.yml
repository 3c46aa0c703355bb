name: Install git-agent
description: Puts git-agent on the PATH, from a release or else as git-agent-build.yml has built it

inputs:
  release:
    description: The address of the release's files, as https://github.com/OWNER/NAME/releases/download/TAG
    default: "RELEASE-URL"
  source:
    description: What is built if there is no release, as URL@COMMIT
    default: "SOURCE-COMMIT"
  model:
    description: Whether the job runs a model. Without one, a release's small gate-only program is enough
    default: "false"
  build:
    description: Whether this is the job that builds
    default: "false"

# The program is never taken from a cache, which a job that runs code could have written.
runs:
  using: composite
  steps:
    - if: inputs.release != ''
      shell: bash
      env:
        RELEASE: ${{ inputs.release }}
        MODEL: ${{ inputs.model }}
      run: |
        name=git-agent-gate
        if [ "$MODEL" = true ]; then name=git-agent; fi
        file=$name-$RUNNER_OS-$RUNNER_ARCH.tar.gz
        mkdir -p "$RUNNER_TEMP/git-agent-bin"
        cd "$RUNNER_TEMP/git-agent-bin"
        curl --fail --silent --show-error --location --retry 3 --remote-name-all "$RELEASE/$file" "$RELEASE/$file.sha256"
        shasum --algorithm 256 --check "$file.sha256"
        tar -xzf "$file"

    # Only a run's own jobs can write its artifacts. So a build counts if its run had this action and
    # its workflow just as the default branch has them, which is to say that it ran nobody's code.
    - id: built
      if: inputs.release == ''
      shell: bash
      env:
        SOURCE: ${{ inputs.source }}
        BUILD: ${{ inputs.build }}
        TOKEN: ${{ github.token }}
      run: |
        if [ -z "$SOURCE" ]; then
          echo "::error::Run \`git agent init --github --source URL@COMMIT\`, and commit .github"
          exit 1
        fi
        api() {
          curl --fail --silent --show-error --location --retry 3 --header @- \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/$1" <<< "Authorization: Bearer $TOKEN" | jq -r "$2"
        }
        recipe() {
          api "contents/.github/workflows/git-agent-build.yml$1" .sha && api "contents/.github/actions/git-agent/action.yml$1" .sha
        }
        # The job that builds may pass on only what was built just as it would build.
        if ! wanted=$(recipe "$(if [ "$BUILD" = true ]; then echo "?ref=$GITHUB_SHA"; fi)"); then
          echo "::error::The default branch must have git-agent's workflows first"
          exit 1
        fi
        others=
        while true; do
          runs=$(api "actions/workflows/git-agent-build.yml/runs?per_page=20" \
            '.workflow_runs[] | select(.event | IN("push", "schedule", "workflow_dispatch")) | "\(.id) \(.head_sha) \(.status)"')
          is_building=false
          while read -r run commit status; do
            if [[ $others == *"$commit"* ]]; then continue; fi
            if [ "$(recipe "?ref=$commit")" != "$wanted" ]; then
              others+=" $commit"
              continue
            fi
            name=git-agent-$RUNNER_OS-$RUNNER_ARCH
            if [ "$(api "actions/runs/$run/artifacts?name=$name" 'any(.artifacts[]; .expired | not)')" = true ]; then
              echo "run=$run" >> "$GITHUB_OUTPUT"
              exit
            fi
            if [ "$status" != completed ]; then is_building=true; fi
          done <<< "$runs"
          if [ "$BUILD" = true ]; then exit; fi
          if [ "$is_building" = false ]; then
            echo "::error::There is no build of git-agent: enable and start the workflow \`git-agent build\`, then run this again"
            exit 1
          fi
          echo "Waiting for the workflow \`git-agent build\`"
          sleep 60
        done
    - if: steps.built.outputs.run != ''
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        name: git-agent-${{ runner.os }}-${{ runner.arch }}
        path: ${{ runner.temp }}/git-agent-bin
        run-id: ${{ steps.built.outputs.run }}
        github-token: ${{ github.token }}
    - if: inputs.release == '' && steps.built.outputs.run == ''
      shell: bash
      env:
        SOURCE: ${{ inputs.source }}
      run: |
        cd "$RUNNER_TEMP" # where no file of the checkout can steer Cargo
        cargo install --locked --git "${SOURCE%@*}" --rev "${SOURCE##*@}" --root built git-task-agent
        mv built/bin git-agent-bin

    - shell: bash
      run: |
        chmod +x "$RUNNER_TEMP/git-agent-bin/git-agent"
        echo "$RUNNER_TEMP/git-agent-bin" >> "$GITHUB_PATH"
