//! Ruby, which requires the files that RUBYOPT names as it starts.
//!
//! A reporter's trigger is a class's name. It is loaded when that class has been defined.

use std::path::Path;

use super::Runtime;
use crate::runner::hooks::{Shim, Variable};

const SCRIPT: &str = "git_agent_reporting.rb";

pub(in crate::runner) static RUBY: Runtime = Runtime {
    extension: "rb",
    scripts: &[(SCRIPT, include_str!("git_agent_reporting.rb"))],
    variables,
    shims: &[Shim {
        program: "ruby",
        script: include_str!("ruby.sh"),
    }],
};

fn variables(folder: &Path) -> Vec<Variable> {
    // The whole path still works where a project's script sets RUBYLIB anew. But RUBYOPT has no
    // way to quote a space, so such a path is left for RUBYLIB to supply.
    let path = folder.join(SCRIPT);
    let script = path
        .to_str()
        .filter(|path| !path.contains(char::is_whitespace))
        .unwrap_or(SCRIPT);
    vec![
        Variable::PrependFolder("RUBYLIB", folder.into()),
        Variable::PrependOption("RUBYOPT", format!("-r{script}")),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_with_a_space_stays_out_of_rubyopt() {
        assert_eq!(
            variables(Path::new("/my cache")),
            [
                Variable::PrependFolder("RUBYLIB", "/my cache".into()),
                Variable::PrependOption("RUBYOPT", "-rgit_agent_reporting.rb".into()),
            ]
        );
    }
}
