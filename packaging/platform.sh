# Names this system as the release's archives do, such as Linux-X64.
platform() {
    case "$(uname -sm)" in
    "Linux x86_64") echo Linux-X64 ;;
    "Linux aarch64") echo Linux-ARM64 ;;
    "Darwin arm64") echo macOS-ARM64 ;;
    *)
        echo "error: git-agent has no program for $(uname -sm)" >&2
        echo "hint: build it from its source, with cargo install" >&2
        return 1
        ;;
    esac
}
