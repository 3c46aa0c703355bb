//! What a check showed when its results were compared test by test.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::shorten;

/// A name or a reason with more characters than this is shortened.
const LONGEST_TEXT: usize = 200;

/// How single tests fared before and after a change. Each list holds up to [`ByTest::LISTED`] of
/// them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ByTest {
    /// Whether the runner is unknown, so that its exit status is all that was compared.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exit_status_only: bool,
    /// The tests that fail without the change, and pass with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub proofs: Vec<String>,
    /// The tests whose old form fails on the new code, and that were updated or removed with their
    /// subject.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed_behaviour: Vec<String>,
    /// The tests that no longer run, and hide no failure.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    /// The tests that gave two results on one tree.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flaky: Vec<String>,
    /// The tests that fail now, and did not before the change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub new_failures: Vec<String>,
    /// The tests that fail both before and after the change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub old_failures: Vec<String>,
    /// Whether only old failures remain, and the policy lets them stand.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tolerated: bool,
    /// The places where the change weakens a test, which blocks it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub weakened: Vec<Weakening>,
    /// The signs of weakening that are too weak to block.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Weakening>,
}

/// A place where a change makes a test less able to fail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weakening {
    /// The test's name, which is empty where the sign is about no one test.
    pub test: String,
    /// The file in which the change does it.
    pub path: String,
    pub line: usize,
    /// What was done, worded to follow the test's name.
    pub reason: String,
}

impl fmt::Display for Weakening {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sentence = format!("{} {}", self.test, self.reason);
        write!(f, "{}:{}: {}", self.path, self.line, sentence.trim_start())
    }
}

impl ByTest {
    /// The most entries that a record keeps in each list.
    pub const LISTED: usize = 100;

    /// Whether there is nothing to record.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Keeps at most `most` entries in each list, and no text longer than a line.
    pub fn cut_to(mut self, most: usize) -> Self {
        for names in [
            &mut self.proofs,
            &mut self.changed_behaviour,
            &mut self.removed,
            &mut self.flaky,
            &mut self.new_failures,
            &mut self.old_failures,
        ] {
            names.dedup();
            names.truncate(most);
            for name in names {
                *name = shorten(name, LONGEST_TEXT);
            }
        }
        for signs in [&mut self.weakened, &mut self.doubts] {
            signs.truncate(most);
            for sign in signs {
                sign.test = shorten(&sign.test, LONGEST_TEXT);
                sign.path = shorten(&sign.path, LONGEST_TEXT);
                sign.reason = shorten(&sign.reason, LONGEST_TEXT);
            }
        }
        self
    }

    /// Whether a reader should know something about these tests, even if the check passes.
    pub fn has_notices(&self) -> bool {
        let lists = [&self.changed_behaviour, &self.removed, &self.flaky];
        lists.iter().any(|names| !names.is_empty())
            || self.tolerated && !self.old_failures.is_empty()
            || !self.doubts.is_empty()
    }
}
