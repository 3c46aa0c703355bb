//! What a check showed when its results were compared test by test.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Each list holds tests' names, up to [`ByTest::LISTED`] of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ByTest {
    /// The runner is not known, so its exit status is all that was compared.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exit_status_only: bool,
    /// They fail without the change, and pass with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub proofs: Vec<String>,
    /// Their old form fails on the new code, and they were updated or went with their subject.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed_behaviour: Vec<String>,
    /// They no longer run, and hide no failure.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    /// They gave two results on one tree.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flaky: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub new_failures: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub old_failures: Vec<String>,
    /// Only old failures remain, and the policy lets them stand.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tolerated: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub weakened: Vec<Weakening>,
    /// Signs of weakening that are too weak to block.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Weakening>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weakening {
    /// Empty where the sign is about no one test.
    pub test: String,
    /// The place in the change that does it.
    pub path: String,
    pub line: usize,
    /// Goes on from the test's name.
    pub reason: String,
}

impl fmt::Display for Weakening {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}:{}: {}",
            self.path,
            self.line,
            format!("{} {}", self.test, self.reason).trim_start()
        )
    }
}

impl ByTest {
    pub const LISTED: usize = 100;

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// With at most `most` in each list, and no text longer than a line.
    pub fn cut_to(mut self, most: usize) -> Self {
        let shorten = |text: &mut String| *text = crate::text::shorten(text, 200);
        let Self {
            proofs,
            changed_behaviour,
            removed,
            flaky,
            new_failures,
            old_failures,
            ..
        } = &mut self;
        for names in [
            proofs,
            changed_behaviour,
            removed,
            flaky,
            new_failures,
            old_failures,
        ] {
            names.dedup();
            names.truncate(most);
            names.iter_mut().for_each(shorten);
        }
        for signs in [&mut self.weakened, &mut self.doubts] {
            signs.truncate(most);
            signs
                .iter_mut()
                .flat_map(|sign| [&mut sign.test, &mut sign.path, &mut sign.reason])
                .for_each(shorten);
        }
        self
    }

    /// Goes on from "it failed": the new failures, or else the old ones.
    pub fn failures(&self) -> String {
        let (new, old) = (
            crate::text::some_of(&self.new_failures),
            crate::text::some_of(&self.old_failures),
        );
        match (new.is_empty(), old.is_empty()) {
            (true, true) => String::new(),
            (true, false) => format!(": {old}"),
            (false, true) => format!(": {new}"),
            (false, false) => format!(": newly {new}, and as before {old}"),
        }
    }

    /// What a reader should know even about a pass.
    pub fn notices(&self) -> Vec<String> {
        let lists = [
            (
                "the behaviour that these tests expected has changed",
                &self.changed_behaviour[..],
            ),
            ("these tests no longer run", &self.removed),
            ("these tests are flaky, and prove nothing", &self.flaky),
            (
                "these tests fail as they did before, which the policy allows",
                if self.tolerated {
                    &self.old_failures
                } else {
                    &[]
                },
            ),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        let lines = lists.map(|(what, names)| format!("{what}: {}", crate::text::some_of(names)));
        lines
            .chain(
                self.doubts
                    .iter()
                    .take(5)
                    .map(|doubt| format!("worth a look: {doubt}")),
            )
            .collect()
    }
}
