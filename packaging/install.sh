#!/bin/sh
# Downloads git-agent for this system into ~/.local/bin, or into the folder that is given.
#
#   sh install.sh [FOLDER]
#
# GIT_AGENT_RELEASE names another folder of archives, as an https: or a file: address.
# GIT_AGENT_PROGRAM=git-agent-gate takes the small program, which has no model and no web page.
set -eu
. packaging/platform.sh

fail() {
    printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
    exit 1
}

sha256() {
    if command -v sha256sum >/dev/null; then sha256sum "$1"; else shasum --algorithm 256 "$1"; fi
}

# Nothing runs before the last line, so a download that was cut short does nothing.
main() {
    release=${GIT_AGENT_RELEASE:-RELEASE-URL}
    # Packages that were built outside a release lie beside this script.
    [ -n "$release" ] || release=file://$(cd "$(dirname "$0")" && pwd | sed 's/%/%25/g; s/ /%20/g')
    command -v curl >/dev/null || fail "curl is not installed" "install it, and run this again"
    archive=${GIT_AGENT_PROGRAM:-git-agent}-$(platform).tar.gz
    mkdir -p "${1:-$HOME/.local/bin}"
    folder=$(cd "${1:-$HOME/.local/bin}" && pwd)
    # Within one folder, the new program replaces the old one at once.
    scratch=$(mktemp -d "$folder/.git-agent.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch"
    curl --fail --silent --show-error --location --retry 3 --remote-name-all \
        "$release/$archive" "$release/$archive.sha256" ||
        fail "$release/$archive could not be downloaded" "check the address and your network"
    [ "$(sha256 "$archive")" = "$(cat "$archive.sha256")" ] ||
        fail "$archive does not have its checksum" "run this again; if that fails too, do not use the file"
    tar -xzf "$archive" git-agent
    version=$(./git-agent --version) || fail "the program does not run here" \
        "on Linux it needs glibc 2.17 or later; otherwise build it with cargo install"
    mv git-agent "$folder/git-agent"
    echo "Installed $version in $folder"
    case ":$PATH:" in
    *":$folder:"*) ;;
    *) echo "Add that folder to your PATH" ;;
    esac
}

main "$@"
