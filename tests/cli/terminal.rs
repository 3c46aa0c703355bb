use std::process::Stdio;

use crate::sandbox::{Sandbox, finish};

fn with_task() -> Sandbox {
    let repo = Sandbox::new();
    repo.task("trim-names", "seq 100 >> src/names.py", &[])
        .exits(0);
    repo
}

#[test]
fn colour_is_for_a_terminal_that_wants_it() {
    let repo = with_task();
    let is_coloured = |command: &str| {
        repo.at_terminal(&format!("export TERM=xterm; {command}"), "")
            .says("Allowed")
            .stdout
            .contains("\x1b[32mAllowed")
    };
    assert!(is_coloured("git agent gate trim"));
    for plain in [
        "NO_COLOR=1 git agent",
        "TERM=dumb git agent",
        "git -c color.ui=never agent",
    ] {
        assert!(!is_coloured(&format!("{plain} gate trim")), "{plain}");
    }
    assert!(!is_coloured("git agent gate trim | cat"));
}

#[test]
fn long_output_at_a_terminal_goes_through_gits_pager() {
    let repo = with_task();
    repo.git(&["config", "core.pager", "sed s/^/paged:/"]);
    let is_paged = |command: &str| {
        repo.at_terminal(command, "")
            .exits(0)
            .says("trim-names")
            .stdout
            .contains("paged:")
    };
    assert!(is_paged("git agent replay trim -p"));
    for direct in [
        "git agent list",
        "git --no-pager agent replay trim -p",
        "git agent replay trim -p --no-pager",
    ] {
        assert!(!is_paged(direct), "{direct}");
    }
    assert!(!is_paged(
        "GIT_PAGER=no-such-pager git agent replay trim -p"
    ));
    assert!(
        !repo
            .agent(&["replay", "trim", "-p"])
            .stdout
            .contains("paged:")
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let repo = with_task();
    for args in [
        &["list"][..],
        &["replay", "trim", "--json"],
        &["insights"],
        &["help"],
        &["verify", "trim"],
    ] {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        let status = repo
            .command("git-agent")
            .args(args)
            .stdout(closed())
            .stderr(closed())
            .status()
            .unwrap();
        assert_eq!(status.code(), Some(0), "{args:?}");
    }
}

#[test]
fn bash_completes_commands_options_task_ids_and_branches() {
    let repo = with_task();
    repo.git(&["branch", "topic$(id)"]);
    let complete = |line: &str| {
        let script = format!(
            "source <(git agent completions bash); COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _git_agent; printf %s \"${{COMPREPLY[@]}}\""
        );
        finish(repo.command("bash").args(["-c", &script]))
            .exits(0)
            .stdout
    };
    assert_eq!(complete("git agent rep"), "replay ");
    assert_eq!(complete("git -c a=b agent show ''"), "trim-names ");
    assert_eq!(complete("git-agent revise --rounds 2 t"), "trim-names ");
    assert_eq!(complete("git agent gate t"), "trim-names topic\\$\\(id\\) ");
    assert_eq!(complete("git agent task x --qu"), "--queue ");
    assert_eq!(complete("git agent hooks ''"), "install uninstall help ");
    assert_eq!(complete("git agent why ''"), "");
    assert_eq!(complete("git agent task x --model = no"), "none ");
    assert!(complete("git agent task x --model =").ends_with("default none "));
    assert_eq!(complete("git agent task x --model=no"), "--model=none ");
    assert_eq!(complete("git agent revise --rounds = 2 t"), "trim-names ");
}
