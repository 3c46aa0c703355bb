//! The other paths by which symlinks let a file be reached.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::command::spelling;
use super::{Oid, Repo};
use crate::error::Result;
use crate::record::HOME;

/// Links in a circle give a file names without end.
const MAX_ALIASES: usize = 1000;

/// For each tree that has been read, the symlinks at any depth in it.
pub(super) type LinksByTree = RefCell<HashMap<Oid, Rc<[Symlink]>>>;

/// A symlink as a tree stores it.
pub(super) struct Symlink {
    /// Its path within that tree.
    path: String,
    text: String,
}

/// Each symlink's path, with the path that it leads to. Both are from the root.
pub struct Links(Vec<(String, String)>);

/// One name of a file.
#[derive(Clone)]
struct Alias {
    path: String,
    /// The indexes of the links on the way to it.
    used: Vec<usize>,
}

impl Repo {
    /// The symlinks of these trees that stay inside the repository.
    pub fn links(&self, trees: &[Oid]) -> Result<Links> {
        let mut all = Vec::new();
        for &tree in trees {
            for link in self.links_in(tree)?.iter() {
                if let Some(destination) = destination(&link.path, &link.text) {
                    all.push((link.path.clone(), destination));
                }
            }
        }
        all.sort_unstable();
        all.dedup();
        Ok(Links(all))
    }

    fn links_in(&self, tree: Oid) -> Result<Rc<[Symlink]>> {
        // Two commits share most of their folders.
        if let Some(known) = self.known_links.borrow().get(&tree) {
            return Ok(known.clone());
        }
        let mut all = Vec::new();
        for row in self.listing(tree)?.rows() {
            let entry = row.entry();
            if entry.is_link() {
                all.push(Symlink {
                    path: row.spelling(),
                    text: spelling(&self.blob(entry.id)?),
                });
            } else if entry.is_folder() && row.name() != HOME.as_bytes() {
                for inner in self.links_in(entry.id)?.iter() {
                    all.push(Symlink {
                        path: format!("{}/{}", row.spelling(), inner.path),
                        text: inner.text.clone(),
                    });
                }
            }
        }
        let all: Rc<[Symlink]> = all.into();
        self.known_links.borrow_mut().insert(tree, all.clone());
        Ok(all)
    }
}

/// Where the symlink at `link` leads, or `None` if it leaves the repository.
fn destination(link: &str, text: &str) -> Option<String> {
    if text.starts_with('/') {
        return None;
    }
    let mut parts: Vec<&str> = link.split('/').collect();
    parts.pop();
    for part in text.split('/') {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop()?;
            }
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

impl Links {
    /// The other names of `path`. Those that take the fewest links come first.
    pub fn aliases(&self, path: &str) -> Vec<String> {
        // A breadth-first search, in which this list is also the queue.
        let mut found = vec![Alias {
            path: path.to_owned(),
            used: Vec::new(),
        }];
        for next in 0..MAX_ALIASES {
            let Some(alias) = found.get(next).cloned() else {
                break;
            };
            for (index, (link, destination)) in self.0.iter().enumerate() {
                if !alias.used.contains(&index)
                    && let Ok(rest) = Path::new(&alias.path).strip_prefix(destination)
                {
                    let through_link = format!("{link}/{}", rest.display());
                    found.push(Alias {
                        path: through_link.trim_end_matches('/').into(),
                        used: [alias.used.as_slice(), &[index]].concat(),
                    });
                }
            }
        }
        found.into_iter().skip(1).map(|alias| alias.path).collect()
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
