name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # Pinned, since a program needs a C library as new as the one that it was built on.
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      # `init --github` writes this address into the action.
      GIT_AGENT_RELEASE: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
      CARGO_PROFILE_RELEASE_STRIP: "true"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: rustup default 1.95
      - run: |
          package() {
            file=$1-$RUNNER_OS-$RUNNER_ARCH.tar.gz
            shift
            cargo build --release --locked --package git-task-agent "$@"
            tar -czf "dist/$file" -C target/release git-agent -C ../.. LICENSE
            (cd dist && shasum --algorithm 256 "$file" > "$file.sha256")
          }
          mkdir dist
          if [ "$RUNNER_OS" = macOS ]; then package git-agent --features metal; else package git-agent; fi
          package git-agent-gate --no-default-features
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
