//! Works out which detected projects depend on which.

use std::collections::{BTreeSet, HashMap};

use super::ecosystem::Ecosystem;
use super::folder::Folder;
use super::{Project, Projects, is_within, joined, outwards};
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
}

/// For each package, the positions of the others that it depends on.
fn dependencies(packages: &[Package]) -> Vec<BTreeSet<usize>> {
    let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
    let mut by_path: HashMap<String, Vec<usize>> = HashMap::new();
    let mut below: HashMap<&str, Vec<usize>> = HashMap::new();
    for (position, package) in packages.iter().enumerate() {
        let path = &package.project.path;
        for name in &package.names {
            by_name.entry(name).or_default().push(position);
        }
        by_path.entry(normalised(path)).or_default().push(position);
        for folder in outwards(path) {
            below.entry(folder).or_default().push(position);
        }
    }

    let mut all = Vec::new();
    for (position, package) in packages.iter().enumerate() {
        let own_path = package.project.path.as_str();
        let mut used = BTreeSet::new();
        for word in &package.words {
            used.extend(by_name.get(word.as_str()).into_iter().flatten());
        }
        // Tests outside any inner project may be about all of them.
        if package.holds_tests {
            used.extend(&below[own_path]);
        }
        // Names count only within an ecosystem, since a crate and an npm package may well have the
        // same one.
        used.retain(|&other: &usize| package.shares_ecosystem(&packages[other]));

        for word in &package.words {
            let target = resolve_upwards(own_path, word).and_then(|path| by_path.get(&path));
            for &other in target.into_iter().flatten() {
                // A path that leads to a folder around this one is more likely about shared
                // settings.
                if !is_within(own_path, &packages[other].project.path) {
                    used.insert(other);
                }
            }
        }
        used.remove(&position);
        all.push(used);
    }
    all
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
    let projects = Projects::new(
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
    for (package, used) in packages.iter().zip(dependencies(&packages)) {
        let used = used.into_iter().map(|position| &packages[position]);
        linked.push(Project {
            depends_on: used.map(|other| other.project.path.clone()).collect(),
            ..package.project.clone()
        });
    }
    Ok(Projects::new(linked).only(|path| projects.at(path).is_some()))
}

/// Notes which packages hold tests, and which members their source imports. `projects` are those of
/// `packages`, in the same order.
fn read_files(
    repo: &Repo,
    commit: Oid,
    projects: &Projects,
    packages: &mut [Package],
) -> Result<()> {
    let names: BTreeSet<_> = packages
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
            // An import of a package inside the member counts too.
            let imported = source.split('"').flat_map(outwards);
            let members = imported.filter_map(|path| names.get(path));
            package.words.extend(members.cloned());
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
