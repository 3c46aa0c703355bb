use super::*;
use crate::audit::Target;
use crate::record::{Check, CheckKind, Outcome};
use crate::workdir::{Job, RunMode, Workdir};

#[test]
fn runs_that_are_made_side_by_side_are_not_made_again() {
    let fixture = Fixture::new(&[]);
    let workspace = &fixture.workspace;
    let meeting = tempfile::tempdir().unwrap();
    // Each passes only if the other starts before it ends, and only in its first run.
    let checks = [("a", "b"), ("b", "a")].map(|(own, other)| Check {
        name: CheckKind::Test,
        command: format!(
            "cd '{}' && mkdir {own} && for _ in $(seq 1200); do test -d {other} && exit; sleep 0.1; done; false",
            meeting.path().display()
        ),
        detected: false,
    });
    let tip = workspace.repo.resolve("HEAD").unwrap().unwrap();
    let target = Target::at(&workspace.repo, "main", tip).unwrap();
    let mut workdir = Workdir::open(workspace, &target, tip, tip).unwrap();
    let jobs = checks
        .each_ref()
        .map(|check| Job::new(check, tip, RunMode::Plain, "Meeting"));

    // Without a sandbox nothing keeps runs apart, so this is never chosen.
    assert_eq!(workdir.room_for_more(&jobs, 1000.0), 0);
    workdir.run_ahead(&jobs, 1000.0, 1).unwrap();
    for job in &jobs {
        assert_eq!(workdir.run(job).unwrap().outcome, Outcome::Passed);
    }
}
