//! Node, which loads the scripts that NODE_OPTIONS names as it starts.
//!
//! A reporter's trigger is the package that holds the main script. `node.cjs` says what it exports.

use std::path::Path;

use super::Runtime;
use crate::runner::hooks::{Shim, Variable};

pub(in crate::runner) static NODE: Runtime = Runtime {
    extension: "cjs",
    scripts: &[
        ("preload.cjs", include_str!("preload.cjs")),
        ("node.cjs", include_str!("node.cjs")),
        ("reporting.cjs", include_str!("reporting.cjs")),
    ],
    variables,
    shims: &[Shim {
        program: "node",
        script: include_str!("node.sh"),
    }],
};

fn variables(folder: &Path) -> Vec<Variable> {
    // NODE_OPTIONS quotes a path with spaces as JSON does.
    let preload = serde_json::Value::from(folder.join("preload.cjs").to_string_lossy());
    let option = format!("--require {preload}");
    vec![Variable::PrependOption("NODE_OPTIONS", option)]
}
