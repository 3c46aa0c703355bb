fn main() -> std::process::ExitCode {
    git_agent::main()
}
