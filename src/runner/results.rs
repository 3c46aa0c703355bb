//! Tests by name, and how each ended.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::record::TestCounts;

/// The name of a test, or of one of its cases. With only a group, it stands for all of that group.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestId {
    /// The test's file, or else its package, binary or class.
    pub group: String,
    /// The test's name, with the classes, modules or suites around it.
    pub name: String,
    /// The name as the test's definition spells it. It is empty if there is none, as for a doctest.
    pub title: String,
    /// Which row of a table, or which subtest, this is.
    pub case: String,
}

impl TestId {
    pub fn new(group: &str, name: &str, title: &str, case: &str) -> Self {
        Self {
            group: group.into(),
            name: name.into(),
            title: title.into(),
            case: case.into(),
        }
    }

    /// Stands for a whole file or package, such as one that could not be loaded.
    pub fn of_group(group: &str) -> Self {
        Self::new(group, "", "", "")
    }

    /// The test that this is a case of.
    pub fn whole(&self) -> Self {
        Self::new(&self.group, &self.name, &self.title, "")
    }
}

impl fmt::Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let joint = if self.group.is_empty() || self.name.is_empty() {
            ""
        } else {
            "::"
        };
        write!(f, "{}{joint}{}{}", self.group, self.name, self.case)
    }
}

/// How a test ended. Of several results for one test, the greatest holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Status {
    Skipped,
    Passed,
    /// It could not be loaded or compiled.
    Broken,
    Failed,
}

impl Status {
    /// Reads the word that our reporters and Jest use. Jest has many for a test that did not run.
    pub(super) fn from_word(word: &str) -> Self {
        match word {
            "passed" => Self::Passed,
            "failed" => Self::Failed,
            "broken" => Self::Broken,
            _ => Self::Skipped,
        }
    }

    /// Whether the test failed or could not be loaded.
    pub fn is_failure(self) -> bool {
        self >= Self::Broken
    }
}

/// The status of each test in one run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResultsByTest(BTreeMap<TestId, Status>);

// JSON has only strings for keys, so the results are stored as a list.
impl Serialize for ResultsByTest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&self.0)
    }
}

impl<'de> Deserialize<'de> for ResultsByTest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::deserialize(deserializer)?.into_iter().collect())
    }
}

impl ResultsByTest {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, id: &TestId) -> Option<Status> {
        self.0.get(id).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&TestId, Status)> {
        self.0.iter().map(|(id, status)| (id, *status))
    }

    /// The files, packages or binaries that have a result.
    pub fn groups(&self) -> BTreeSet<&str> {
        self.0.keys().map(|id| id.group.as_str()).collect()
    }

    /// The tests that failed or could not be loaded.
    pub fn failures(&self) -> impl Iterator<Item = &TestId> {
        self.iter()
            .filter(|(_, status)| status.is_failure())
            .map(|(id, _)| id)
    }

    /// How many tests ended in each way, or `None` where no test was named.
    pub fn counts(&self) -> Option<TestCounts> {
        if self.is_empty() {
            return None;
        }
        let mut counts = TestCounts::default();
        for status in self.0.values() {
            match status {
                Status::Passed => counts.passed += 1,
                Status::Broken | Status::Failed => counts.failed += 1,
                Status::Skipped => counts.skipped += 1,
            }
        }
        Some(counts)
    }

    /// The same results, with the cases of each test merged into one.
    pub fn wholes(&self) -> Self {
        self.iter()
            .map(|(id, status)| (id.whole(), status))
            .collect()
    }
}

impl Extend<(TestId, Status)> for ResultsByTest {
    fn extend<T: IntoIterator<Item = (TestId, Status)>>(&mut self, results: T) {
        for (id, status) in results {
            self.0
                .entry(id)
                .and_modify(|known| *known = status.max(*known))
                .or_insert(status);
        }
    }
}

impl FromIterator<(TestId, Status)> for ResultsByTest {
    fn from_iter<T: IntoIterator<Item = (TestId, Status)>>(results: T) -> Self {
        let mut tests = Self::default();
        tests.extend(results);
        tests
    }
}

/// Spells each result as `group::name Status`, for a test to compare.
#[cfg(test)]
pub(super) fn spelled(results: Vec<(TestId, Status)>) -> Vec<String> {
    results
        .into_iter()
        .map(|(id, status)| format!("{id} {status:?}"))
        .collect()
}
