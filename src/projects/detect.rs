//! Finds the projects in a commit's files, so that every machine finds the same.

use std::collections::{BTreeSet, HashMap};

use super::ecosystem::{ECOSYSTEMS, Ecosystem};
use super::folder::Folder;
use super::links::{self, Package};
use super::{Project, Projects, joined, outwards};
use crate::config::Globs;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::record::{Check, CheckKind};

/// How many folders deep a project is looked for, unless something lists it.
const MAX_DEPTH: usize = 6;

/// The folders that are not searched. A manifest in one of these is somebody else's, or a sample,
/// unless a workspace lists it.
const PASSED_OVER: [&str; 17] = [
    "node_modules",
    "vendor",
    "vendored",
    "third_party",
    "example",
    "examples",
    "sample",
    "samples",
    "fixtures",
    "testdata",
    "test",
    "tests",
    "__tests__",
    "__fixtures__",
    "template",
    "templates",
    "docs",
];

/// Finds the projects of a commit. The `named` folders count as projects wherever they are.
pub fn detect(repo: &Repo, commit: Oid, named: &BTreeSet<&str>) -> Result<Projects> {
    let mut search = Search {
        named,
        leading_to_named: named.iter().flat_map(|path| outwards(path)).collect(),
        positions: HashMap::new(),
        found: Vec::new(),
        unchecked: Vec::new(),
    };
    search.visit(&Folder::new(repo, commit, String::new())?, &[])?;
    links::link(repo, commit, search.found, search.unchecked)
}

/// A folder whose manifest lists other folders as its members.
struct PackageWorkspace<'f> {
    folder: &'f Folder<'f>,
    ecosystem: &'static Ecosystem,
    /// The patterns of its members, from the repository's root.
    listed: Globs,
    /// Those patterns, and each folder around them.
    leading_to_listed: BTreeSet<String>,
    /// The patterns that it excludes with a `!`.
    left_out: Globs,
}

impl<'f> PackageWorkspace<'f> {
    /// The workspace that an ecosystem has in a folder. One with a faulty pattern counts as none.
    fn of(folder: &'f Folder, ecosystem: &'static Ecosystem) -> Result<Option<Self>> {
        let mut listed = Vec::new();
        let mut left_out = Vec::new();
        for pattern in ecosystem.members(folder)? {
            let relative = pattern.trim_start_matches('!').trim_start_matches("./");
            let from_root = joined(&folder.path, relative);
            if pattern.starts_with('!') {
                left_out.push(from_root);
            } else {
                listed.push(from_root);
            }
        }
        let leading = listed.iter().flat_map(|pattern| outwards(pattern));
        let leading_to_listed = leading.map(String::from).collect();
        if !listed.is_empty()
            && let Ok(listed) = Globs::try_from(listed)
            && let Ok(left_out) = Globs::try_from(left_out)
        {
            return Ok(Some(Self {
                folder,
                ecosystem,
                listed,
                leading_to_listed,
                left_out,
            }));
        }
        Ok(None)
    }

    fn lists(&self, path: &str) -> bool {
        self.listed.matches_exactly(path) && self.left_out.matching(path).is_none()
    }

    /// Whether a folder is listed, and is a package of the workspace's ecosystem.
    fn has_member(&self, folder: &Folder) -> bool {
        self.lists(&folder.path) && self.ecosystem.marker(folder).is_some()
    }

    /// Whether a member may be at this path or below it.
    fn has_member_within(&self, path: &str) -> bool {
        self.leading_to_listed.contains(path) || self.lists(path)
    }

    fn is_of(&self, ecosystem: &Ecosystem) -> bool {
        self.ecosystem.name == ecosystem.name
    }
}

/// Whether a manifest in this folder makes a project without anything listing it.
fn is_searched(path: &str) -> bool {
    path.split('/').count() <= MAX_DEPTH && !path.split('/').any(is_passed_over)
}

fn is_passed_over(name: &str) -> bool {
    // A name with a brace is a placeholder in a project template.
    name.starts_with('.')
        || name.contains(['{', '\\'])
        || name.contains(char::is_control)
        || PASSED_OVER.contains(&name)
}

/// A walk through the folders, from the root inwards.
struct Search<'a> {
    /// The folders that count as projects wherever they are.
    named: &'a BTreeSet<&'a str>,
    /// The named folders, and each folder around them.
    leading_to_named: BTreeSet<&'a str>,
    /// The position in `found` of the project with each path.
    positions: HashMap<String, usize>,
    /// The projects so far, the outermost first.
    found: Vec<Package>,
    /// Packages without checks, through which one project may depend on another.
    unchecked: Vec<Package>,
}

impl Search<'_> {
    /// Looks for projects in a folder and below it. `outer` are the workspaces around it.
    fn visit(&mut self, folder: &Folder, outer: &[&PackageWorkspace]) -> Result<()> {
        // Workspaces may nest, and a member belongs to the innermost one that lists it.
        let listing = outer
            .iter()
            .rev()
            .find(|workspace| workspace.has_member(folder));
        let is_listed = listing.is_some() || self.is_named(folder);
        if is_listed || is_searched(&folder.path) {
            let package = self.examine(folder, listing.copied())?;
            if is_listed || !package.project.checks.is_empty() {
                self.positions.insert(folder.path.clone(), self.found.len());
                self.found.push(package);
            } else if package.has_name() {
                self.unchecked.push(package);
            }
        }

        let mut own = Vec::new();
        for ecosystem in ECOSYSTEMS.iter() {
            own.extend(PackageWorkspace::of(folder, ecosystem)?);
        }
        let workspaces: Vec<_> = outer.iter().copied().chain(&own).collect();
        // A pattern such as `packages/**` would otherwise list every installed package.
        let children = folder.children(|name, path| {
            is_searched(path) || name != "node_modules" && self.leads_to_listed(path, &workspaces)
        })?;
        for child in children {
            self.visit(&child, &workspaces)?;
        }
        Ok(())
    }

    fn is_named(&self, folder: &Folder) -> bool {
        self.named.contains(folder.path.as_str())
    }

    /// Whether a named folder or a workspace's member may be at this path or below it.
    fn leads_to_listed(&self, path: &str, workspaces: &[&PackageWorkspace]) -> bool {
        self.leading_to_named.contains(path)
            || workspaces
                .iter()
                .any(|workspace| workspace.has_member_within(path))
    }

    /// Whether an ecosystem's files make this folder a project, and not a part of one around it.
    fn starts_project(&self, folder: &Folder, ecosystem: &Ecosystem) -> bool {
        if ecosystem.marker(folder).is_none() {
            return false;
        }
        if self.is_named(folder) || ecosystem.has_manifest(folder) {
            return true;
        }
        // Inside a project that has tests, a build file is mostly a part of that project.
        let mut around = outwards(&folder.path).filter_map(|path| self.positions.get(path));
        !around.any(|&position| {
            let outer = &self.found[position];
            outer.project.has(CheckKind::Test)
                && (ecosystem.only_fills_gaps || outer.is_of(ecosystem))
        })
    }

    /// Describes the project in a folder. `listing` is the workspace that has it as a member.
    fn examine(&self, folder: &Folder, listing: Option<&PackageWorkspace>) -> Result<Package> {
        let mut ecosystems: Vec<_> = ECOSYSTEMS
            .iter()
            .filter(|ecosystem| self.starts_project(folder, ecosystem))
            .collect();
        let mut project = Project::at(&folder.path);
        let used = add_checks(&mut project, folder, &ecosystems, listing)?;
        // An ecosystem that gave no check, where another did, is only there for some tool.
        if !used.is_empty() {
            ecosystems.retain(|own| {
                used.contains(own.name.as_str())
                    || listing.is_some_and(|workspace| workspace.is_of(own))
            });
        }
        if let Some(workspace) = listing {
            project.workspace = Some(workspace.folder.path.clone());
            project.installs_apart = workspace.ecosystem.members_import_in.is_some();
            // The workspace's commands do not run the checks of a second ecosystem.
            project.is_checked_with_workspace =
                workspace.ecosystem.checks_its_members && used.len() == 1;
        }
        Package::read(project, ecosystems, folder)
    }
}

/// Gives a project the checks that its ecosystems find, and returns the names of those that found
/// any.
fn add_checks(
    project: &mut Project,
    folder: &Folder,
    ecosystems: &[&'static Ecosystem],
    listing: Option<&PackageWorkspace>,
) -> Result<BTreeSet<&'static str>> {
    let mut used = BTreeSet::new();
    for kind in CheckKind::OF_PROJECT {
        let mut commands = Vec::new();
        for &ecosystem in ecosystems {
            if ecosystem.only_fills_gaps && !commands.is_empty() {
                continue;
            }
            let workspace = listing.filter(|workspace| workspace.is_of(ecosystem));
            if let Some(choice) = ecosystem.check(kind, folder, workspace.map(|own| own.folder))? {
                project
                    .reasons
                    .push(format!("`{}`: {}", choice.command, choice.reason));
                commands.push(choice.command);
                used.insert(ecosystem.name.as_str());
            }
        }
        if !commands.is_empty() {
            project.add(Check {
                name: kind,
                command: commands.join(" && "),
                detected: true,
            });
        }
    }
    // A project's only tests are its tests, whatever it calls them.
    if !project.has(CheckKind::Test) {
        for check in &mut project.checks {
            if check.name == CheckKind::Integration {
                check.name = CheckKind::Test;
            }
        }
    }
    Ok(used)
}
