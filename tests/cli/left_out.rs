//! What a writer makes is committed, or the evidence says why it is not.

use crate::sandbox::{POLICY, Sandbox, TEST};

const SECRET: &str = "Qm47madeUp2k9Xz";
const EDIT: &str = "echo 'names = [1]' > src/names.py";

/// A repository that lends its ignored `.env` to each task.
fn lending() -> Sandbox {
    let repo = Sandbox::new();
    repo.commit(&[
        (".gitignore", ".env\n"),
        (".worktreeinclude", ".env\n"),
        (".env.sample", "HOST=localhost\nPORT=3000\nDEBUG=0\n"),
    ]);
    let env = format!("HOST=localhost\nPORT=3000\nDEBUG=0\nAPI_KEY={SECRET}\n");
    repo.write(".env", env);
    repo
}

/// Runs a task that also edits the code. Returns the other files that it changed, and the lines of
/// its evidence about what was left out.
fn run(repo: &Sandbox, id: &str, command: &str) -> (Vec<String>, Vec<String>) {
    let ran = repo.task(id, &format!("{EDIT} && {command}"), &["--rounds", "1"]);
    let evidence = ran.json()["evidence"].clone();
    let list = |field: &str| -> Vec<String> {
        serde_json::from_value(evidence[field].clone()).unwrap_or_else(|_| panic!("{ran:?}"))
    };
    let mut changed = list("changed_files");
    assert!(changed.contains(&"src/names.py".into()), "{ran:?}");
    changed.retain(|path| path != "src/names.py");
    let mut omissions = list("uncovered");
    omissions.retain(|line| line.starts_with("left out"));
    (changed, omissions)
}

#[test]
fn a_copy_of_a_lent_file_never_becomes_an_object() {
    let repo = lending();
    for (id, command, copy) in [
        ("cp", "cp .env .env.bak", ".env.bak"),
        ("moved", "mkdir a; cp .env a/notes.txt", "a/notes.txt"),
        ("edited", "sed s/0/1/ .env > .env.example", ".env.example"),
        ("tracked", "cat .env > .env.sample", ".env.sample"),
        ("nested", "git init -q b; cp .env b/c", "b/c"),
    ] {
        let (changed, omissions) = run(&repo, id, command);
        assert_eq!(changed, [""; 0], "{command}");
        assert_eq!(
            omissions[0],
            format!("left out as a copy of your private .env: {copy}")
        );
    }
    let objects = repo.git(&["cat-file", "--batch-all-objects", "--batch"]);
    assert!(!objects.contains(SECRET));
}

#[test]
fn a_writer_cannot_commit_the_lent_file_or_its_copy_by_using_git_itself() {
    let repo = lending();
    let lent = "left out as private, since .worktreeinclude only lends it: .env";
    let copy = "left out as a copy of your private .env: .env.bak";

    let (changed, omissions) = run(&repo, "a", ": > .gitignore");
    assert_eq!(changed, [".gitignore"]);
    assert_eq!(omissions, [lent]);

    let (changed, omissions) = run(
        &repo,
        "b",
        "sed -i.bak s/DEBUG=0/DEBUG=1/ .env && git add -Af && git commit -qm All",
    );
    assert_eq!(changed, [""; 0]);
    assert_eq!(omissions, [copy, lent]);
    assert!(!repo.git(&["log", "--all", "-p"]).contains(SECRET));
}

#[test]
fn an_example_with_placeholders_lands() {
    let repo = lending();
    let (changed, omissions) = run(
        &repo,
        "t",
        "sed 's/KEY=.*/KEY=your-key/' .env > .env.example && echo API_KEY= >> .env.sample",
    );
    assert_eq!(changed, [".env.example", ".env.sample"]);
    assert_eq!(omissions, [""; 0]);
}

#[test]
fn a_new_file_that_git_ignores_is_named() {
    let (changed, omissions) = run(&lending(), "t", "echo A=1 > src/.env");
    assert_eq!(changed, [""; 0]);
    assert_eq!(omissions, ["left out as ignored by git: src/.env"]);
}

#[test]
fn a_new_file_beside_a_lent_one_lands() {
    let repo = lending();
    repo.write("conf/.env", "A=1\n");
    let (changed, _) = run(&repo, "t", "echo notes > conf/README.md");
    assert_eq!(changed, ["conf/README.md"]);
}

#[test]
fn the_files_of_a_new_nested_repository_are_committed() {
    let repo = Sandbox::new();
    let make = "git init -q site && echo a > site/a.md && git -C site add . && \
                git -C site commit -qm A && git init -q site/in && echo b > site/in/b.md";
    for (id, command) in [
        ("a", make.to_owned()),
        ("b", format!("{make} && git add site")),
    ] {
        let (changed, omissions) = run(&repo, id, &command);
        assert_eq!(changed, ["site/a.md", "site/in/b.md"]);
        assert_eq!(
            omissions,
            [
                "left out as a nested repository's history, though its files are kept: \
                 site/.git, site/in/.git"
            ]
        );
    }
}

#[test]
fn new_packages_are_named_and_a_committed_folder_of_that_name_is_source() {
    let repo = Sandbox::new();
    repo.commit(&[("fixtures/node_modules/a.txt", "a\n")]);
    let (changed, omissions) = run(
        &repo,
        "t",
        "mkdir node_modules __pycache__ && \
         touch node_modules/x __pycache__/y fixtures/node_modules/b.txt",
    );
    assert_eq!(changed, ["fixtures/node_modules/b.txt"]);
    assert_eq!(
        omissions,
        ["left out as installed packages or build output: node_modules/"]
    );
}

#[test]
fn pipes_that_a_command_leaves_hold_nothing_up() {
    let repo = Sandbox::new();
    let (changed, omissions) = run(
        &repo,
        "t",
        "rm README.md && mkdir d && echo a > d/a.md && mkfifo README.md p d/.gitignore",
    );
    assert_eq!(changed, ["README.md", "d/a.md"]);
    assert_eq!(omissions, ["left out as a pipe or a socket: README.md"]);
}

#[test]
fn check_sees_new_files_in_a_folder_that_is_also_a_virtual_environment() {
    for folder in [".", "src"] {
        let policy = format!("checks: {{test: '{TEST}'}}\n");
        let repo = Sandbox::with_files(&[
            (POLICY, &policy),
            ("src/names.py", "names = []\n"),
            (".gitignore", "pyvenv.cfg\n"),
        ]);
        repo.write(&format!("{folder}/pyvenv.cfg"), "home = /usr/bin\n");
        repo.write("src/new.py", "BROKEN\n");
        repo.agent(&["check", "--json"])
            .exits(1)
            .says("check_failed");
    }
}
