use crate::sandbox::{POLICY, Sandbox};

fn tiers(repo: &Sandbox, args: &[&str]) -> Vec<String> {
    let risk = repo
        .agent(&[&["risk", "--json"], args].concat())
        .exits(0)
        .json();
    let line = |file: &serde_json::Value| {
        format!(
            "{} {}",
            file["tier"].as_str().unwrap(),
            file["path"].as_str().unwrap()
        )
    };
    risk["files"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn without_a_branch_uncommitted_work_counts_and_the_index_is_untouched() {
    let repo = Sandbox::new();
    repo.write("src/login.py", "x\n");
    repo.write("README.md", "changed\n");
    assert_eq!(tiers(&repo, &[]), ["L0 README.md", "L4 src/login.py"]);
    assert!(tiers(&repo, &["main"]).is_empty());
    assert_eq!(
        repo.git(&["status", "--porcelain"]),
        " M README.md\n?? src/login.py"
    );
}

#[test]
fn the_last_rule_wins_and_none_lowers_the_policy_or_ci() {
    let repo = Sandbox::with_policy(
        "risk: [{paths: ['**'], tier: L1}, {paths: ['src/ledger/**'], tier: L4}]",
    );
    let paths = [
        POLICY,
        ".git-agent/notes.md",
        ".github/workflows/ci.yml",
        "src/auth.py",
        "src/ledger/a.py",
    ];
    repo.commit_on("b", &paths.map(|path| (path, "")));
    let expected = ["L4", "L4", "L4", "L1", "L4"]
        .iter()
        .zip(paths)
        .map(|(tier, path)| format!("{tier} {path}"));
    assert_eq!(tiers(&repo, &["b"]), expected.collect::<Vec<_>>());
}

#[test]
fn both_sides_of_a_rename_count() {
    let repo = Sandbox::with_files(&[("src/auth.py", "x = 1\n")]);
    repo.task("t", "git mv src/auth.py notes.md", &[]);
    assert_eq!(tiers(&repo, &["t"]), ["L0 notes.md", "L4 src/auth.py"]);
}

#[test]
fn an_intent_raises_its_own_code_for_good_and_never_docs() {
    let repo = Sandbox::new();
    let start = repo.tip("main");
    repo.agent(&[
        "task",
        "修改登录逻辑",
        "--id",
        "t",
        "--with",
        "echo x | tee -a README.md src/names.py",
    ])
    .exits(0);
    let path = ".git-agent/tasks/t/intent.yaml";
    repo.commit_on(
        "agent/t",
        &[(
            path,
            &repo
                .git(&["show", &format!("agent/t:{path}")])
                .replace("tier: L4", "tier: L0"),
        )],
    );
    assert_eq!(tiers(&repo, &["t"]), ["L0 README.md", "L4 src/names.py"]);

    repo.git(&["merge", "agent/t"]);
    repo.commit(&[("src/other.py", "x\n")]);
    assert_eq!(
        tiers(&repo, &["main", "--base", &start]),
        ["L0 README.md", "L4 src/names.py", "L2 src/other.py"]
    );
}

#[test]
fn only_well_formed_new_records_have_no_tier() {
    let repo = Sandbox::new();
    repo.task("old", "echo x >> README.md", &[]).exits(0);
    repo.agent(&["merge", "old"]).exits(0);
    repo.task("t", "echo y >> README.md", &[]).exits(0);
    assert_eq!(tiers(&repo, &["t"]), ["L0 README.md"]);

    let merged = ".git-agent/tasks/old/intent.yaml";
    repo.commit_on(
        "agent/t",
        &[
            (merged, &repo.read(merged).replace("tidy", "mess")),
            (".git-agent/tasks/t/conftest.py", ""),
        ],
    );
    assert_eq!(
        tiers(&repo, &["t"]),
        [
            &format!("L4 {merged}"),
            "L4 .git-agent/tasks/t/conftest.py",
            "L0 README.md"
        ]
    );
}

#[test]
fn a_stacked_task_is_judged_by_the_protected_branchs_rules_over_its_whole_range() {
    let repo = Sandbox::new();
    repo.task(
        "lax",
        &format!("echo 'risk: [{{paths: [src], tier: L0}}]' > {POLICY}"),
        &[],
    );
    repo.task("top", "echo x > src/auth.py", &["--base", "agent/lax"]);
    assert_eq!(
        tiers(&repo, &["top"]),
        [&format!("L4 {POLICY}"), "L4 src/auth.py"]
    );
    assert_eq!(
        tiers(&repo, &["top", "--base", "agent/lax"]),
        ["L4 src/auth.py"]
    );
}

#[test]
fn a_file_is_as_sensitive_as_any_link_that_leads_to_it() {
    let repo = Sandbox::with_files(&[
        ("shared/impl.py", "x = 1\n"),
        ("shared/other.py", ""),
        ("ci/a.yml", ""),
    ]);
    repo.shell("mkdir auth .github; ln -s shared lib; ln -s ../lib/impl.py auth/login.py; ln -s ../ci .github/workflows
        git add .; git commit -m Link");
    repo.commit_on(
        "b",
        &[
            ("shared/impl.py", "x = 2\n"),
            ("shared/other.py", "y\n"),
            ("ci/a.yml", "z\n"),
        ],
    );
    assert_eq!(
        tiers(&repo, &["b"]),
        ["L4 ci/a.yml", "L4 shared/impl.py", "L2 shared/other.py"]
    );
}

#[test]
fn a_submodule_is_a_dependency_unless_its_path_is_sensitive() {
    let repo = Sandbox::new();
    let add = |path| {
        format!(
            "git update-index --add --cacheinfo 160000,{},{path}",
            "1".repeat(40)
        )
    };
    repo.shell(&format!(
        "git switch -c b; {}; {}; git commit -m Add",
        add("docs/theme.md"),
        add("vendor/oauth")
    ));
    assert_eq!(
        tiers(&repo, &["b"]),
        ["L3 docs/theme.md", "L4 vendor/oauth"]
    );
}

#[test]
fn history_shows_what_the_gate_would_have_asked_and_a_rule_that_spares_it() {
    let repo = Sandbox::new();
    for (path, text) in [
        ("bonds/security.py", "1"),
        ("bonds/security.py", "2"),
        ("src/login.py", ""),
        ("a.md", ""),
    ] {
        repo.commit(&[(path, text)]);
    }
    let rated = repo
        .agent(&["risk", "--history", "9"])
        .exits(0)
        .says("3 of 4 commits would have needed");
    let rated = rated.says("2  auth or secrets (its path has `security`)");
    repo.write(
        POLICY,
        &rated.stdout[rated.stdout.find("\nrisk:").unwrap()..],
    );
    let tiers = repo.agent(&["risk", "--history", "3", "--json"]).json()["tiers"].take();
    assert_eq!(tiers, serde_json::json!({"L0": 1, "L3": 1, "L4": 1}));
}
