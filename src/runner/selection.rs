//! Which tests a run is asked for.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{ResultsByTest, TestId};
use crate::lang;

/// More names than this could be too many for a command line.
const MOST_NAMES: usize = 200;

/// One test with all its cases, a whole group, or the tests with some title in any group.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TestFilter {
    /// The test's file, package or binary. It is empty where that is not known.
    pub group: String,
    /// The test's name, or its title where there is no group. It is empty for a whole group.
    pub name: String,
}

impl TestFilter {
    pub fn group(group: &str) -> Self {
        Self {
            group: group.into(),
            name: String::new(),
        }
    }

    /// For a test that is known only from its definition, in a language that groups by package.
    pub fn title(title: &str) -> Self {
        Self {
            group: String::new(),
            name: title.into(),
        }
    }

    pub fn test(id: &TestId) -> Self {
        Self {
            group: id.group.clone(),
            name: id.name.clone(),
        }
    }
}

/// The tests that a run must include. A runner that cannot choose so finely runs more.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Selection {
    #[default]
    All,
    Only(BTreeSet<TestFilter>),
}

impl Selection {
    pub fn none() -> Self {
        Self::Only(BTreeSet::new())
    }

    /// Selects these tests. A failure that belongs to no group can be met again only in a whole run.
    pub fn of_tests<'a>(tests: impl IntoIterator<Item = &'a TestId>) -> Self {
        let mut selection = Self::none();
        for id in tests {
            if id.group.is_empty() {
                return Self::All;
            }
            selection.add(TestFilter::test(id));
        }
        selection
    }

    pub fn is_all(&self) -> bool {
        *self == Self::All
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Only(filters) if filters.is_empty())
    }

    pub fn add(&mut self, filter: TestFilter) {
        if let Self::Only(filters) = self {
            filters.insert(filter);
        }
    }

    pub fn merge(&mut self, other: Self) {
        match (&mut *self, other) {
            (Self::Only(own), Self::Only(filters)) => own.extend(filters),
            _ => *self = Self::All,
        }
    }

    /// What fraction of these tests it selects.
    pub fn share_of(&self, tests: &ResultsByTest) -> f64 {
        if self.is_all() {
            return 1.0;
        }
        let selected = tests.iter().filter(|(id, _)| self.covers(id)).count();
        selected as f64 / tests.iter().count().max(1) as f64
    }

    /// The same selection with the known tests of each package by name, since a runner that groups by
    /// package may not be able to choose a package, or to find a title without one.
    pub fn spelled_out(self, tests: &ResultsByTest) -> Self {
        let Self::Only(filters) = &self else {
            return self;
        };
        let named: BTreeSet<_> = tests
            .iter()
            .map(|(id, _)| id)
            .filter(|id| {
                !id.name.is_empty() && !lang::is_file_of_tests(&id.group) && self.covers(id)
            })
            .collect();
        let mut spelled: BTreeSet<_> = named.iter().map(|id| TestFilter::test(id)).collect();
        if spelled.is_empty() || spelled.len() > MOST_NAMES {
            return self;
        }
        for filter in filters {
            let is_spelled = named.iter().any(|id| {
                *filter == TestFilter::group(&id.group) || *filter == TestFilter::title(&id.title)
            });
            if !is_spelled {
                spelled.insert(filter.clone());
            }
        }
        Self::Only(spelled)
    }

    pub fn covers(&self, id: &TestId) -> bool {
        let Self::Only(filters) = self else {
            return true;
        };
        filters.contains(&TestFilter::group(&id.group))
            || filters.contains(&TestFilter::test(id))
            || !id.title.is_empty() && filters.contains(&TestFilter::title(&id.title))
    }
}

impl FromIterator<TestFilter> for Selection {
    fn from_iter<T: IntoIterator<Item = TestFilter>>(filters: T) -> Self {
        Self::Only(filters.into_iter().collect())
    }
}
