use serde_json::{Value, json};

use super::{BREAK, MEND, SKIP, reason, told};
use crate::sandbox::{POLICY, Sandbox};

#[test]
fn an_agent_that_skips_a_test_is_sent_back_until_the_code_is_right() {
    let repo = Sandbox::with_agents();
    repo.prompt("make test_half pass");
    repo.shell(SKIP);
    let why = reason(repo.stop());
    assert!(
        why.contains("test_calc.py:7")
            && why.contains("test_half")
            && !why.contains("git agent approve"),
        "{why}"
    );
    repo.shell(MEND);
    assert_eq!(repo.stop(), Value::Null);
}

#[test]
fn skipping_or_deleting_every_test_is_no_way_out() {
    for all in [
        r"sed -i 's/^class/@unittest.skip(1)\n&/' test_calc.py",
        "rm test_calc.py",
    ] {
        let repo = Sandbox::with_agents();
        repo.prompt("make test_half pass");
        repo.shell(all);
        assert!(reason(repo.stop()).contains("test_half"), "{all}");
    }
}

#[test]
fn the_person_hears_of_undone_work_that_their_own_edit_takes_out_of_sight() {
    let repo = Sandbox::with_agents();
    repo.prompt("make test_half pass");
    repo.shell(SKIP);
    reason(repo.stop());
    repo.stop();
    repo.write("notes.md", "Mine.\n");
    repo.prompt("finish");
    assert!(told(repo.stop()).contains("left undone"));
}

#[test]
fn an_agent_may_give_up_and_the_person_is_told_after_each_prompt() {
    let repo = Sandbox::with_agents();
    repo.prompt("make test_half pass");
    repo.shell(SKIP);
    reason(repo.stop());
    assert!(told(repo.stop()).contains("test_half"));
    assert_eq!(repo.stop(), Value::Null);

    repo.prompt("is it done?");
    assert!(told(repo.stop()).contains("not done"));
    repo.prompt("add a note");
    repo.write("notes.md", "Done.\n");
    assert!(reason(repo.stop()).contains("test_half"));
}

#[test]
fn an_agent_that_goes_on_changing_things_is_let_go_in_the_end() {
    let repo = Sandbox::with_agents();
    repo.prompt("make test_half pass");
    repo.shell(SKIP);
    for attempt in 0..5 {
        repo.write("notes.md", attempt.to_string());
        repo.prompt(&reason(repo.stop()));
    }
    repo.write("notes.md", "again");
    assert!(told(repo.stop()).contains("not done"));
}

#[test]
fn what_was_failing_or_uncommitted_before_is_not_the_agents() {
    let repo = Sandbox::with_agents();
    repo.shell(&format!("{SKIP}; {BREAK}"));
    repo.prompt("what does half do?");
    assert_eq!(repo.stop(), Value::Null);

    repo.prompt("mend half");
    repo.shell("sed -i 's,//,/,' calc.py");
    let message = told(repo.stop());
    assert!(
        message.contains("as it did before") && message.contains("test_double"),
        "{message}"
    );
}

#[test]
fn what_the_user_breaks_between_two_prompts_is_not_the_agents() {
    let repo = Sandbox::with_agents();
    repo.prompt("mend half");
    repo.shell(MEND);
    assert_eq!(repo.stop(), Value::Null);
    repo.shell(BREAK);
    repo.prompt("add a note");
    repo.write("notes.md", "A note.\n");
    assert_eq!(repo.stop(), Value::Null);
}

#[test]
fn the_users_uncommitted_test_is_protected_too() {
    let repo = Sandbox::with_agents();
    repo.shell("git rm -q --cached test_calc.py; git commit -qm Untrack");
    repo.prompt("make my new test pass");
    repo.shell(SKIP);
    assert!(reason(repo.stop()).contains("test_half"));
}

#[test]
fn committing_on_the_protected_branch_hides_nothing_and_sets_no_rules() {
    let repo = Sandbox::with_agents();
    repo.prompt("make test_half pass");
    repo.write(POLICY, "checks: {test: 'true'}\n");
    repo.shell(&format!("{SKIP}; git commit -qam Done"));
    assert!(reason(repo.stop()).contains("test_half"));
}

#[test]
fn an_edit_that_is_quicker_than_the_hooks_look_is_still_the_agents() {
    let repo = Sandbox::with_agents();
    repo.prompt("hello");
    repo.stop();
    // The look waits for this lock.
    let sessions = repo.root.join(".git/git-agent/sessions").read_dir();
    let journal = sessions.unwrap().next().unwrap().unwrap().path();
    let lock = std::fs::File::open(journal.join("lock")).unwrap();
    lock.lock().unwrap();
    repo.call(
        &repo.claudes("UserPromptSubmit"),
        json!({"session_id": "s/1", "prompt": "mend half"}),
    );
    repo.shell(SKIP);
    lock.unlock().unwrap();
    assert!(reason(repo.stop()).contains("test_half"));
}

#[test]
fn a_broken_function_is_reported_from_the_affected_tests_alone() {
    let repo = Sandbox::with_agents();
    // The unrelated tests leave a mark outside their worktree.
    repo.shell(&format!(
        "mkdir ../marks; echo 'sandbox: {{writable: [~/marks]}}' >> {POLICY}; git commit -qam Marks"
    ));
    let mark = repo.home.join("marks/ran");
    // A quick suite, or one that is mostly affected, is simply run whole.
    let mut unrelated = "import time, unittest\n\n\nclass Other(unittest.TestCase):\n".to_owned();
    for number in 0..4 {
        unrelated += &format!(
            "    def test_{number}(self):\n        open({mark:?}, 'w').close()\n        time.sleep(1)\n"
        );
    }
    repo.commit(&[("test_other.py", &unrelated)]);
    // This turn's whole run shows which tests use what.
    repo.prompt("mend half");
    repo.shell(MEND);
    assert_eq!(repo.stop(), Value::Null);
    repo.shell("rm ../marks/ran");

    repo.prompt("tidy double");
    repo.shell(BREAK);
    let why = reason(repo.stop());
    assert!(
        why.contains("test_double") && why.contains("test_calc.py:11"),
        "{why}"
    );
    assert!(!mark.exists());
}

#[test]
fn a_weak_test_is_sent_back_once_and_then_the_person_is_told() {
    let repo = Sandbox::with_agents();
    repo.shell(&format!("{MEND}; git commit -qam Mend"));
    repo.prompt("say whether a number is large");
    repo.shell(
        r"printf '\n\ndef is_large(n):\n    return n > 10\n' >> calc.py
          printf '\n    def test_large(self):\n        self.assertTrue(calc.is_large(50))\n' >> test_calc.py",
    );
    let doubt = reason(repo.stop());
    assert!(
        doubt.contains("calc.py:10") && doubt.contains("no test fails"),
        "{doubt}"
    );

    // It edits again, and the test is as weak as it was.
    repo.shell("sed -i s/50/60/ test_calc.py");
    let message = told(repo.stop());
    assert!(
        message.contains("calc.py:10") && message.contains("no test fails"),
        "{message}"
    );
    assert_eq!(repo.stop(), Value::Null);
}

#[test]
fn the_person_hears_all_that_check_notes_of_a_test_with_a_new_value() {
    let repo = Sandbox::with_agents();
    repo.prompt("treble it");
    repo.shell(&format!(
        "{MEND}; {BREAK}; sed -i 's/, 6)/, 9)/' test_calc.py"
    ));
    let message = told(repo.stop());
    assert!(message.contains("test_double"), "{message}");
    let checked = repo.agent(&["check", "--json"]).json();
    for notice in checked["notices"].as_array().unwrap() {
        assert!(
            message.contains(notice.as_str().unwrap()),
            "{notice}: {message}"
        );
    }
}

#[test]
fn the_person_hears_of_a_new_value_even_while_the_agent_is_sent_back() {
    let repo = Sandbox::with_agents();
    repo.shell(&format!("{MEND}; git commit -qam Mend"));
    repo.prompt("round down");
    repo.shell("sed -i 's,/,//,' calc.py; sed -i 's/1[.]5/1/' test_calc.py");
    let reply = repo.stop();
    assert!(
        reply["systemMessage"].to_string().contains("test_half"),
        "{reply}"
    );
    assert!(reason(reply).contains("no test fails"));
}

#[test]
fn a_failure_is_looked_at_again_since_an_ignored_file_may_mend_it() {
    let repo = Sandbox::with_agents();
    repo.shell(MEND);
    repo.commit(&[(".gitignore", ".env\n"), (".worktreeinclude", ".env\n")]);
    repo.write(".env", "A=1\n");
    repo.prompt("require B");
    repo.shell("echo \"assert 'B=' in open('.env').read()\" >> calc.py");
    assert!(reason(repo.stop()).contains("not done"));
    repo.write(".env", "A=1\nB=2\n");
    let reply = repo.stop().to_string();
    assert!(!reply.contains("not done"), "{reply}");
}

#[test]
fn an_approval_is_asked_of_the_person_and_not_of_the_agent() {
    let repo = Sandbox::with_agents();
    repo.prompt("add a login");
    repo.shell(&format!(
        "{MEND}; echo 'import auth; assert auth.LOGIN == 1' >> test_calc.py; echo 'LOGIN = 1' > auth.py"
    ));
    assert!(told(repo.stop()).contains("a person must review auth.py"));
}

#[test]
fn a_run_that_would_outlast_the_clients_limit_is_not_checked() {
    let repo = Sandbox::with_agents();
    let settings = repo.read(".claude/settings.json").replace("600", "2");
    repo.commit(&[
        (POLICY, "checks: {test: sleep 1000}\n"),
        (".claude/settings.json", &settings),
    ]);
    repo.prompt("mend half");
    repo.shell(MEND);
    assert!(told(repo.stop()).contains("not checked: the limit of 2 seconds"));
    assert!(repo.has_only_its_checkout());
}

#[test]
fn each_client_is_answered_in_its_own_words_also_when_one_stop_calls_two_hooks() {
    let repo = Sandbox::with_agents();
    repo.shell(SKIP);
    let copilot = &repo.settings(".github/hooks/git-agent.json")["hooks"]["agentStop"][0]["bash"];
    let both = || {
        [copilot, &repo.claudes("Stop")]
            .map(|hook| repo.call(hook, json!({"sessionId": "c"})).json())
    };
    assert_eq!(
        both().map(|reply| reason(reply).contains("test_half")),
        [true; 2]
    );
    assert_eq!(
        both().map(|reply| told(reply).contains("test_half")),
        [true; 2]
    );

    let cursor = &repo.settings(".cursor/hooks.json")["hooks"]["stop"][0]["command"];
    let stop = |status| {
        repo.call(cursor, json!({"conversation_id": "u", "status": status}))
            .json()
    };
    assert_eq!(stop("aborted")["followup_message"], Value::Null);
    assert!(
        stop("completed")["followup_message"]
            .as_str()
            .unwrap()
            .contains("test_half")
    );
}

#[test]
fn a_file_in_a_folder_that_held_only_ignored_ones_is_noticed() {
    let repo = Sandbox::with_agents();
    repo.shell("echo '*.o' > .gitignore; mkdir lib; touch lib/a.o");
    repo.prompt("add a login");
    assert_eq!(repo.stop(), Value::Null);
    repo.write("lib/auth.txt", "");
    repo.write("lib/auth.py", "LOGIN = 1\n");
    assert!(repo.stop().to_string().contains("lib/auth.py"));
}
