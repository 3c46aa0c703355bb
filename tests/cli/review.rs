use serde_json::json;

use crate::sandbox::{POLICY, REVIEWERS, Sandbox, TEST, finish};

const AUTH: &str = "echo 'allow = True' > src/auth.py";

fn approved() -> Sandbox {
    let repo = Sandbox::with_reviewers();
    repo.task("t", AUTH, &[]).exits(0);
    repo.approve("t", "bob", &[]).exits(0);
    repo
}

fn statement_path(repo: &Sandbox, branch: &str) -> String {
    repo.git(&["show", "--format=", "--name-only", branch])
        .lines()
        .find(|path| path.contains("/reviews/"))
        .unwrap()
        .into()
}

#[test]
fn a_reviewer_sees_intent_evidence_and_diff_and_their_signature_opens_the_gate() {
    let repo = Sandbox::with_reviewers();
    repo.task("t", AUTH, &[]).exits(0);
    assert_eq!(repo.blockers(&["t"]), ["review_required"]);
    repo.git(&["config", "user.signingKey", "~/bob.pub"]);
    repo.agent(&["approve", "t"]).exits(2).says("pass --yes");
    let ran = repo.agent(&["approve", "t", "--yes"]).exits(0);
    ran.says("Understanding: tidy up")
        .says("Verified:")
        .says("-allow = False\n+allow = True")
        .says("Approved t as bob@example.com");
    assert!(repo.blockers(&["t"]).is_empty() && repo.blockers(&["t", "--run"]).is_empty());

    repo.agent(&["merge", "t"]).exits(0);
    let check = format!(
        "ssh-keygen -Y verify -n git-agent-review -f {REVIEWERS} -I bob@example.com -s {0}.sig < {0}",
        statement_path(&repo, "main")
    );
    finish(repo.command("sh").args(["-c", &check])).exits(0);
}

#[test]
fn an_author_an_unlisted_key_and_a_command_cannot_approve() {
    let repo = Sandbox::with_reviewers();
    repo.task("t", AUTH, &[]).exits(0);
    let tip = repo.tip("agent/t");
    repo.approve("t", "ada", &[])
        .exits(2)
        .says("asked for, wrote or committed");
    repo.approve("t", "eve", &[])
        .exits(2)
        .says("no valid signature");
    repo.approve("t", "nobody", &[])
        .exits(2)
        .says("could not sign");
    repo.agent(&["approve", "t", "--yes"])
        .exits(2)
        .says("--key FILE");
    repo.task("sly", "git agent approve t --yes --key ~/bob", &[])
        .exits(4)
        .says("must come from a person");
    assert_eq!(repo.tip("agent/t"), tip);

    repo.git(&["switch", "agent/t"]);
    repo.write("src/names.py", "by bob\n");
    repo.git(&["commit", "-am", "Help", "--author", "Bob <BOB@example.com>"]);
    repo.approve("t", "bob", &[])
        .exits(2)
        .says("asked for, wrote or committed");
}

#[test]
fn allow_self_counts_only_while_the_target_allows_it() {
    let repo = Sandbox::with_reviewers();
    let strict = repo.read(POLICY);
    repo.commit(&[(
        POLICY,
        &strict.replace("deep: false", "deep: false, allow_self: true"),
    )]);
    repo.task("t", AUTH, &[]).exits(0);
    repo.approve("t", "ada", &[]).exits(0);
    assert!(repo.blockers(&["t"]).is_empty());
    repo.commit(&[(POLICY, &strict)]);
    assert_eq!(repo.blockers(&["t"]), ["review_required"]);
}

#[test]
fn an_author_who_rewrites_and_signs_a_statement_is_still_the_author() {
    let repo = approved();
    let path = statement_path(&repo, "agent/t");
    repo.git(&["switch", "agent/t"]);
    let forge = format!(
        "sed -i.bak 's/Ada <ada@/X <x@/' {path} .git-agent/tasks/t/intent.yaml && rm {path}.sig && ssh-keygen -Y sign -n git-agent-review -f ~/ada {path}"
    );
    finish(repo.command("sh").args(["-c", &forge])).exits(0);
    repo.git(&["commit", "--amend", "-am", "Forge"]);
    repo.agent(&["gate"])
        .exits(1)
        .says("ada@example.com asked for, wrote or committed");
}

#[test]
fn any_edit_voids_an_approval_and_the_verdict_names_the_file() {
    // `git patch-id` cannot tell the first of these from the approved change.
    for edit in [
        "echo '    allow = True' > src/auth.py",
        "chmod +x src/auth.py",
        "git rm -q src/auth.py",
    ] {
        let repo = approved();
        repo.git(&["switch", "agent/t"]);
        finish(repo.command("sh").args(["-c", edit])).exits(0);
        repo.git(&["commit", "-am", "Edit"]);
        repo.agent(&["gate", "--run"])
            .exits(1)
            .says("the approval is void: src/auth.py changed after it");
    }
}

#[test]
fn a_rebase_a_squash_other_edits_and_crlf_keep_an_approval() {
    let repo = approved();
    let path = statement_path(&repo, "agent/t") + ".sig";
    repo.commit(&[(
        REVIEWERS,
        &format!("\u{FEFF}{}", repo.read(REVIEWERS).replace('\n', "\r")),
    )]);
    repo.git(&["rebase", "main", "agent/t"]);
    repo.commit(&[
        ("src/names.py", "later\n"),
        (&path, &repo.read(&path).replace('\n', "\r\n")),
    ]);
    assert!(repo.blockers(&["--run"]).is_empty());

    repo.git(&["switch", "-c", "squashed", "main"]);
    repo.git(&["merge", "--squash", "agent/t"]);
    repo.git(&[
        "commit",
        "-m",
        "Squash",
        "--author",
        "Bob <bob@example.com>",
    ]);
    assert!(repo.blockers(&["--run"]).is_empty());
}

#[test]
fn an_approval_does_not_cover_a_merge_with_the_targets_own_edit() {
    let repo = approved();
    repo.commit(&[("src/auth.py", "allow = False\naudit = True\n")]);
    repo.agent(&["gate", "t"])
        .exits(1)
        .says("main has changed src/auth.py too");
}

#[test]
fn approvals_of_several_tasks_form_a_chain_that_a_plain_commit_breaks() {
    let repo = approved();
    let start = repo.tip("main");
    repo.agent(&["merge", "t"]).exits(0);
    repo.git(&["config", "user.email", "bob@example.com"]);
    repo.git(&["config", "user.name", "Bob"]);
    repo.task("u", "echo 'log = True' >> src/auth.py", &[])
        .exits(0);
    repo.approve("u", "ada", &[]).exits(0);
    repo.agent(&["merge", "u"]).exits(0);
    assert!(repo.blockers(&["main", "--base", &start]).is_empty());

    repo.commit(&[("src/auth.py", "unseen\n")]);
    repo.task("v", "echo more >> src/auth.py", &[]).exits(0);
    repo.approve("v", "ada", &[]).exits(0);
    assert_eq!(repo.blockers(&["v", "--base", &start]), ["review_required"]);
}

#[test]
fn a_statement_that_has_landed_does_not_count_again() {
    let repo = approved();
    let path = statement_path(&repo, "agent/t");
    repo.git(&["merge", "--squash", "agent/t"]);
    repo.commit(&[]);
    repo.commit(&[("src/auth.py", "allow = False\n")]);
    assert!(
        repo.blockers(&["t", "--run"])
            .contains(&"review_required".into())
    );

    repo.task("again", AUTH, &[]).exits(0);
    for copy in [
        path.replace("/t/", "/again/"),
        path.replace(".yaml", "-copy.yaml"),
    ] {
        repo.commit_on(
            "agent/again",
            &[
                (&copy, &repo.read(&path)),
                (&format!("{copy}.sig"), &repo.read(&format!("{path}.sig"))),
            ],
        );
        repo.agent(&["gate", "again", "--run"])
            .exits(1)
            .says("src/auth.py");
    }
}

#[test]
fn a_rejection_blocks_docs_too_until_that_reviewer_approves_even_if_it_is_deleted() {
    let repo = Sandbox::with_reviewers();
    repo.commit(&[(
        REVIEWERS,
        &format!(
            "{}eve@example.com {}",
            repo.read(REVIEWERS),
            repo.read("../eve.pub")
        ),
    )]);
    repo.task("t", "echo more >> README.md", &[]).exits(0);
    repo.agent(&["reject", "t", "wrong\ntone", "--key", "../bob"])
        .exits(0)
        .says("bob@example.com rejected it: wrong tone");
    repo.git(&["switch", "agent/t"]);
    repo.git(&["revert", "--no-edit", "HEAD"]);
    repo.approve("t", "eve", &[]).exits(0);
    assert_eq!(repo.blockers(&[]), ["rejected"]);
    repo.approve("t", "bob", &[]).exits(0);
    assert!(repo.blockers(&[]).is_empty());
    repo.agent(&["reject", "on second thought", "--key", "../bob"])
        .exits(0);
    assert_eq!(repo.blockers(&[]), ["rejected"]);
}

#[test]
fn a_waiver_is_named_shown_and_bound_to_the_code() {
    let repo = Sandbox::with_reviewers();
    repo.commit(&[(POLICY, &format!("checks: {{test: '{TEST}'}}"))]);
    repo.task("t", "echo BROKEN > src/auth.py", &[]).exits(1);
    assert_eq!(
        repo.blockers(&["t"]),
        ["check_failed", "deep_review_missing", "review_required"]
    );
    repo.approve("t", "bob", &["--waive", "review_required"])
        .exits(2)
        .says("only these can be waived");
    let review = repo
        .approve("t", "bob", &["--waive", "deep_review_missing", "--json"])
        .exits(0)
        .json();
    assert_eq!(review["waives"], json!(["deep_review_missing"]));
    assert_eq!(repo.blockers(&["t"]), ["check_failed"]);
    repo.approve("t", "bob", &["--waive", "check_failed"])
        .exits(0);
    repo.agent(&["gate", "t", "--run"])
        .exits(0)
        .says("bob@example.com waived check_failed");

    repo.commit_on("agent/t", &[("src/names.py", "more\n")]);
    assert_eq!(repo.blockers(&["t", "--run"]), ["check_failed"]);
}

#[test]
fn an_approval_lifts_off_intent() {
    let repo = Sandbox::with_reviewers();
    repo.task("t", "echo x >> src/names.py", &[]).exits(0);
    let path = ".git-agent/tasks/t/evidence.yaml";
    let review =
        "\nreview: {review_result: off_intent, next_step: x, recommend_continue: true, notes: x}";
    repo.commit_on(
        "agent/t",
        &[(
            path,
            &repo
                .git(&["show", &format!("agent/t:{path}")])
                .replace("\nreview: null", review),
        )],
    );
    assert_eq!(repo.blockers(&["t"]), ["off_intent"]);
    repo.approve("t", "bob", &[]).exits(0);
    assert!(repo.blockers(&["t"]).is_empty());
}

#[test]
fn alone_a_person_approves_only_at_a_terminal_and_run_ignores_it() {
    let repo = Sandbox::with_policy(&format!(
        "checks: {{test: '{TEST}'}}\nreview: {{deep: false}}"
    ));
    repo.task("t", AUTH, &[]).exits(0);
    repo.agent(&["approve", "t", "--yes"])
        .exits(2)
        .says("only at a terminal");
    repo.at_terminal("git agent approve t", "\n").exits(1);
    assert_eq!(repo.blockers(&["t"]), ["review_required"]);
    repo.at_terminal("git agent approve t", "y\n")
        .exits(0)
        .says("+allow = True");
    repo.agent(&["gate", "t"])
        .exits(0)
        .says("nobody's identity was checked");
    assert_eq!(repo.blockers(&["t", "--run"]), ["review_required"]);
}

#[test]
fn a_branch_cannot_list_its_own_reviewer() {
    let repo = Sandbox::with_reviewers();
    repo.commit_on(
        "sly",
        &[(
            REVIEWERS,
            &format!("eve@example.com {}", repo.read("../eve.pub")),
        )],
    );
    repo.approve("sly", "eve", &[])
        .exits(2)
        .says("no valid signature");
    repo.approve("sly", "bob", &[]).exits(0);
    assert!(repo.blockers(&["sly", "--run"]).is_empty());
}

#[test]
fn the_first_policy_passes_with_a_notice_and_a_broken_one_is_mended_by_an_approval_alone() {
    let repo = Sandbox::with_files(&[("a.py", "")]);
    repo.commit_on("adopt", &[(POLICY, "checks: {test: 'false'}")]);
    repo.agent(&["gate", "adopt"])
        .exits(0)
        .says("has no policy yet");
    repo.commit_on("adopt", &[(POLICY, "chekcs: {}")]);
    repo.agent(&["gate", "adopt"]).exits(1).says("chekcs");

    let repo = Sandbox::with_reviewers();
    repo.commit(&[(POLICY, "chekcs: {}")]);
    repo.commit_on("other", &[("README.md", "x")]);
    repo.agent(&["gate", "other"])
        .exits(2)
        .says("needs only an approval");
    repo.commit_on("mend", &[(POLICY, "checks: {test: 'false'}")]);
    assert_eq!(repo.blockers(&["mend"]), ["review_required"]);
    repo.approve("mend", "bob", &[]).exits(0);
    repo.agent(&["merge", "mend"]).exits(0);
}

#[test]
fn reviews_count_once_fetched_and_a_stale_local_main_does_not_void_them() {
    let repo = approved();
    repo.publish();
    repo.git(&["clone", "../origin.git", "../reviewer"]);
    repo.agent(&["merge", "t"]).exits(0);
    repo.task("u", "echo more >> src/auth.py", &[]).exits(0);
    repo.git(&["push", "origin", "main", "agent/u"]);
    let reviewer = repo.at("reviewer");
    let share = || {
        reviewer.git(&["push", "origin", "agent/u"]);
        repo.git(&["fetch"]);
    };
    reviewer.git(&["fetch"]);
    reviewer.approve("u", "bob", &[]).exits(0);
    share();
    assert!(repo.blockers(&["u"]).is_empty());

    reviewer
        .agent(&["reject", "u", "wait", "--key", "../bob"])
        .exits(0);
    share();
    repo.commit_on("agent/u", &[("README.md", "another way\n")]);
    repo.agent(&["gate", "u"]).exits(2).says("have parted");
    repo.git(&["switch", "agent/u"]);
    repo.agent(&["check"]).exits(1).says("rejected it: wait");
}
