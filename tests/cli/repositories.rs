//! Kinds of repository on which libgit2 and git differ.

use crate::sandbox::{POLICY, Sandbox, TEST, finish};

const EDIT: &str = "echo 'trim = True' >> src/names.py";

#[test]
fn the_gate_holds_with_sha256_and_with_a_reftable() {
    let (sha256, reftable) = ("--object-format=sha256", "--ref-format=reftable");
    for options in [&[sha256][..], &[reftable], &[sha256, reftable]] {
        let repo = Sandbox::bare_folder();
        // Reftables need git 2.45.
        if repo.try_git(&[&["init"], options].concat()).code != 0 && options.contains(&reftable) {
            continue;
        }
        let policy = format!("checks: {{test: '{TEST}'}}\nreview: {{deep: false}}");
        repo.commit(&[(POLICY, &policy), ("src/names.py", ""), ("src/old.py", "")]);
        repo.git(&[&["init", "--bare", "../origin.git"], options].concat());
        repo.shell(
            "git remote add origin ../origin.git; git push -u origin main; git agent hooks install",
        );
        repo.agent(&["doctor"]).exits(0);

        repo.task("t", &format!("{EDIT}; rm src/old.py"), &[])
            .exits(0);
        repo.commit_on("login", &[("src/auth.py", "allow = True\n")]);
        repo.agent(&["merge", "t"]).exits(0);
        repo.try_git(&["push"]).exits(0);
        repo.agent(&["why", "src/names.py:1"])
            .exits(0)
            .says("tidy up");
        assert_eq!(
            repo.agent(&["list", "--json"]).exits(0).json()[0]["merged"],
            true
        );

        let main = repo.tip("main");
        assert_ne!(
            repo.try_git(&["merge", "login"])
                .says("a person must review")
                .code,
            0
        );
        assert_ne!(
            repo.try_git(&["push", "-f", "origin", "login:main"])
                .says("a person must review")
                .code,
            0
        );
        assert_ne!(
            repo.try_git(&["cherry-pick", "login"])
                .says("a person must review")
                .code,
            0
        );
        assert!(repo.tip("main") == main && repo.has_only_its_checkout());
        repo.git(&["tag", "origin/main", "login"]);
        repo.agent(&["gate", "login", "--base", "origin/main"])
            .exits(2)
            .says("could mean");
    }
}

#[test]
fn a_repository_that_only_git_trusts_is_read() {
    let repo = Sandbox::new();
    repo.task("t", EDIT, &[]).exits(0);
    // Only root can give a folder away.
    if finish(repo.command("chown").args(["-R", "nobody", "."])).code == 0 {
        repo.agent(&["gate", "t"]).exits(2).says("safe.directory");
        repo.git(&["-c", "safe.directory=*", "agent", "gate", "t"]);
        repo.git(&[
            "config",
            "--global",
            "safe.directory",
            &repo.root.to_string_lossy(),
        ]);
        repo.agent(&["merge", "t"]).exits(0);
    }
}

#[test]
fn a_sparse_checkout_with_a_split_or_sparse_index_loses_no_file() {
    for index in ["--sparse-index", "--no-sparse-index"] {
        let repo = Sandbox::new();
        repo.commit(&[("absent/kept.py", "x = 1\n")]);
        repo.git(&["sparse-checkout", "set", index, "src"]);
        repo.try_git(&["update-index", "--split-index"]);
        repo.task(
            "outside",
            "echo y = x >> absent/kept.py",
            &["--check", "python3 -c 'from absent.kept import y'"],
        )
        .exits(0);
        assert_eq!(
            repo.git(&["show", "agent/outside:absent/kept.py"]),
            "x = 1\ny = x"
        );
        for (id, edit) in [("t", EDIT), ("u", "touch src/new.py")] {
            assert_eq!(
                repo.task(id, edit, &[]).exits(0).json()["changed_files"]
                    .as_array()
                    .unwrap()
                    .len(),
                1
            );
        }
        repo.agent(&["merge", "t"]).exits(0);
        repo.agent(&["merge", "u"]).exits(0);
        assert_eq!(repo.git(&["show", "main:absent/kept.py"]), "x = 1");
        assert!(
            !repo.root.join("absent").exists() && repo.git(&["status", "--porcelain"]).is_empty()
        );
    }
}

#[test]
fn filters_and_conditional_config_apply() {
    let repo = Sandbox::new();
    repo.git(&["config", "filter.upper.clean", "tr a-z A-Z"]);
    repo.commit(&[(".gitattributes", "*.dat filter=upper\n")]);
    repo.write("../work", "[user]\nemail = ada@work.example\n");
    repo.git(&[
        "config",
        "--global",
        "includeIf.hasconfig:remote.*.url:work/**.path",
        "~/work",
    ]);
    repo.git(&["remote", "add", "origin", "work/project"]);
    let task = repo
        .task("t", "echo quiet > src/a.dat", &[])
        .exits(0)
        .json();
    assert_eq!(task["intent"]["requester"], "Ada <ada@work.example>");
    assert_eq!(
        repo.git(&["cat-file", "blob", "agent/t:src/a.dat"]),
        "QUIET"
    );
}

#[test]
fn a_missing_object_is_fetched_or_an_error_and_never_an_empty_diff() {
    let repo = Sandbox::new();
    repo.commit_on("b", &[("src/names.py", "changed\n")]);
    repo.commit(&[(POLICY, &format!("checks: {{test: '{TEST}'}}"))]);
    repo.git(&["config", "uploadpack.allowFilter", "true"]);
    let url = format!("file://{}", repo.root.display());

    for (name, filter) in [
        ("blobless", "--filter=blob:none"),
        ("treeless", "--filter=tree:0"),
    ] {
        repo.git(&[
            "clone",
            filter,
            "--no-checkout",
            &url,
            &format!("../{name}"),
        ]);
        assert_eq!(repo.at(name).blockers(&["origin/b"]), ["no_evidence"]);
    }
    repo.git(&[
        "clone",
        "--depth=1",
        "--no-single-branch",
        &url,
        "../shallow",
    ]);
    repo.at("shallow")
        .agent(&["gate", "origin/b"])
        .exits(4)
        .says("git fetch --unshallow");

    let tree = repo.tip("b:src");
    std::fs::remove_file(
        repo.root
            .join(".git/objects")
            .join(&tree[..2])
            .join(&tree[2..]),
    )
    .unwrap();
    repo.agent(&["gate", "b"]).exits(4).says("is missing");
}

#[test]
fn ignore_all_does_not_hide_a_submodule_bump() {
    let repo = Sandbox::new();
    let point = |digit: &str| {
        repo.git(&[
            "update-index",
            "--add",
            "--cacheinfo",
            &format!("160000,{},lib/auth", digit.repeat(40)),
        ]);
        repo.commit(&[(
            ".gitmodules",
            "[submodule \"auth\"]\npath = lib/auth\nurl = ./x\nignore = all\n",
        )]);
    };
    point("1");
    repo.git(&["switch", "-c", "bump"]);
    point("2");
    assert_eq!(
        repo.agent(&["risk", "bump", "--json"]).json()["files"][0]["path"],
        "lib/auth"
    );
    assert!(repo.blockers(&["bump"]).contains(&"review_required".into()));
}

#[test]
fn a_check_started_from_a_hook_in_a_linked_worktree_cannot_reach_the_real_repository() {
    let repo = Sandbox::with_policy(
        "checks: {test: 'mkdir inner; cd inner; git init -q; git commit -q --allow-empty -m Stray'}",
    );
    repo.publish();
    repo.agent(&["hooks", "install"]).exits(0);
    repo.git(&["worktree", "add", "-b", "side", "../linked"]);
    let linked = repo.at("linked");
    linked.commit(&[("src/names.py", "x\n")]);
    linked
        .try_git(&["push", "origin", "HEAD:main"])
        .exits(0)
        .says("passed in");
    assert!(!repo.git(&["log", "--all", "--format=%s"]).contains("Stray"));
    assert_eq!(repo.git(&["config", "core.bare"]), "false");
}

#[test]
fn checks_get_the_submodules_files_and_the_users_clone_is_untouched() {
    let library = Sandbox::with_files(&[("needed.txt", "x\n")]);
    let repo = Sandbox::with_policy(&format!(
        "checks: {{test: 'test -e vendor/lib/needed.txt && {TEST}'}}"
    ));
    repo.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        library.root.to_str().unwrap(),
        "vendor/lib",
    ]);
    repo.commit(&[]);
    let config = repo.read(".git/modules/vendor/lib/config");
    assert_eq!(
        repo.task("t", EDIT, &[]).exits(0).json()["changed_files"],
        serde_json::json!(["src/names.py"])
    );
    assert_eq!(
        (
            repo.read(".git/modules/vendor/lib/config"),
            repo.git(&["status", "--porcelain"])
        ),
        (config, String::new())
    );
    assert!(repo.has_only_its_checkout());
}

#[test]
fn a_task_works_in_a_shallow_clone() {
    let repo = Sandbox::new();
    repo.commit(&[("a.md", "")]);
    repo.git(&[
        "clone",
        "--depth=1",
        &format!("file://{}", repo.root.display()),
        "../shallow",
    ]);
    repo.at("shallow").task("t", EDIT, &[]).exits(0);
    repo.at("shallow").agent(&["merge", "t"]).exits(0);
}
