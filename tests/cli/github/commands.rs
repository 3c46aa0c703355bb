use super::{AUTH, Project, has};

const EDIT: [&str; 2] = ["--with", "echo 'x = 1' >> src/names.py"];

#[test]
fn bots_edits_quotes_and_our_own_comments_command_nothing() {
    let project = Project::new();
    let mut edited = project.comment(1, "ada", "/agent help");
    edited.1["action"] = "edited".into();
    let others = [
        ("other[bot]", "/agent help"),
        ("ada", "> /agent help"),
        ("ada", "<!-- git-agent:reply-1 -->\n/agent help"),
    ];
    for event in others
        .map(|(login, body)| project.comment(1, login, body))
        .into_iter()
        .chain([edited])
    {
        project.deliver(&event, &[], |_| ()).exits(0);
    }
    assert!(project.ours(1, "").is_empty() && project.github.hub().reactions.is_empty());
}

#[test]
fn each_command_gets_one_reply_that_says_what_to_do() {
    let project = Project::new();
    let number = project.open("ada", "auth", &[AUTH]);
    for (number, command, reply) in [
        (1, "/agent help", "| `/agent verify` |"),
        (1, "/agent dance", "there is no command"),
        (1, "/agent status", "is for a pull request"),
        (1, "/agent revise more", "no task has been started here"),
        (number, "/agent approve", "must name a commit"),
        (number, "/agent approve 1234567", "is now at"),
        (number, "/agent revise more", "has no task"),
        (number, "/agent status", "Waiting for the checks"),
    ] {
        has(&project.say(number, "bob", command), &[reply]);
    }
    project.github.hub().pulls[0]["state"] = "closed".into();
    has(&project.say(number, "bob", "/agent verify"), &["is closed"]);
}

#[test]
fn a_rejection_blocks_until_its_reviewer_approves_and_a_waiver_is_shown() {
    let project = Project::new();
    let number = project.open("ada", "fix", &[("src/names.py", "BROKEN\n")]);
    project.check(number).exits(0);
    let waive = format!(
        "/agent approve {:.7} --waive check_failed",
        project.head(number)
    );
    for (login, command, status) in [
        ("bob", waive.as_str(), "success"),
        ("cy", "/agent reject too soon", "failure"),
        ("bob", &waive, "failure"),
    ] {
        project.say(number, login, command);
        assert_eq!(project.status(number), status);
    }
    has(
        &project.the_comment(number),
        &["cy rejected it: too soon", "bob waived check\\_failed"],
    );
    assert_eq!(project.review(number, "cy", "APPROVED"), "success");
}

#[test]
fn verify_and_revise_add_to_the_branch_and_a_task_on_a_pull_request_is_stacked() {
    let project = Project::new();
    let number = project.open("ada", "fix", &[("src/names.py", "names = [1]\n")]);
    has(
        &project.say(number, "bob", "/agent verify"),
        &["ended as <code>verified"],
    );
    assert_eq!(project.status(number), "success");
    project.say_with(number, "ada", "/agent revise add x", &EDIT);
    assert_eq!(
        project.github.hub().git(&["show", "fix:src/names.py"]),
        "names = [1]\nx = 1"
    );
    has(&project.the_comment(number), &["add x", "allowed"]);

    has(
        &project.say_with(number, "ada", "/agent task add more", &EDIT),
        &["Its pull request is #3"],
    );
    assert_eq!(project.github.hub().pull(3)["base"]["ref"], "fix");
    assert_eq!(project.status(3), "success");
}

#[cfg(feature = "model")]
#[test]
fn a_question_is_asked_as_a_comment_and_revise_answers_it() {
    let (project, model) = (
        Project::new(),
        crate::mock_model::MockModel::start("names = [1]"),
    );
    let work = ["--model", model.url.as_str()];
    let reply = project.say_with(1, "ada", "/agent task improve src/names.py", &work);
    has(
        &reply,
        &[
            "needs\\_answer",
            "\n2. ",
            "Answer here with `/agent revise`",
        ],
    );
    assert!(project.github.hub().pulls.is_empty());
    has(
        &project.say_with(1, "ada", "> Which?\n\n/agent revise 2", &work),
        &["Its pull request is #2"],
    );
    assert_eq!(project.status(2), "success");
}

#[test]
fn the_attempts_of_two_writers_wait_on_github_for_the_answer_that_picks_one() {
    let project = Project::new();
    let policy = "checks: {test: 'sh test.sh'}\n";
    project.repo.commit(&[
        (crate::sandbox::POLICY, policy),
        ("src/limit.sh", "limit() { echo 1; }\n"),
        ("test.sh", ". src/limit.sh\ntest $(limit) = 1\n"),
    ]);
    project.repo.git(&["push", "origin", "main"]);
    let with = "n=$(sed -n 's/^writer: //p'); sed -i.old \"s/1/${n}0/\" src/limit.sh test.sh; rm */*.old *.old";
    let work = ["--with", with, "--writers", "2"];
    let waiting = || {
        project
            .repo
            .git(&["ls-remote", "origin", "refs/agent-attempts/*"])
    };

    let reply = project.say_with(1, "ada", "/agent task raise the limit", &work);
    has(&reply, &["needs\\_answer", "\n2. ", "Answer here with"]);
    assert_eq!(waiting().lines().count(), 2);

    // Nothing needs to be written again, so a writer that fails does no harm.
    let reply = project.say_with(1, "ada", "/agent revise 2", &["--with", "false"]);
    has(
        &reply,
        &["ended as <code>verified", "Its pull request is #2"],
    );
    assert_eq!(waiting(), "");
    let head = project.github.hub().pull(2)["head"]["ref"].clone();
    project
        .repo
        .git(&["fetch", "origin", head.as_str().unwrap()]);
    let code = project.repo.git(&["show", "FETCH_HEAD:src/limit.sh"]);
    assert_eq!(code, "limit() { echo 20; }");
}

#[test]
fn a_delivery_that_is_handled_twice_or_twice_at_once_acts_once() {
    let project = Project::new();
    let event = project.comment(1, "ada", "/agent task add x");
    let both_have_worked = std::sync::Barrier::new(2);
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                project
                    .deliver(&event, &EDIT, |_| _ = both_have_worked.wait())
                    .exits(0)
            });
        }
    });
    let head = project.head(2);
    assert_eq!(
        project.deliver(&event, &EDIT, |_| ()).exits(0).json()["replied"],
        false
    );
    assert_eq!(
        (
            project.ours(1, "").len(),
            project.ours(2, "").len(),
            project.head(2)
        ),
        (1, 1, head)
    );
    assert_eq!(project.github.hub().pulls.len(), 1);
}

#[test]
fn what_the_work_step_hands_over_is_pushed_only_where_it_belongs() {
    let project = Project::new();
    let number = project.open("ada", "fix", &[("src/names.py", "names = [1]\n")]);
    let (repo, main) = (&project.repo, project.repo.tip("main"));
    let refused = |words: &str, between: &dyn Fn(String)| {
        let event = project.comment(number, "bob", "/agent verify");
        project
            .deliver(&event, &[], |run| {
                between(format!("../run-{run}/git-agent/task.bundle"))
            })
            .exits(0);
        has(project.ours(number, "reply").last().unwrap(), &[words]);
    };
    refused("pushed to meanwhile", &|_| project.push("ada", "fix", &[]));
    let head = project.head(number);
    repo.commit_on("fix", &[AUTH]);
    refused("verifying changed the code", &|bundle| {
        drop(repo.git(&["bundle", "create", &bundle, "fix"]))
    });
    refused("cannot be read", &|bundle| {
        repo.write(&bundle, format!("gitdir: {}/.git\n", repo.root.display()))
    });
    repo.git(&["reset", "--hard", "fix"]);
    refused("cannot be read", &|bundle| {
        drop(repo.git(&["bundle", "create", &bundle, "main"]))
    });
    assert_eq!(
        (
            project.head(number),
            project.github.hub().git(&["rev-parse", "main"])
        ),
        (head, main)
    );
}

#[test]
fn an_author_can_lift_their_own_rejection_and_no_more() {
    let project = Project::new();
    let number = project.open("ada", "auth", &[AUTH]);
    project.check(number).exits(0);
    project.say(number, "ada", "/agent reject hold on");
    has(
        &project.say(
            number,
            "ada",
            &format!("/agent approve {}", project.head(number)),
        ),
        &["is lifted"],
    );
    assert_eq!(project.status(number), "failure");
    assert_eq!(project.review(number, "bob", "APPROVED"), "success");

    // A task that is stacked on it has its approval.
    project.say_with(number, "ada", "/agent task add x", &EDIT);
    assert_eq!(project.status(3), "success");
}

#[test]
fn a_task_without_a_change_is_revised_where_it_began_and_a_refused_push_is_told() {
    let project = Project::new();
    let number = project.open("ada", "fix", &[("README.md", "new\n")]);
    has(
        &project.say_with(number, "ada", "/agent task add x", &["--with", "true"]),
        &["no\\_change"],
    );
    has(
        &project.say_with(number, "ada", "/agent revise try harder", &EDIT),
        &["Its pull request is #3"],
    );

    project.repo.script(
        "../origin.git/hooks/update",
        "case $1 in refs/heads/*) echo sign it; exit 1;; esac",
    );
    has(
        &project.say_with(1, "ada", "/agent task add y", &EDIT),
        &["Not done", "sign it"],
    );
}
