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

const LOOKUPS: &str = "\
def to_edit(request, code):
    if not request.user.writes:
        raise Http404
    return load(code)

def to_show(request, code):
    return load(code)
";

#[test]
fn a_swapped_call_is_followed_into_the_file_that_defines_it() {
    let page =
        "from .lookups import to_edit, to_show\n\ndef rename(request):\n    to_edit(request, 1)\n";
    let repo = Sandbox::with_files(&[("shop/lookups.py", LOOKUPS), ("shop/pages.py", page)]);
    repo.write("shop/pages.py", page.replace("to_edit(", "to_show("));
    repo.agent(&["risk"]).exits(0).says(
        "L4  shop/pages.py: a call of a function that checks access is removed or changed (`to_edit`)",
    );
}

#[test]
fn history_does_not_suggest_lowering_a_file_that_holds_access_checks() {
    let repo = Sandbox::new();
    for word in ["writes", "edits", "changes"] {
        repo.commit(&[("shop/lookups.py", &LOOKUPS.replace("writes", word))]);
    }
    let rated = repo.agent(&["risk", "--history", "2"]).exits(0);
    let rated = rated.says("2 of 2 commits would have needed");
    assert!(!rated.stdout.contains("tier: L3"), "{}", rated.stdout);
}

#[test]
#[cfg(feature = "model")]
fn init_proposes_rules_from_what_exists_and_they_hold_once_committed() {
    let repo = Sandbox::with_files(&[("shop/lookups.py", LOOKUPS), ("till/sums.py", "a = 1\n")]);
    let model = crate::mock_model::MockModel::start("");
    model.state.lock().unwrap().answers = serde_json::json!({
        "access_functions": ["to_edit", "made_up"],
        "sensitive": [
            {"path": "till/", "reason": "It takes\nmoney."},
            {"path": "nowhere", "reason": "It is made up."},
        ],
    });
    let init = ["init", "--no-hooks", "--no-trial"];
    repo.git(&["config", "agent.model", &model.url]);
    repo.agent(&init).exits(0);
    assert!(model.state.lock().unwrap().requests.is_empty());

    let start = repo.tip("main");
    repo.agent(&[&init[..], &["--propose-risk"]].concat())
        .exits(0)
        .says("Read it before you commit it");
    let requests = model.state.lock().unwrap().requests.clone();
    assert_eq!(requests.len(), 1);
    assert!(requests[0].to_string().contains("request.user.writes"));
    assert!(repo.read(POLICY).ends_with(
        "access_functions: [\"to_edit\"]\nrisk:\n  - {paths: [\"till\"], tier: L4}  # It takes money.\n"
    ));
    assert_eq!(repo.tip("main"), start);

    repo.shell("git add .; git commit -m Rules");
    repo.write("till/sums.py", "a = 2\n");
    repo.write("shop/lookups.py", LOOKUPS.replacen("load", "fetch", 1));
    assert_eq!(tiers(&repo, &[]), ["L4 shop/lookups.py", "L4 till/sums.py"]);

    // Rules that a person has accepted are not written over.
    let policy = repo.read(POLICY);
    repo.agent(&[&init[..], &["--propose-risk", "--model", &model.url]].concat())
        .exits(0)
        .says("Merge those that are right");
    assert_eq!(repo.read(POLICY), policy);
}

#[test]
fn init_takes_no_model_that_nobody_chose() {
    let repo = Sandbox::new();
    repo.agent(&["init", "--propose-risk"])
        .says("--propose-risk needs a model");
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
}
