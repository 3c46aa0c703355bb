//! Which tests a run is asked for.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::TestId;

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
