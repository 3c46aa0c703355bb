//! Python, which imports a module called `sitecustomize` from its path as it starts.
//!
//! A reporter's trigger is a module's name. Its `attach` is called with that module.

use std::path::Path;

use super::Runtime;
use crate::runner::hooks::{Shim, Variable};

/// The shim's code for any program that starts Python.
pub const SHIM: &str = include_str!("python.sh");

pub(in crate::runner) static PYTHON: Runtime = Runtime {
    extension: "py",
    scripts: &[
        ("sitecustomize.py", include_str!("sitecustomize.py")),
        (
            "git_agent_reporting.py",
            include_str!("git_agent_reporting.py"),
        ),
    ],
    variables,
    shims: &[
        Shim {
            program: "python",
            script: SHIM,
        },
        Shim {
            program: "python3",
            script: SHIM,
        },
    ],
};

fn variables(folder: &Path) -> Vec<Variable> {
    vec![Variable::PrependFolder("PYTHONPATH", folder.into())]
}

/// Whether `command` failed because `python -m TOOL` found no such module.
pub fn lacks_tool(tool: &str, command: &str, output: &str) -> bool {
    let complaint = format!("No module named {tool}");
    command.contains(tool) && output.trim_end().ends_with(&complaint)
}
