//! Knows a test again whose title differs from run to run, as one with the time in it does.

use std::collections::BTreeMap;

use crate::lang;
use crate::runner::{ResultsByTest, TestId};
use crate::verify::files::Files;

/// The results, with each test whose title is computed under the name that it has in `reference`.
pub fn aligned(
    results: &ResultsByTest,
    reference: &ResultsByTest,
    files: &dyn Files,
) -> ResultsByTest {
    let strangers = only_in(results, reference);
    if strangers.is_empty() {
        return results.clone();
    }
    let missing = only_in(reference, results);
    let mut names = BTreeMap::new();
    for (group, mut own) in strangers {
        let Some(mut theirs) = missing.get(group).cloned() else {
            continue;
        };
        // A title that is written out is the test's own, so another one is another test.
        let text = (files.old_text(group) + &files.new_text(group)).replace('\\', "");
        own.retain(|id| !text.contains(&id.title.replace('\\', "")));
        theirs.retain(|id| !text.contains(&id.title.replace('\\', "")));
        if let ([own], [theirs]) = (&own[..], &theirs[..]) {
            names.insert(*own, *theirs);
            continue;
        }
        for id in own {
            if let Some(at) = theirs.iter().position(|other| shape(other) == shape(id)) {
                names.insert(id, theirs.remove(at));
            }
        }
    }
    results
        .iter()
        .map(|(id, status)| ((*names.get(id).unwrap_or(&id)).clone(), status))
        .collect()
}

/// The titled tests that `others` lack, by their file.
fn only_in<'a>(
    results: &'a ResultsByTest,
    others: &ResultsByTest,
) -> BTreeMap<&'a str, Vec<&'a TestId>> {
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for (id, _) in results.iter() {
        if !id.title.is_empty() && others.get(id).is_none() && lang::is_file_of_tests(&id.group) {
            by_file.entry(id.group.as_str()).or_default().push(id);
        }
    }
    by_file
}

/// The words of a test's name that have no digit. Times, ids and ports do.
fn shape(id: &TestId) -> Vec<&str> {
    let words = id.name.split(|c: char| !c.is_alphanumeric());
    words
        .filter(|word| !word.contains(|c: char| c.is_ascii_digit()))
        .collect()
}
