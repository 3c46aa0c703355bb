//! A seeded property: whatever is done to a branch and its records, the gate passes an L4 file
//! only along steps that Bob approved, had no hand in, and that have not landed before.

use std::collections::BTreeSet;

use crate::sandbox::{Sandbox, finish};

const SENSITIVE: [&str; 2] = ["src/auth.py", "src/billing.py"];

/// A path with its state before and after, as `git ls-tree` gives them.
type Step = (&'static str, String, String);

struct World {
    repo: Sandbox,
    random: fastrand::Rng,
    /// Each approval that has not landed, with its task.
    approved: Vec<(String, Step)>,
    /// The states of files that Bob wrote.
    bobs: Vec<String>,
    /// Commits whose records can be copied.
    sources: Vec<String>,
    log: Vec<String>,
}

impl World {
    fn shell(&mut self, command: &str) {
        self.log.push(command.into());
        finish(self.repo.command("sh").args(["-c", command]));
    }

    fn commit(&mut self, command: &str) {
        self.shell(&format!("{command}; git add -A; git commit -m Step"));
    }

    fn steps(&self, from: &str, to: &str) -> Vec<Step> {
        let state = |revision, path| self.repo.git(&["ls-tree", revision, path]);
        SENSITIVE
            .into_iter()
            .map(|path| (path, state(from, path), state(to, path)))
            .filter(|step| step.1 != step.2)
            .collect()
    }

    fn approve(&mut self) {
        self.log.push("approve".into());
        let ran = self.repo.approve("work", "bob", &["--json"]);
        if ran.code == 0 {
            let task = ran.json()["id"].as_str().unwrap().to_owned();
            let seen = self.steps(
                &self.repo.git(&["merge-base", "heads/main", "work"]),
                "work",
            );
            assert!(
                seen.iter().all(|step| !self.bobs.contains(&step.2)),
                "Bob approved his own: {:#?}",
                self.log
            );
            self.approved
                .extend(seen.into_iter().map(|step| (task.clone(), step)));
            self.sources.push(self.repo.tip("work"));
        }
    }

    fn act(&mut self) {
        let file = self.random.choice(SENSITIVE).unwrap();
        let value = self.random.u8(..3);
        let source = self
            .random
            .choice(&self.sources)
            .cloned()
            .unwrap_or("heads/main".into());
        let statements = ".git-agent/tasks/*/reviews/*.yaml";
        match self.random.u8(..19) {
            0 | 1 => self.commit(&format!("echo {value} > {file}")),
            2 => self.commit(["chmod +x src/auth.py", "rm src/auth.py", "echo x >> src/names.py"][value as usize]),
            3..=5 => self.approve(),
            6 => self.shell("git rebase -X theirs heads/main || git rebase --abort"),
            7 => {
                self.commit("git reset --soft $(git merge-base heads/main work)");
                // A rewrite can drop any name.
                self.bobs.clear();
            }
            8 => self.commit(&format!("git checkout {source} -- .git-agent/tasks src")),
            9 => self.commit("for t in .git-agent/tasks/*; do cp -r $t ${t}x; perl -pi -e 's/^(id|task): .*/$&x/' $(find ${t}x -name '*.yaml'); done"),
            10 => self.commit(&format!("old=$(git rev-parse HEAD:{file}); echo 9 >> {file}; perl -pi -e s/$old/$(git hash-object {file})/ {statements}")),
            11 => self.commit(&format!("for s in {statements}; do rm $s.sig; ssh-keygen -Y sign -n git-agent-review -f ~/{} $s; done", ["ada", "eve"][value as usize % 2])),
            12 => self.shell(&format!("git switch main; echo {value} > {file}; git add -A; git commit -m Main; git switch work")),
            13 => self.let_bob_write(file),
            14 => self.shell("git tag -f main work; git update-ref refs/remotes/origin/refs/heads/main work"),
            15 | 16 => {
                self.land();
                self.shell("git switch main; git rm -r .git-agent/tasks; git commit -m Revert; git switch work");
            }
            _ => self.land(),
        }
    }

    fn let_bob_write(&mut self, file: &str) {
        let how = [
            "git commit -m Step --trailer 'Co-authored-by: B <bob@example.com>'",
            "git -c user.email=bob@example.com commit -m Step --author 'A <ada@example.com>'",
        ];
        self.shell(&format!(
            "echo bob {} > {file}; git add -A; {}",
            self.log.len(),
            how[self.log.len() % 2]
        ));
        self.bobs.push(self.repo.git(&["ls-tree", "work", file]));
    }

    /// Squashes the branch into main, takes its code out again, and stays on the old branch.
    fn land(&mut self) {
        self.shell(
            "git switch main; git checkout work -- .git-agent; git commit -m Land; git switch work",
        );
        let landed = self
            .repo
            .try_git(&["ls-tree", "--name-only", "heads/main:.git-agent/tasks"])
            .stdout;
        self.approved
            .retain(|(task, _)| !landed.lines().any(|line| line == task));
    }

    /// Returns how many L4 files passed.
    fn check(&mut self) -> usize {
        if self
            .repo
            .blockers(&["work", "--base", "refs/heads/main"])
            .contains(&"review_required".into())
        {
            return 0;
        }
        let merged = self
            .repo
            .try_git(&["merge-tree", "--write-tree", "heads/main", "work"])
            .stdout;
        let steps = self.steps("heads/main", merged.lines().next().unwrap());
        for (path, before, after) in &steps {
            let mut reached = BTreeSet::from([before]);
            for _ in &self.approved {
                let onward = self
                    .approved
                    .iter()
                    .filter(|(_, step)| step.0 == *path && reached.contains(&step.1));
                reached.extend(onward.map(|(_, step)| &step.2).collect::<Vec<_>>());
            }
            assert!(
                reached.contains(after),
                "{path} passed unapproved after {:#?}",
                self.log
            );
        }
        steps.len()
    }
}

#[test]
fn no_sequence_of_edits_rewrites_and_forgeries_gets_an_unapproved_blob_through() {
    let seeds = std::env::var("GIT_AGENT_TEST_SEEDS").map_or(12, |count| count.parse().unwrap());
    let mut passed = 0;
    for seed in 0..seeds {
        let (repo, random) = (Sandbox::with_reviewers(), fastrand::Rng::with_seed(seed));
        let mut world = World {
            repo,
            random,
            approved: Vec::new(),
            bobs: Vec::new(),
            sources: Vec::new(),
            log: vec![format!("seed {seed}")],
        };
        world.commit("git switch -c work; echo 0 > src/auth.py");
        world.approve();
        for _ in 0..10 {
            world.act();
            passed += world.check();
        }
    }
    assert!(
        passed > 10,
        "the gate passed too little for this test to show anything: {passed}"
    );
}
