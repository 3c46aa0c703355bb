//! The other paths by which a file can be reached.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::{Oid, Repo};
use crate::error::Result;
use crate::record::HOME;

/// Links in a circle give a file names without end.
const MOST_ALIASES: usize = 1000;

/// For each folder that has been read, the symlinks at any depth in it, each with its text.
pub(super) type Known = RefCell<HashMap<Oid, Rc<[(String, String)]>>>;

/// Each symlink, with the path that it leads to. Both are from the root.
pub struct Links(Vec<(String, String)>);

impl Repo {
    pub fn links(&self, trees: &[Oid]) -> Result<Links> {
        let mut all = Vec::new();
        for &tree in trees {
            let inside = self.links_in(tree)?;
            all.extend(
                inside
                    .iter()
                    .filter_map(|(link, text)| Some((link.clone(), destination(link, text)?))),
            );
        }
        all.sort_unstable();
        all.dedup();
        Ok(Links(all))
    }

    fn links_in(&self, folder: Oid) -> Result<Rc<[(String, String)]>> {
        if let Some(known) = self.known_links.borrow().get(&folder) {
            return Ok(known.clone());
        }
        let mut all = Vec::new();
        for child in self.listing(folder)?.rows() {
            let entry = child.entry();
            if entry.is_link() {
                all.push((
                    child.spelling(),
                    String::from_utf8_lossy(&self.blob(entry.id)?).into_owned(),
                ));
            } else if entry.is_folder() && child.name() != HOME.as_bytes() {
                let inner = self.links_in(entry.id)?;
                all.extend(
                    inner
                        .iter()
                        .map(|(link, text)| (format!("{}/{link}", child.spelling()), text.clone())),
                );
            }
        }
        Ok(self
            .known_links
            .borrow_mut()
            .entry(folder)
            .or_insert(all.into())
            .clone())
    }
}

/// `None` for one that leaves the repository.
fn destination(link: &str, text: &str) -> Option<String> {
    let mut parts: Vec<_> = link.split('/').collect();
    parts.pop();
    for part in text.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            part => parts.push(part),
        }
    }
    (!text.starts_with('/')).then(|| parts.join("/"))
}

impl Links {
    /// Those with the fewest links come first.
    pub fn aliases(&self, path: &str) -> Vec<String> {
        let (mut all, mut next) = (vec![(path.to_owned(), Vec::new())], 0);
        while let Some((path, used)) = all.get(next).filter(|_| next < MOST_ALIASES).cloned() {
            for (at, (link, place)) in self
                .0
                .iter()
                .enumerate()
                .filter(|(at, _)| !used.contains(at))
            {
                let Ok(rest) = std::path::Path::new(&path).strip_prefix(place) else {
                    continue;
                };
                let alias = format!("{link}/{}", rest.display());
                all.push((
                    alias.trim_end_matches('/').into(),
                    [&used[..], &[at]].concat(),
                ));
            }
            next += 1;
        }
        all.into_iter().skip(1).map(|(alias, _)| alias).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_reached_through_links_to_it_to_its_folder_and_to_other_links() {
        let link = |link: &str, text| (link.to_owned(), destination(link, text).unwrap());
        let links = Links(vec![
            link("lib", "./shared/"),
            link("auth/a.py", "../lib/b.py"),
            link("x/up", ".."),
        ]);
        let aliases = links.aliases("shared/b.py");
        assert_eq!(aliases[..3], ["lib/b.py", "x/up/shared/b.py", "auth/a.py"]);
        assert_eq!(links.aliases("shared2/b.py"), ["x/up/shared2/b.py"]);
        assert_eq!(
            (destination("a", "../b"), destination("a", "/etc/b")),
            (None, None)
        );
    }
}
