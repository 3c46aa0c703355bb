//! Ruby, which requires the files that RUBYOPT names as it starts.
//!
//! A reporter's trigger is a class's name. It is loaded when that class has been defined.

use std::path::Path;

use super::Runtime;
use crate::runner::hooks::{Shim, Variable};
use crate::runner::test_counts;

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

/// Whether Bundler refused to start a program, because a gem of the project is not installed.
pub fn lacks_gems(output: &str) -> bool {
    let has_started = test_counts(output).is_some();
    let complains = output.contains("(Bundler::GemNotFound)")
        || output.contains("Run `bundle install` to install missing gems");
    complains && !has_started
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_unavailable_while_a_gem_is_missing() {
        use crate::runner::is_unavailable;
        let refusal =
            "Could not find gem 'yard' in locally installed gems. (Bundler::GemNotFound)\n";
        assert!(is_unavailable("bundle exec rspec", 1, refusal));
        assert!(is_unavailable("bundle exec rake test", 1, refusal));
        let printed_by_a_test = format!("{refusal}1 example, 1 failure\n");
        assert!(!is_unavailable("bundle exec rspec", 1, &printed_by_a_test));
    }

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
