//! Works out which detected projects depend on which.

use std::collections::BTreeSet;

use super::ecosystem::Ecosystem;
use super::folder::Folder;
use super::{Project, Projects, is_within, joined};
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::{lang, text};

/// A detected project, with what shows who depends on it and what it depends on.
pub struct Package {
    pub project: Project,
    ecosystems: Vec<&'static Ecosystem>,
    /// The names by which other packages would ask for it.
    names: Vec<String>,
    /// The words of its manifests, among which are the names and paths of its dependencies.
    words: BTreeSet<String>,
    /// Whether it has test files outside any inner project.
    holds_tests: bool,
}

impl Package {
    /// Reads the manifests that these ecosystems have in a project's folder.
    pub fn read(
        project: Project,
        ecosystems: Vec<&'static Ecosystem>,
        folder: &Folder,
    ) -> Result<Self> {
        let mut names = Vec::new();
        let mut declared = String::new();
        for manifest in ecosystems.iter().filter_map(|own| own.manifest.as_ref()) {
            // Go's `module` directive comes as a list of one.
            let name = folder.setting(&manifest.file, &manifest.name)?;
            names.extend(name.as_str().or(name[0].as_str()).map(normalised));
            declared += &folder.text(&manifest.file)?;
            declared.push('\n');
            declared += &folder.text("requirements.txt")?;
        }
        // Cargo also spells a dependency as `name.workspace = true`.
        let words = normalised(&declared)
            .split(|c: char| !c.is_alphanumeric() && !"-@/.".contains(c))
            .flat_map(|word| [word, word.trim_end_matches(".workspace")])
            .map(String::from)
            .collect();
        Ok(Self {
            project,
            ecosystems,
            names,
            words,
            holds_tests: false,
        })
    }

    /// Whether its manifest gives it a name, so that others can depend on it.
    pub fn has_name(&self) -> bool {
        !self.names.is_empty()
    }

    pub fn is_of(&self, ecosystem: &Ecosystem) -> bool {
        self.ecosystems.iter().any(|own| own.name == ecosystem.name)
    }

    /// Whether both are of one ecosystem. Sharing a Makefile's conventions does not count.
    fn shares_ecosystem(&self, other: &Self) -> bool {
        self.ecosystems
            .iter()
            .any(|own| !own.only_fills_gaps && other.is_of(own))
    }

    /// Whether this file may import another member of the workspace that no manifest names.
    fn may_import_members(&self, path: &str) -> bool {
        let mut endings = self
            .ecosystems
            .iter()
            .filter_map(|own| own.members_import_in.as_ref());
        self.project.workspace.is_some() && endings.any(|ending| path.ends_with(ending))
    }

    fn depends_on(&self, other: &Self) -> bool {
        let own_path = &self.project.path;
        let other_path = &other.project.path;
        if own_path == other_path {
            return false;
        }
        let is_named = other.names.iter().any(|name| self.words.contains(name));
        // Tests outside any inner project may be about all of them.
        let is_tested = self.holds_tests && is_within(other_path, own_path);
        // Names count only within an ecosystem, since a crate and an npm package may well have the
        // same one.
        if self.shares_ecosystem(other) && (is_named || is_tested) {
            return true;
        }
        // A path that leads to a folder around this one is more likely about shared settings.
        let mut targets = self
            .words
            .iter()
            .filter_map(|word| resolve_upwards(own_path, word));
        !is_within(own_path, other_path) && targets.any(|target| target == normalised(other_path))
    }
}

/// The projects of `packages`, each with those that it depends on.
///
/// `unchecked` are packages without checks. They are no projects, but one project may depend on
/// another through them.
pub fn link(
    repo: &Repo,
    commit: Oid,
    mut packages: Vec<Package>,
    unchecked: Vec<Package>,
) -> Result<Projects> {
    let projects = Projects(
        packages
            .iter()
            .map(|package| package.project.clone())
            .collect(),
    );
    // Listing every file is slow in a large repository, and a lone project has nothing to depend
    // on.
    if packages.len() > 1 {
        read_files(repo, commit, &projects, &mut packages)?;
    }
    packages.extend(unchecked);
    let mut linked = Vec::new();
    for package in &packages {
        let used = packages.iter().filter(|other| package.depends_on(other));
        linked.push(Project {
            depends_on: used.map(|other| other.project.path.clone()).collect(),
            ..package.project.clone()
        });
    }
    Ok(Projects(linked).only(|path| projects.at(path).is_some()))
}

/// Notes which packages hold tests, and which members their source imports. `projects` are those of
/// `packages`, in the same order.
fn read_files(
    repo: &Repo,
    commit: Oid,
    projects: &Projects,
    packages: &mut [Package],
) -> Result<()> {
    let names: Vec<_> = packages
        .iter()
        .flat_map(|package| package.names.clone())
        .collect();
    for (path, blob) in repo.blobs(commit)? {
        let Some(owner) = projects.owner(&path) else {
            continue;
        };
        let package = &mut packages[owner];
        package.holds_tests |= lang::is_program(&path) && lang::is_test(&path);
        if package.may_import_members(&path) {
            let source = normalised(&text::decode(&repo.blob(blob)?));
            // The closing quote is left out, so that an import of a package inside the member
            // counts too.
            let imported = names
                .iter()
                .filter(|name| source.contains(&format!("\"{name}")));
            package.words.extend(imported.cloned());
        }
    }
    Ok(())
}

/// A name as package managers compare it, which ignores case and takes `_` for `-`.
fn normalised(text: &str) -> String {
    text.to_lowercase().replace('_', "-")
}

/// Where a word such as `../lib` leads from `folder`. `None` for any other word.
fn resolve_upwards(folder: &str, word: &str) -> Option<String> {
    if folder.is_empty() {
        return None;
    }
    let rest = word.strip_prefix("../")?;
    let parent = folder.rsplit_once('/').map_or("", |(parent, _)| parent);
    resolve_upwards(parent, rest)
        .or_else(|| Some(normalised(&joined(parent, rest.trim_end_matches('/')))))
}
