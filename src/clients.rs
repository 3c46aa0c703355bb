//! The other coding agents: how each is run, and where it keeps its hooks.

use crate::error::{Error, Result};

/// A coding agent that git-agent can run, and perhaps hook into.
#[derive(Debug)]
pub struct Client {
    /// The name by which the user chooses it.
    pub name: &'static str,
    pub program: &'static str,
    pub launch: Launch,
    /// The hint for a user who lacks the program.
    pub install: &'static str,
    /// Its hooks, if one of them can send the agent back.
    pub hooks: Option<Hooks>,
}

/// How a client is started to write a task.
#[derive(Clone, Copy, Debug)]
pub enum Launch {
    /// These arguments make it speak the Agent Client Protocol.
    Acp(&'static str),
    /// These make it read its prompt from standard input, and edit files without asking.
    Headless(&'static str),
}

impl Client {
    /// The shell command that starts it to write a task.
    pub fn command(&self) -> String {
        let (Launch::Acp(arguments) | Launch::Headless(arguments)) = self.launch;
        format!("{} {arguments}", self.program)
    }
}

/// Where and how a client's hooks are set up. Paths are from the repository's root.
#[derive(Debug)]
pub struct Hooks {
    /// The file that lists the hooks.
    pub file: &'static str,
    pub dialect: Dialect,
    /// The client's name for the event of a new prompt.
    pub prompt_event: &'static str,
    /// The client's name for the end of the agent's turn.
    pub stop_event: &'static str,
    /// The client's name for the start of a tool, if the hooks follow its tools.
    pub before_tool_events: &'static [&'static str],
    /// The client's names for the end of a tool.
    pub after_tool_events: &'static [&'static str],
    /// The key of a hook's time limit.
    pub limit_key: &'static str,
    /// How many units of that limit make a second.
    pub limit_units: u64,
    /// The time that the client allows a hook which states no limit.
    pub default_seconds: u64,
    /// The folder in which the client looks for skills.
    pub skills: &'static str,
    /// What the user must do in the client before it runs the hooks.
    pub consent: Option<&'static str>,
}

/// The shape of a hooks file, and of a hook's reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Claude Code's, which Codex and Gemini CLI have adopted.
    Claude,
    Copilot,
    Cursor,
}

/// The clients' own tools that never write. The hooks need not look at the checkout for these, and
/// take any other tool for one that may write.
pub const READING_TOOLS: [&str; 17] = [
    // Claude Code
    "AskUserQuestion",
    "ExitPlanMode",
    "Glob",
    "Grep",
    "Read",
    "WebFetch",
    "WebSearch",
    // Gemini CLI and Copilot
    "ask_user",
    "glob",
    "google_web_search",
    "grep",
    "grep_search",
    "list_directory",
    "read_file",
    "read_many_files",
    "view",
    "web_fetch",
];

/// Every client that git-agent knows.
pub static ALL: [Client; 6] = [
    Client {
        name: "claude",
        program: "claude",
        launch: Launch::Headless("-p --permission-mode acceptEdits"),
        install: "npm install -g @anthropic-ai/claude-code",
        hooks: Some(Hooks {
            file: ".claude/settings.json",
            dialect: Dialect::Claude,
            prompt_event: "UserPromptSubmit",
            stop_event: "Stop",
            before_tool_events: &["PreToolUse"],
            after_tool_events: &["PostToolUse", "PostToolUseFailure"],
            limit_key: "timeout",
            limit_units: 1,
            default_seconds: 60,
            skills: ".claude/skills",
            consent: None,
        }),
    },
    Client {
        name: "codex",
        program: "codex",
        launch: Launch::Headless("exec --sandbox workspace-write -"),
        install: "npm install -g @openai/codex",
        hooks: Some(Hooks {
            file: ".codex/hooks.json",
            dialect: Dialect::Claude,
            prompt_event: "UserPromptSubmit",
            stop_event: "Stop",
            before_tool_events: &["PreToolUse"],
            after_tool_events: &["PostToolUse"],
            limit_key: "timeout",
            limit_units: 1,
            default_seconds: 600,
            skills: ".agents/skills",
            consent: Some("Codex skips hooks until you trust them in /hooks"),
        }),
    },
    Client {
        name: "gemini",
        program: "gemini",
        launch: Launch::Acp("--acp --skip-trust"),
        install: "npm install -g @google/gemini-cli",
        hooks: Some(Hooks {
            file: ".gemini/settings.json",
            dialect: Dialect::Claude,
            prompt_event: "BeforeAgent",
            stop_event: "AfterAgent",
            before_tool_events: &["BeforeTool"],
            after_tool_events: &["AfterTool"],
            limit_key: "timeout",
            limit_units: 1000,
            default_seconds: 60,
            skills: ".agents/skills",
            consent: Some("Gemini CLI runs hooks only in a folder that you trust"),
        }),
    },
    Client {
        name: "copilot",
        program: "copilot",
        launch: Launch::Acp("--acp"),
        install: "npm install -g @github/copilot",
        hooks: Some(Hooks {
            file: ".github/hooks/git-agent.json",
            dialect: Dialect::Copilot,
            prompt_event: "userPromptSubmitted",
            stop_event: "agentStop",
            before_tool_events: &["preToolUse"],
            after_tool_events: &["postToolUse", "postToolUseFailure"],
            limit_key: "timeoutSec",
            limit_units: 1,
            default_seconds: 30,
            skills: ".agents/skills",
            consent: Some(
                "`copilot -p` runs hooks only with GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS=true",
            ),
        }),
    },
    Client {
        name: "cursor",
        program: "cursor-agent",
        launch: Launch::Headless("-p --force"),
        install: "install Cursor's command-line agent",
        hooks: Some(Hooks {
            file: ".cursor/hooks.json",
            dialect: Dialect::Cursor,
            prompt_event: "beforeSubmitPrompt",
            stop_event: "stop",
            // Its hook before a tool grants or refuses the call, and has not been tried.
            before_tool_events: &[],
            after_tool_events: &[],
            limit_key: "timeout",
            limit_units: 1,
            default_seconds: 60,
            skills: ".agents/skills",
            consent: None,
        }),
    },
    Client {
        name: "opencode",
        program: "opencode",
        launch: Launch::Acp("acp"),
        install: "npm install -g opencode-ai",
        hooks: None,
    },
];

/// The client with this name, in any case.
pub fn find(name: &str) -> Result<&'static Client> {
    ALL.iter()
        .find(|client| client.name.eq_ignore_ascii_case(name.trim()))
        .ok_or_else(|| {
            let names: Vec<_> = ALL.iter().map(|client| client.name).collect();
            Error::input(format!("`{name}` is no agent that git-agent knows")).hint(format!(
                "name one of {}; `task --agent acp:CMD` or `--with CMD` runs any other",
                names.join(", ")
            ))
        })
}
