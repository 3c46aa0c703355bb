//! What the hooks keep in the git directory.

use serde_json::Value;

use super::{MEND, SKIP, reason};
use crate::sandbox::{Sandbox, finish};

fn kilobytes_in_git(repo: &Sandbox) -> u64 {
    let listed = finish(repo.command("sh").args(["-c", "du -sk .git | cut -f1"]));
    listed.stdout.trim().parse().unwrap()
}

#[test]
fn files_that_change_at_every_turn_do_not_pile_up() {
    let repo = Sandbox::with_agents();
    let objects = repo.git(&["count-objects"]);
    let before = kilobytes_in_git(&repo);
    let chat = repo.chat("one");
    for _ in 0..5 {
        repo.shell(
            "head -c 500000 /dev/urandom > run.log; head -c 3000000 /dev/urandom > data.sqlite",
        );
        chat.prompt("what does half do?");
        chat.runs("ls");
        assert_eq!(chat.stop(), Value::Null);
    }
    assert_eq!(repo.git(&["count-objects"]), objects);
    // There is room for one version of the log.
    let growth = kilobytes_in_git(&repo) - before;
    assert!(growth < 900, "{growth} kB");
}

#[test]
fn a_large_untracked_file_is_not_copied_for_the_checks_and_a_failure_says_so() {
    let repo = Sandbox::with_agents();
    repo.shell(&format!("{MEND}; git commit -qam Mend"));
    let before = kilobytes_in_git(&repo);
    let chat = repo.chat("one");
    chat.prompt("load the table");
    chat.runs(
        "head -c 3000000 /dev/urandom > table.bin; echo \"open('table.bin').close()\" >> calc.py",
    );
    assert!(reason(chat.stop()).contains("without these large untracked files: table.bin"));
    let growth = kilobytes_in_git(&repo) - before;
    assert!(growth < 900, "{growth} kB");

    chat.runs("git add table.bin");
    let reply = chat.stop().to_string();
    assert!(!reply.contains("not done"), "{reply}");
}

#[test]
fn snapshots_work_in_every_format_of_repository() {
    for format in ["--object-format=sha256", "--ref-format=reftable"] {
        let repo = Sandbox::with_agents();
        repo.shell("rm -rf .git");
        if repo.try_git(&["init", "-qb", "main", format]).code != 0 && format.ends_with("reftable")
        {
            eprintln!("skipped: reftables need git 2.45");
            continue;
        }
        repo.shell("git add .; git commit -qm Start");
        repo.shell("echo '# Mine.' >> test_calc.py");
        let chat = repo.chat("one");
        chat.prompt("mend half");
        chat.runs(&format!("{SKIP}; git commit -qam Skip"));
        repo.shell("echo '# Mine too.' >> test_calc.py");
        chat.prompt("go on");
        assert!(reason(chat.stop()).contains("now skipped"), "{format}");
    }
}

#[test]
fn the_persons_uncommitted_version_outlives_a_tidy_and_a_gc() {
    let repo = Sandbox::with_agents();
    repo.shell("echo '# Mine.' >> test_calc.py");
    let chat = repo.chat("one");
    chat.prompt("mend half");
    chat.runs(SKIP);
    chat.prompt("go on");
    repo.git(&["gc", "--prune=now"]);
    assert!(reason(chat.stop()).contains("now skipped"));
    repo.git(&["fsck", "--full"]);
}
