//! `list` with filters: what each task and branch waits for.

use crate::sandbox::Sandbox;

#[test]
fn filters_go_by_the_gates_present_word_and_branches_come_only_when_asked_for() {
    let repo = Sandbox::with_reviewers();
    repo.task("plain", "echo 'x = 1' >> src/names.py", &[])
        .exits(0);
    repo.task("login", "echo 'x = 1' >> src/auth.py", &[])
        .exits(0);
    repo.commit_on("by-hand", &[("src/auth.py", "allow = True\n")]);
    repo.git(&["branch", "empty"]);
    let names = |flags: &[&str]| {
        let rows = repo
            .agent(&[&["list", "--json"], flags].concat())
            .exits(0)
            .json();
        let mut names: Vec<_> = rows
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["name"].as_str().unwrap())
            .collect();
        names.sort();
        names.join(" ")
    };
    assert_eq!(names(&["--needs", "review"]), "login");
    assert_eq!(names(&["--needs", "merge,blocked"]), "plain");
    assert_eq!(names(&["--tier", "l4", "--branches"]), "by-hand login");
    assert_eq!(names(&["--branches", "--search", "HAND"]), "by-hand");
    assert_eq!(repo.agent(&["list"]).stdout.lines().count(), 2);

    repo.agent(&["reject", "login", "no", "--key", "../bob"])
        .exits(0);
    assert_eq!(names(&["--needs", "blocked"]), "login");
    repo.agent(&[
        "revise",
        "login",
        "again",
        "--with",
        "echo 'y = 2' >> src/auth.py",
    ]);
    assert_eq!(names(&["--needs", "review"]), "login");

    repo.approve("login", "bob", &[]).exits(0);
    repo.agent(&["list", "--needs", "merge"])
        .says("approved by bob");
    repo.commit(&[("src/auth.py", "allow = None\n")]);
    assert_eq!(names(&["--needs", "merge"]), "plain");
}

#[test]
fn the_terminal_names_what_it_cannot_show_and_signs_no_commit_that_came_meanwhile() {
    let repo = Sandbox::with_reviewers();
    repo.task(
        "t",
        r"mkdir src/auth; printf 'a\0\1\2' > src/auth/key.bin",
        &[],
    );
    let slip = "git update-ref refs/heads/agent/t $(git commit-tree -p agent/t -m Sly main^{tree})";
    repo.script(
        "../bin/ssh-keygen",
        &format!("case $* in *'-Y sign'*) {slip};; esac; exec /usr/bin/ssh-keygen \"$@\""),
    );
    repo.git(&[
        "config",
        "gpg.ssh.program",
        repo.home.join("bin/ssh-keygen").to_str().unwrap(),
    ]);
    repo.approve("t", "bob", &[])
        .exits(4)
        .says("Not shown, and covered all the same: src/auth/key.bin")
        .says("moved");
    assert_eq!(repo.git(&["log", "-1", "--format=%s", "agent/t"]), "Sly");
}
