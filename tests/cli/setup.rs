use crate::sandbox::{POLICY, REVIEWERS, Sandbox, finish};

#[test]
fn init_writes_the_detected_checks_and_doctor_proves_the_hooks() {
    let repo = Sandbox::with_files(&[("Makefile", "test:\n\ttrue\n")]);
    repo.agent(&["doctor"])
        .exits(1)
        .says("FAIL  merge hook")
        .says("FAIL  push hook")
        .says("fix: git agent hooks install");
    repo.agent(&["init", "--gate-only"]).exits(0);
    let policy = repo.read(POLICY);
    assert!(policy.contains("test: \"make test\"") && policy.contains("deep: false"));
    assert_eq!(repo.git(&["config", "--local", "agent.model"]), "none");
    repo.commit(&[(POLICY, &policy)]);

    let refs = repo.git(&["for-each-ref"]);
    repo.agent(&["doctor"]).exits(0).says("checks: `make test`");
    assert_eq!(repo.git(&["for-each-ref"]), refs);
    repo.agent(&["init"])
        .exits(0)
        .says("Kept the existing policy");
    assert_eq!(repo.read(POLICY), policy);

    repo.commit(&[(REVIEWERS, "# Who may approve\nssh-ed25519 AAAAC3 no-name\n")]);
    repo.agent(&["doctor"])
        .exits(1)
        .says("line 2 of .git-agent/reviewers");
}

#[test]
fn init_works_before_the_first_commit() {
    let repo = Sandbox::bare_folder();
    repo.git(&["init"]);
    repo.agent(&["init"]).exits(0);
    repo.commit(&[(POLICY, &repo.read(POLICY))]);
    repo.agent(&["doctor"]).exits(0);
}

#[test]
fn the_users_hooks_keep_their_name_helpers_input_and_veto_and_come_back_unchanged() {
    let repo = Sandbox::new();
    repo.publish();
    repo.write(
        ".git/hooks/helper",
        "{ echo \"$(basename \"$0\") $1\"; cat; } >> ~/seen\n",
    );
    for hook in ["pre-push", "reference-transaction"] {
        repo.script(
            &format!(".git/hooks/{hook}"),
            ". \"$(dirname \"$0\")/helper\"\ntest ! -e ~/veto",
        );
    }
    let hooks = || {
        finish(
            repo.command("sh")
                .args(["-c", "cd .git; ls -d hooks*; ls -l hooks; cat hooks/*"]),
        )
        .stdout
    };
    let before = hooks();
    repo.agent(&["hooks", "install"]).exits(0);
    repo.agent(&["hooks", "install"]).exits(0);

    repo.git(&["push", "origin", "main:side"]);
    let seen = repo.read("../seen");
    assert!(
        seen.contains(&format!(
            "pre-push origin\nrefs/heads/main {} refs/heads/side",
            repo.tip("main")
        )),
        "{seen}"
    );
    for state in ["prepared", "committed"] {
        assert!(
            seen.contains(&format!(
                "reference-transaction {state}\n{} {} refs/remotes/origin/side",
                "0".repeat(40),
                repo.tip("main")
            )),
            "{seen}"
        );
    }
    repo.write("../veto", "");
    repo.try_git(&["push", "origin", "main:other"]).exits(1);

    repo.agent(&["hooks", "uninstall"]).exits(0);
    assert_eq!(hooks(), before);
}

#[test]
fn a_hooks_folder_that_other_repositories_share_is_not_touched() {
    let repo = Sandbox::new();
    repo.git(&["config", "--global", "core.hooksPath", "~/shared-hooks"]);
    repo.agent(&["hooks", "install"])
        .exits(2)
        .says("other repositories may share");
    assert!(!repo.home.join("shared-hooks").exists());
}

#[test]
fn init_warns_of_a_check_that_cannot_run_and_names_the_agents_files() {
    let repo =
        Sandbox::with_files(&[("package.json", r#"{"scripts": {"test": "no-such-runner"}}"#)]);
    repo.agent(&["init", "--agents", "claude"])
        .exits(0)
        .says("That may block changes")
        .says("git add .claude/");
}

/// A repository with some history, on a machine that has Codex and a running Ollama.
#[cfg(feature = "model")]
fn newcomer() -> (Sandbox, String) {
    let repo = Sandbox::with_files(&[("Makefile", "test:\n")]);
    repo.git(&["config", "--global", "--unset", "agent.model"]);
    repo.commit(&[("src/auth.py", "allow = False\n")]);
    repo.commit(&[("README.md", "Hello\n")]);
    repo.script("../tools/codex", "");
    repo.script("../tools/ollama", "");
    let server = crate::mock_model::MockModel::start("").url;
    // The developer's own agents and servers are left off the PATH.
    let ours = std::path::Path::new(env!("CARGO_BIN_EXE_git-agent"));
    repo.shell(&format!(
        "ln -s '{}' $(command -v git) $(command -v make) ../tools",
        ours.display()
    ));
    let init = format!("OLLAMA_HOST={server} PATH=$HOME/tools git-agent init --no-hooks");
    (repo, init)
}

#[test]
#[cfg(feature = "model")]
fn without_a_terminal_init_says_what_it_found_and_asks_nothing() {
    let (repo, init) = newcomer();
    finish(repo.command("sh").args(["-c", &init]))
        .exits(0)
        .says("Tried `make test`: passed")
        .says("1 of 2 commits would have needed a person's review")
        .says("git agent init --agents codex\n")
        .says("git config agent.model ollama:mock");
    assert!(!repo.root.join(".codex").exists());
    repo.try_git(&["config", "agent.model"]).exits(1);
}

#[test]
#[cfg(feature = "model")]
fn at_a_terminal_init_offers_the_agents_and_models_that_are_not_yet_in_use() {
    let (repo, init) = newcomer();
    repo.at_terminal(&init, "n\n\n")
        .exits(0)
        .says("Have codex checked");
    assert!(!repo.root.join(".codex").exists());

    repo.at_terminal(&init, "\n7\n1\n")
        .exits(0)
        .says("Wrote .codex/hooks.json");
    assert_eq!(repo.git(&["config", "agent.model"]), "ollama:mock");

    let again = repo.at_terminal(&init, "").exits(0);
    assert!(!again.stdout.contains('?'), "{}", again.stdout);
}

#[test]
fn a_linter_that_is_not_installed_stays_out_of_a_new_policy() {
    let makefile = "test:\n\ttrue\nlint:\n\tno-such-linter\n";
    let repo = Sandbox::with_files(&[("Makefile", makefile)]);
    repo.agent(&["init", "--no-hooks"])
        .exits(0)
        .says("It is only a comment");
    let policy = repo.read(POLICY);
    assert!(
        policy.contains("  # lint: \"make lint\"\n  test: \"make test\""),
        "{policy}"
    );
}
