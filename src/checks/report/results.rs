//! Tests by name, and how each ended.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::record::TestCounts;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestId {
    /// Its file, or else its package, binary or class.
    pub group: String,
    /// With the classes, modules or suites around it.
    pub name: String,
    /// As its definition spells it. Empty if it has none, as a doctest.
    pub title: String,
    /// Which row of a table, or which subtest.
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

/// Of several results for one test, the greatest holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Status {
    Skipped,
    Passed,
    /// It could not be loaded or compiled.
    Broken,
    Failed,
}

impl Status {
    pub fn is_failure(self) -> bool {
        self >= Self::Broken
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tests(BTreeMap<TestId, Status>);

impl Tests {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, id: &TestId) -> Option<Status> {
        self.0.get(id).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&TestId, Status)> {
        self.0.iter().map(|(id, status)| (id, *status))
    }

    pub fn failures(&self) -> impl Iterator<Item = &TestId> {
        self.iter()
            .filter(|(_, status)| status.is_failure())
            .map(|(id, _)| id)
    }

    /// `None` where there are no names.
    pub fn counts(&self) -> Option<TestCounts> {
        let count = |wanted| self.0.values().filter(|status| **status == wanted).count() as u64;
        let failed = self.failures().count() as u64;
        (!self.is_empty()).then(|| TestCounts {
            passed: count(Status::Passed),
            failed,
            skipped: count(Status::Skipped),
        })
    }

    /// Each test's cases as one.
    pub fn wholes(&self) -> Self {
        self.iter()
            .map(|(id, status)| (id.whole(), status))
            .collect()
    }
}

impl Extend<(TestId, Status)> for Tests {
    fn extend<T: IntoIterator<Item = (TestId, Status)>>(&mut self, results: T) {
        for (id, status) in results {
            self.0
                .entry(id)
                .and_modify(|known| *known = status.max(*known))
                .or_insert(status);
        }
    }
}

impl FromIterator<(TestId, Status)> for Tests {
    fn from_iter<T: IntoIterator<Item = (TestId, Status)>>(results: T) -> Self {
        let mut tests = Self::default();
        tests.extend(results);
        tests
    }
}
