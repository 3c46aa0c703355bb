//! The user's variables that a model's command gets. Any other may hold a secret under a name that
//! does not say so.

use super::sandbox::view::{DOWNLOAD_VARIABLES, TOOLCHAIN_VARIABLES};

/// What programs need in order to start, to find their toolchain and to build as the checks do.
const NAMES: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "TZ",
    "CI",
    "LANG",
    "LANGUAGE",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "PKG_CONFIG_PATH",
    "SDKROOT",
    "CC",
    "CXX",
    "CFLAGS",
    "CXXFLAGS",
    "LDFLAGS",
    "RUSTFLAGS",
    "RUSTUP_TOOLCHAIN",
    "GOPATH",
    "GOFLAGS",
    "GOTOOLCHAIN",
    "PYTHONPATH",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "DJANGO_SETTINGS_MODULE",
    "NODE_PATH",
    "NODE_ENV",
    "RBENV_ROOT",
    "RBENV_VERSION",
    "GEM_PATH",
    "ASDF_DATA_DIR",
    "MISE_DATA_DIR",
    "VOLTA_HOME",
];

/// How the names of package managers' settings start, in lower case.
const DOWNLOAD_PREFIXES: &[&str] = &[
    "pip_",
    "uv_",
    "poetry_",
    "npm_config_",
    "yarn_",
    "pnpm_",
    "bun_",
    "corepack_",
    "cargo_",
    "goproxy",
    "gosumdb",
    "gonosumdb",
    "goprivate",
];

/// How the names start of variables that say which shell, terminal, editor or agent has started us.
const CALLER_PREFIXES: &[&str] = &[
    "AI_AGENT",
    "CLAUDE",
    "CODEX_",
    "COLORTERM",
    "COLUMNS",
    "COPILOT_",
    "CURSOR_",
    "GEMINI_",
    "GHOSTTY_",
    "GIT_AGENT_LOG",
    "GIT_EDITOR",
    "GIT_EXEC_PATH",
    "GIT_PAGER",
    "GIT_PREFIX",
    "GPG_TTY",
    "ITERM_",
    "KITTY_",
    "LINES",
    "OLDPWD",
    "PAGER",
    "PWD",
    "SHLVL",
    "SSH_",
    "TERM",
    "TMPDIR",
    "TMUX",
    "VSCODE_",
    "WEZTERM_",
    "WINDOWID",
    "XDG_SESSION_",
];

/// Whether a variable differs between a person's terminal and their agent's hook, without making
/// their results differ. One that is missing here only keeps the two from sharing a run.
pub fn describes_the_caller(name: &str) -> bool {
    name == "_"
        || CALLER_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

pub fn is_on_short_list(name: &str) -> bool {
    NAMES.contains(&name) || TOOLCHAIN_VARIABLES.contains(&name) || name.starts_with("LC_")
}

/// Whether a package manager needs this variable to reach the user's mirror or proxy.
pub fn is_for_downloads(name: &str) -> bool {
    let lower_case = name.to_ascii_lowercase();
    DOWNLOAD_VARIABLES.contains(&name)
        || lower_case.ends_with("_proxy")
        || DOWNLOAD_PREFIXES
            .iter()
            .any(|prefix| lower_case.starts_with(prefix))
}
