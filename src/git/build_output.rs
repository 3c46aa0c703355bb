//! Tells the folders that tools fill from those that hold a person's work, also where a project
//! has forgotten to ignore them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Conventions;
use super::command::Git;

/// Finds the build output in one checkout.
pub(super) struct BuildOutput<'a> {
    conventions: &'a Conventions,
    root: &'a Path,
    git_dir: PathBuf,
    /// What has been found about each folder so far.
    known: HashMap<String, bool>,
}

impl<'a> BuildOutput<'a> {
    pub fn new(conventions: &'a Conventions, root: &'a Path, git_dir: PathBuf) -> Self {
        Self {
            conventions,
            root,
            git_dir,
            known: HashMap::new(),
        }
    }

    /// Whether `path` is a folder of output, or is in one.
    pub fn contains(&mut self, path: &str) -> bool {
        self.folder_of(path).is_some()
    }

    /// The outermost folder of output that `path` is, or is in. The root never is one, even with a
    /// virtual environment in it.
    pub fn folder_of<'p>(&mut self, path: &'p str) -> Option<&'p str> {
        let path = path.trim_end_matches('/');
        let parents = path.match_indices('/').map(|(end, _)| &path[..end]);
        parents.chain([path]).find(|folder| self.is_output(folder))
    }

    /// Whether `folder` is one that a tool fills again whenever it runs.
    pub fn is_cache(&self, folder: &str) -> bool {
        let folder = Path::new(folder);
        self.conventions
            .caches
            .iter()
            .any(|name| folder.ends_with(name))
    }

    fn is_output(&mut self, folder: &str) -> bool {
        if let Some(&known) = self.known.get(folder) {
            return known;
        }
        // A folder with committed files is the project's, whatever a tool has put there since.
        let is_output =
            self.is_cache(folder) || self.looks_like_output(folder) && !self.is_committed(folder);
        self.known.insert(folder.to_owned(), is_output);
        is_output
    }

    /// Whether `folder` is where a build tool puts what it makes of the manifest beside it.
    pub fn is_build(&self, folder: &str) -> bool {
        let place = self.root.join(folder);
        let mut builds = self.conventions.builds.iter();
        builds.any(|(name, manifest)| {
            place.ends_with(name) && place.with_file_name(manifest).exists()
        })
    }

    /// Whether a build lies directly in `folder`, although its manifest may be gone.
    pub fn holds_build(&self, folder: &str) -> bool {
        self.conventions.builds.iter().any(|(name, _)| {
            let inner = format!("{folder}/{name}");
            self.looks_like_output(&inner)
        })
    }

    /// Whether the name or the content of `folder` is that of a tool's output.
    pub fn looks_like_output(&self, folder: &str) -> bool {
        let conventions = self.conventions;
        let place = self.root.join(folder);
        let is_install = conventions
            .installs
            .iter()
            .any(|name| place.ends_with(name));
        // Tests of a tool that reads installed packages need some that are written by hand.
        let is_fixture = folder
            .split('/')
            .any(|name| conventions.fixtures.contains(&name));
        is_install && !is_fixture
            || self.is_build(folder)
            || conventions
                .markers
                .iter()
                .any(|name| place.join(name).exists())
    }

    fn is_committed(&self, folder: &str) -> bool {
        Git::at(self.root)
            .env("GIT_DIR", &self.git_dir)
            .args(["rev-parse", "--verify", "--quiet"])
            .arg(format!("HEAD:{folder}"))
            .succeeds()
    }
}
