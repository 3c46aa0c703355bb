//! Python, which imports a module called `sitecustomize` from its path as it starts.
//!
//! A reporter's trigger is a module's name. Its `attach` is called with that module.

use std::path::Path;

use super::Runtime;
use crate::runner::hooks::{Shim, Variable};

/// The shim's code for any program that starts Python.
pub const SHIM: &str = include_str!("python.sh");

/// Gives the name and the text of a file in this folder.
macro_rules! script {
    ($name:literal) => {
        ($name, include_str!($name))
    };
}

pub(in crate::runner) static PYTHON: Runtime = Runtime {
    extension: "py",
    scripts: &[
        script!("sitecustomize.py"),
        script!("git_agent_cache.py"),
        script!("git_agent_calls.py"),
        script!("git_agent_loading.py"),
        script!("git_agent_probes.py"),
        script!("git_agent_reporting.py"),
        script!("git_agent_script.py"),
        script!("git_agent_selection.py"),
        script!("git_agent_unittest_names.py"),
        script!("git_agent_usage.py"),
        script!("git_agent_values.py"),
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

#[cfg(test)]
mod tests {
    use crate::runner::RunOptions;
    use crate::runner::fixtures::{Project, ReportedRun, learning};

    fn watching_all_of(path: &str) -> RunOptions {
        RunOptions {
            watched: [(path.into(), (1..100).collect())].into(),
            ..RunOptions::default()
        }
    }

    fn missed_lines(run: &ReportedRun, path: &str) -> Vec<usize> {
        let lines = run.report.coverage.lines(path).unwrap();
        let missed = lines.iter().filter(|(_, ran)| !**ran);
        missed.map(|(line, _)| *line).collect()
    }

    #[test]
    fn a_line_has_run_only_if_its_own_code_was_evaluated() {
        let source = "\
def is_teen(n):
    if (n > 12
            and n < 20):
        return True
    return (
        'young'
        if n < 13
        else 'old'
    )
def uncalled():
    for n in zip(
            [1]):
        pass
is_teen(5)
print(__name__, __spec__ is None, __import__('sys').argv[1:])
";
        let project = Project::new(&[("ages.py", source)]);
        for (command, printed) in [
            ("python3 -c 'import ages'", "ages False []\n"),
            ("python3 ages.py -x", "__main__ True ['-x']\n"),
        ] {
            let run = project.run(command, &watching_all_of("ages.py"));
            assert_eq!(run.output, printed);
            assert_eq!(missed_lines(&run, "ages.py"), [3, 4, 8, 11, 12, 13]);
        }
    }

    #[test]
    fn cached_code_follows_the_file_and_its_probes() {
        let project = Project::new(&[("a.py", "print(1)\n")]);
        let command = "python3 -c 'import a'";
        assert_eq!(project.run(command, &RunOptions::default()).output, "1\n");
        project.write("a.py", "print(2)\n");
        assert_eq!(project.run(command, &RunOptions::default()).output, "2\n");
        let run = project.run(command, &watching_all_of("a.py"));
        assert!(run.report.coverage.lines("a.py").unwrap()[&1]);
        let damage = "for f in $GIT_AGENT_CACHE/python-code/*; do truncate -s 12 $f; done";
        let run = project.run(&format!("{damage}; {command}"), &RunOptions::default());
        assert_eq!(run.output, "2\n");
    }

    #[test]
    fn probes_change_no_warning_and_no_shutdown() {
        let source = "\
import builtins, warnings
warnings.warn('old', stacklevel=2)
class Resource:
    def __del__(self, say=print): say('closed')
builtins.kept = Resource()
";
        let project = Project::new(&[("a.py", source)]);
        let plain = project.run("python3 -E -c 'import a'", &RunOptions::default());
        let run = project.run("python3 -c 'import a'", &learning());
        assert_eq!(run.output, plain.output);
    }

    #[test]
    fn calls_are_recorded_without_running_the_projects_code() {
        let source = "\
import asyncio, inspect, unittest.mock
class Account:
    def __init__(self, total): self.total = total
    def __repr__(self): raise SystemExit(9)
    @__git_agent_watch__('a.py::Account.share')
    def share(self, people, note=''): return self.total / len(people)
@__git_agent_watch__('a.py::drain')
async def drain(items):
    items.clear()
    return Account({'b', 'a'})
for total in (4, 4, 8): Account(total).share(['x', 'y'])
try: Account(4).share([], note='a  b')
except ZeroDivisionError: pass
Account(4).share([unittest.mock.Mock()])
Account(4).share([(n for n in [1]), lambda: 1])
asyncio.new_event_loop().run_until_complete(drain([1]))
assert inspect.getfullargspec(Account.share).args == ['self', 'people', 'note']
";
        let run = Project::new(&[("a.py", source)]).run("python3 a.py", &RunOptions::default());
        assert_eq!(run.status, Some(0));
        let calls = &run.report.calls;
        let shown: Vec<_> = calls
            .iter()
            .map(|call| format!("{}({}) {}", call.function, call.arguments, call.result))
            .collect();
        assert_eq!(
            shown,
            [
                "a.py::Account.share(['x', 'y']) 2.0",
                "a.py::Account.share(['x', 'y']) 4.0",
                "a.py::Account.share([], note='a  b') ZeroDivisionError",
                "a.py::drain([1]) Account(total={'a', 'b'})",
            ]
        );
        assert_ne!(calls[0].input, calls[1].input);
        assert!(calls[2].has_raised);
    }
}
