//! Which source each test was seen to use, at the grain that its runner gives cheaply.
//!
//! A process writes these rows to a file that ends in `.uses`. A *stretch* is any span of its work,
//! such as one test or one test file, and is numbered within the file.
//!
//! - `place⇥7⇥a.py⇥12` gives the number 7 to the function that starts on line 12. For the line, `0`
//!   means the file's top level, and nothing means any part of the file.
//! - `uses⇥STRETCH⇥7,8` says that these places ran. A stretch may have several such rows.
//! - `owner⇥STRETCH⇥group⇥name` says whose stretch it is. Without this row it belongs to the test
//!   files among its places. With none of those either, as at import, every test depends on it.
//! - `unwatched⇥STRETCH` says that it started a process, which may have used anything.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{ResultsByTest, Selection, Status, TestFilter};

/// Places in [`Usage::tests`].
type Users = Vec<u32>;

/// Stands among the users for what ran outside any test.
const OUTSIDE_TESTS: u32 = u32::MAX;

/// What the tests of one run used. It is empty where the runner does not tell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    tests: Vec<TestFilter>,
    files: BTreeMap<String, FileUsage>,
    /// The users of each package or crate, by its folder.
    folders: BTreeMap<String, Users>,
    /// The tests that may use anything.
    unwatched: Users,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct FileUsage {
    top_level: Users,
    /// The users of which it is not known what part of the file they ran.
    any_part: Users,
    /// The users of each function, by its first line, from 1.
    functions: BTreeMap<usize, Users>,
}

/// One span of a process's work.
#[derive(Default)]
struct Stretch {
    owner: Option<TestFilter>,
    places: Vec<usize>,
    is_unwatched: bool,
}

/// A file, or a part of one, as a `place` row names it.
struct Place<'a> {
    path: &'a str,
    line: Option<usize>,
}

impl Usage {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.folders.is_empty()
    }

    /// Whether anything in the file ran.
    pub fn has_loaded(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    /// Whether some test loads the file, or is built with the package that holds it.
    pub fn is_used(&self, path: &str) -> bool {
        self.files.contains_key(path)
            || self
                .users_of_folder(path)
                .is_some_and(|users| !users.is_empty())
    }

    /// The tests that run the function on these lines, from 0. Without lines, those that depend on
    /// anything in the file. `None` if nothing is known of the file.
    pub fn tests_using(&self, path: &str, function: Option<Range<usize>>) -> Option<Selection> {
        let mut lists = vec![&self.unwatched];
        match (self.files.get(path), function) {
            (None, _) => lists.push(self.users_of_folder(path)?),
            (Some(file), Some(lines)) => {
                lists.push(&file.any_part);
                let inside = file
                    .functions
                    .range(lines.start + 1..=lines.end.max(lines.start + 1));
                lists.extend(inside.map(|(_, users)| users));
            }
            (Some(file), None) => {
                lists.extend([&file.any_part, &file.top_level]);
                lists.extend(file.functions.values());
            }
        }
        Some(self.selection_of(lists))
    }

    /// The tests that may use anything.
    pub fn unwatched_tests(&self) -> Selection {
        self.selection_of(vec![&self.unwatched])
    }

    fn selection_of(&self, lists: Vec<&Users>) -> Selection {
        let users: BTreeSet<u32> = lists.into_iter().flatten().copied().collect();
        let mut selection = Selection::none();
        for user in users {
            match self.tests.get(user as usize) {
                Some(test) => selection.add(test.clone()),
                None => return Selection::All,
            }
        }
        selection
    }

    /// The users of the innermost package that holds `path`.
    fn users_of_folder(&self, path: &str) -> Option<&Users> {
        let ends = path.rmatch_indices('/').map(|(at, _)| at).chain([0]);
        ends.into_iter()
            .find_map(|end| self.folders.get(&path[..end]))
    }

    /// Notes a package's folder, which is empty for the root, and the groups that are built with it.
    pub(super) fn add_folder<'a>(
        &mut self,
        folder: &str,
        groups: impl IntoIterator<Item = &'a str>,
    ) {
        let mut users = Vec::new();
        for group in groups {
            users.push(self.user(TestFilter::group(group)));
        }
        self.folders.entry(folder.into()).or_default().extend(users);
    }

    /// Notes that the tests of a group may use anything.
    pub(super) fn add_unwatched(&mut self, group: &str) {
        let user = self.user(TestFilter::group(group));
        self.unwatched.push(user);
    }

    /// The number of a group, which may be known already.
    fn user(&mut self, test: TestFilter) -> u32 {
        match self.tests.iter().position(|known| *known == test) {
            Some(position) => position as u32,
            None => self.new_user(test),
        }
    }

    fn new_user(&mut self, test: TestFilter) -> u32 {
        self.tests.push(test);
        self.tests.len() as u32 - 1
    }

    /// Adds the rows of one process. `groups` are those of all the tests that were reported.
    pub(super) fn add_rows(&mut self, rows: &str, groups: &BTreeSet<&str>) {
        let (places, stretches) = read_rows(rows);
        // Users are gathered for each place first, so that no path is looked up for each use.
        let mut users_by_place = HashMap::<usize, Users>::new();
        for stretch in stretches.into_values() {
            let mut users = self.owners_of(&stretch, &places, groups);
            if stretch.is_unwatched {
                self.unwatched.extend(&users);
            }
            if users.is_empty() {
                users.push(OUTSIDE_TESTS);
            }
            for place in stretch.places {
                users_by_place.entry(place).or_default().extend(&users);
            }
        }
        for (number, mut users) in users_by_place {
            let Some(Place { path, line }) = places.get(&number) else {
                continue;
            };
            let file = self.files.entry((*path).into()).or_default();
            let known = match line {
                None => &mut file.any_part,
                Some(0) => &mut file.top_level,
                Some(line) => file.functions.entry(*line).or_default(),
            };
            users.dedup();
            known.extend(users);
        }
    }

    fn owners_of(
        &mut self,
        stretch: &Stretch,
        places: &HashMap<usize, Place>,
        groups: &BTreeSet<&str>,
    ) -> Users {
        if let Some(owner) = &stretch.owner {
            // A runner that a test has started names tests that are not this run's.
            if !groups.contains(owner.group.as_str()) {
                return Vec::new();
            }
            return vec![self.new_user(owner.clone())];
        }
        let used = stretch.places.iter().filter_map(|place| places.get(place));
        let mut test_files: BTreeSet<_> = used.map(|place| place.path).collect();
        test_files.retain(|path| groups.contains(path));
        test_files
            .into_iter()
            .map(|path| self.user(TestFilter::group(path)))
            .collect()
    }

    /// Takes each test that ran, and of which nothing was seen, for one that may use anything.
    pub(super) fn account_for(&mut self, results: &ResultsByTest) {
        if self.is_empty() {
            return;
        }
        let watched: Selection = self.tests.iter().cloned().collect();
        for (id, status) in results.wholes().iter() {
            if status != Status::Skipped && !watched.covers(id) {
                let user = if id.group.is_empty() {
                    OUTSIDE_TESTS
                } else {
                    self.new_user(TestFilter::test(id))
                };
                self.unwatched.push(user);
            }
        }
    }
}

fn read_rows(rows: &str) -> (HashMap<usize, Place<'_>>, BTreeMap<&str, Stretch>) {
    let mut places = HashMap::new();
    let mut stretches = BTreeMap::<_, Stretch>::new();
    for row in rows.lines() {
        let fields: Vec<_> = row.split('\t').collect();
        match fields[..] {
            ["place", number, path, line] => {
                let line = line.parse().ok();
                if let Ok(number) = number.parse() {
                    places.insert(number, Place { path, line });
                }
            }
            ["uses", stretch, numbers] => {
                let numbers = numbers.split(',').flat_map(str::parse::<usize>);
                stretches.entry(stretch).or_default().places.extend(numbers);
            }
            ["owner", stretch, group, name] => {
                stretches.entry(stretch).or_default().owner = Some(TestFilter {
                    group: group.into(),
                    name: name.into(),
                });
            }
            ["unwatched", stretch] => stretches.entry(stretch).or_default().is_unwatched = true,
            _ => {}
        }
    }
    (places, stretches)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLACES: &str =
        "place\t0\ta.py\t0\nplace\t1\ta.py\t1\nplace\t2\ta.py\t5\nplace\t3\tt.py\t\n";

    fn usage(rows: &str) -> Usage {
        let mut usage = Usage::default();
        usage.add_rows(&format!("{PLACES}{rows}"), &["t.py", "u.py"].into());
        usage
    }

    fn only(group: &str) -> Option<Selection> {
        Some([TestFilter::group(group)].into_iter().collect())
    }

    #[test]
    fn a_function_has_its_own_tests_and_what_runs_at_import_has_all() {
        let usage = usage("uses\t0\t0\nowner\t1\tu.py\t\nuses\t1\t1\nuses\t2\t2,3\n");
        assert_eq!(usage.tests_using("a.py", Some(0..3)), only("u.py"));
        assert_eq!(usage.tests_using("a.py", Some(4..6)), only("t.py"));
        assert_eq!(
            usage.tests_using("a.py", Some(8..9)),
            Some(Selection::none())
        );
        assert_eq!(usage.tests_using("a.py", None), Some(Selection::All));
        assert_eq!(usage.tests_using("b.py", None), None);
    }

    #[test]
    fn a_test_that_starts_a_process_may_use_any_function() {
        let usage = usage("uses\t0\t0\nowner\t1\tu.py\t\nunwatched\t1\n");
        assert_eq!(usage.tests_using("a.py", Some(8..9)), only("u.py"));
    }

    #[test]
    fn a_file_belongs_to_its_innermost_package() {
        let mut usage = Usage::default();
        usage.add_folder("", ["root"]);
        usage.add_folder("lib", ["lib"]);
        assert_eq!(usage.tests_using("lib/a/b.go", None), only("lib"));
        assert_eq!(usage.tests_using("main.go", Some(0..1)), only("root"));
    }
}
