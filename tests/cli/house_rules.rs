//! A repository's own rules for commits and files.

use crate::sandbox::Sandbox;

const EDIT: &str = "echo 'trim = True' >> src/names.py";

fn with_hook(name: &str, script: &str) -> Sandbox {
    let repo = Sandbox::new();
    repo.script(&format!(".git/hooks/{name}"), script);
    repo
}

#[test]
fn every_commit_passes_a_newly_adopted_commitlint() {
    let repo = Sandbox::new();
    repo.commit(&[(".commitlintrc.json", "{}")]);
    repo.script(
        ".git/hooks/commit-msg",
        "head -1 \"$1\" | grep -E '^[a-z]+: [^[:upper:]]*$' && ! grep -E '.{101}' \"$1\"",
    );
    let request = "Trim each name before it is stored, ".repeat(5);
    repo.agent(&["task", &request, "--id", "t", "--with", EDIT])
        .exits(0);
    let stated = repo.git(&[
        "log",
        "--format=%(trailers:key=Intent,unfold,valueonly)",
        "agent/t",
    ]);
    assert_eq!(stated.trim(), request.trim());
    repo.agent(&["merge", "t", "--squash"]).exits(0);
}

#[test]
fn a_sign_off_is_asked_for_and_then_given() {
    let repo = with_hook(
        "commit-msg",
        "grep -q '^Signed-off-by: Ada' \"$1\" || { echo no sign-off; exit 1; }",
    );
    repo.task("t", EDIT, &[])
        .exits(4)
        .says("commit-msg hook refused the commit:\nno sign-off")
        .says("format.signOff");
    assert_eq!(repo.git(&["branch", "--list", "agent/*"]), "");
    repo.git(&["config", "format.signOff", "true"]);
    repo.task("t", EDIT, &[]).exits(0);
    assert_eq!(
        repo.git(&[
            "log",
            "-1",
            "--format=%(trailers:key=Agent-Task,valueonly)",
            "agent/t"
        ]),
        "t"
    );
}

#[test]
fn hooks_see_the_tasks_branch_and_a_merge_runs_a_merges_hooks() {
    let repo = with_hook(
        "pre-commit",
        "test \"$(git rev-parse --abbrev-ref HEAD)\" = agent/t",
    );
    repo.script(
        ".git/hooks/prepare-commit-msg",
        "echo \"Branch: $(git branch --show-current)\" >> \"$1\"",
    );
    repo.script(".git/hooks/pre-merge-commit", "touch ~/merging");
    repo.task("t", EDIT, &[]).exits(0);
    assert_eq!(
        repo.git(&["log", "--format=%B", "main..agent/t"])
            .matches("Branch: agent/t")
            .count(),
        3
    );
    repo.agent(&["merge", "t", "--squash"]).exits(0);
    assert!(repo.home.join("merging").exists() && repo.has_only_its_checkout());
}

#[test]
fn a_hook_that_mends_a_file_and_fails_is_asked_once_more() {
    let mend = "grep -q ' $' src/names.py || exit 0; perl -pi -e 's/ +$//' src/names.py; exit 1";
    let repo = with_hook("pre-commit", mend);
    repo.task("t", "echo 'trim = True  ' > src/names.py", &[])
        .exits(0)
        .says("the checks run again");
    assert_eq!(repo.git(&["cat-file", "-s", "agent/t:src/names.py"]), "12");

    let never =
        "git diff --cached --quiet src && exit 0; echo '#' >> src/names.py; echo never; exit 1";
    with_hook("pre-commit", never)
        .task("t", EDIT, &[])
        .exits(4)
        .says("never")
        .says("for `git apply`");
}

#[test]
fn a_task_that_is_killed_in_its_first_hook_leaves_its_id_free() {
    let repo = with_hook(
        "pre-commit",
        "test -e ~/killed || { touch ~/killed; kill -9 $(ps -o ppid= -p $PPID); }",
    );
    assert_ne!(repo.task("t", EDIT, &[]).code, 0);
    repo.task("t", EDIT, &[]).exits(0);
}

#[test]
fn git_crypt_finds_its_keys_and_a_check_does_not() {
    let repo = Sandbox::new();
    repo.write(".git/git-crypt/keys/default", "private");
    let filter = "test -f \"$(git rev-parse --git-dir)/git-crypt/keys/default\" && tr a-z n-za-m";
    for (key, value) in [("smudge", filter), ("clean", filter), ("required", "true")] {
        repo.git(&["config", &format!("filter.crypt.{key}"), value]);
    }
    repo.commit(&[
        (".gitattributes", "notes.txt filter=crypt\n"),
        ("notes.txt", "hello\n"),
    ]);
    repo.task(
        "t",
        EDIT,
        &[
            "--check",
            "grep hello notes.txt && ! grep -r private ~/my*/.git/git-crypt",
        ],
    )
    .exits(0);
    assert_eq!(repo.read(".git/git-crypt/keys/default"), "private");
}

#[test]
fn records_are_committed_where_line_ends_must_survive_a_round_trip() {
    let repo = Sandbox::new();
    repo.shell("git config core.autocrlf true; git config core.safecrlf true; git rm -rq --cached .; git reset -q --hard");
    repo.task("t", "printf 'More\\r\\n' >> README.md", &[])
        .exits(0);
    repo.agent(&["merge", "t"]).exits(0);
    assert_eq!(repo.read("README.md"), "# Names\r\nMore\r\n");
}

#[test]
fn a_cache_that_cannot_be_written_is_named() {
    let repo = Sandbox::new();
    repo.write("../.cache", "");
    repo.task("t", EDIT, &[]).exits(4).says("XDG_CACHE_HOME");
    repo.agent(&["doctor"]).exits(1).says("FAIL  cache");
}
