//! Finds the projects in a commit's files, so that every machine finds the same.

use std::collections::BTreeSet;

use super::ecosystem::{ECOSYSTEMS, Ecosystem};
use super::folder::Folder;
use super::{Project, Projects, is_within, joined};
use crate::config::Globs;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::paths;
use crate::record::CheckKind;

const MOST_DEPTH: usize = 6;

/// A manifest in one of these is somebody else's, or a sample, unless a workspace lists it.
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

/// A folder's list of members.
struct Workspace<'f> {
    folder: &'f Folder<'f>,
    ecosystem: &'static Ecosystem,
    listed: Globs,
    left_out: Globs,
}

impl<'f> Workspace<'f> {
    fn of(folder: &'f Folder, ecosystem: &'static Ecosystem) -> Result<Option<Self>> {
        let (left_out, listed): (Vec<_>, Vec<_>) = ecosystem
            .members(folder)?
            .into_iter()
            .partition(|pattern| pattern.starts_with('!'));
        let globs = |patterns: Vec<String>| {
            let whole = |pattern: &String| {
                joined(
                    &folder.path,
                    pattern.trim_start_matches('!').trim_start_matches("./"),
                )
            };
            Globs::try_from(patterns.iter().map(whole).collect::<Vec<_>>()).ok()
        };
        let both = (!listed.is_empty())
            .then(|| globs(listed).zip(globs(left_out)))
            .flatten();
        Ok(both.map(|(listed, left_out)| Self {
            folder,
            ecosystem,
            listed,
            left_out,
        }))
    }

    fn lists(&self, path: &str) -> bool {
        self.listed.matches_exactly(path) && self.left_out.matching(path).is_none()
    }
}

/// A project, with what tells who depends on it.
struct Found {
    project: Project,
    ecosystems: Vec<&'static Ecosystem>,
    /// By which others would name it.
    names: Vec<String>,
    /// Those of its manifests.
    words: BTreeSet<String>,
}

impl Found {
    fn is_kin_of(&self, other: &Self) -> bool {
        self.ecosystems
            .iter()
            .any(|own| !own.only_fills_gaps && other.has(own))
    }

    fn has(&self, ecosystem: &Ecosystem) -> bool {
        self.ecosystems.iter().any(|own| own.name == ecosystem.name)
    }
}

struct Search<'a> {
    /// Folders that count wherever they are.
    named: &'a [&'a str],
    /// Outermost first.
    found: Vec<Found>,
    /// Packages without checks, through which one project may depend on another.
    unchecked: Vec<Found>,
}

pub fn detect(repo: &Repo, commit: Oid, named: &[&str]) -> Result<Projects> {
    let mut search = Search {
        named,
        found: Vec::new(),
        unchecked: Vec::new(),
    };
    search.visit(&Folder::new(repo, commit, String::new())?, &[], false)?;
    let Search {
        mut found,
        unchecked,
        ..
    } = search;
    let all = Projects(found.iter().map(|found| found.project.clone()).collect());
    let mut holds_tests = BTreeSet::new();
    for (path, blob) in if found.len() > 1 {
        repo.blobs(commit)?
    } else {
        Vec::new()
    } {
        let Some(at) = all.owner(&path) else { continue };
        if paths::program_language(&path).is_some() && paths::is_test(&path) {
            holds_tests.insert(at);
        }
        let mut endings = found[at]
            .ecosystems
            .iter()
            .filter_map(|own| own.members_import_in.as_ref());
        if found[at].project.workspace.is_some() && endings.any(|ending| path.ends_with(ending)) {
            let text = String::from_utf8_lossy(&repo.blob(blob)?).into_owned();
            let names = found.iter().flat_map(|other| &other.names);
            let used: Vec<_> = names
                .filter(|name| plain(&text).contains(&format!("\"{name}")))
                .cloned()
                .collect();
            found[at].words.extend(used);
        }
    }
    found.extend(unchecked);
    let linked = |(at, one): (usize, &Found)| {
        let uses = |other: &&Found| {
            let path = &other.project.path;
            let is_named = other.names.iter().any(|name| one.words.contains(name));
            // Tests outside any inner project may be about all of them.
            let is_tested = holds_tests.contains(&at) && is_within(path, &one.project.path);
            let is_linked = one
                .words
                .iter()
                .filter_map(|word| above(&one.project.path, word))
                .any(|to| to == plain(path));
            *path != one.project.path
                && (one.is_kin_of(other) && (is_named || is_tested)
                    || is_linked && !is_within(&one.project.path, path))
        };
        let depends_on = found
            .iter()
            .filter(uses)
            .map(|other| other.project.path.clone())
            .collect();
        Project {
            depends_on,
            ..one.project.clone()
        }
    };
    let linked = Projects(found.iter().enumerate().map(linked).collect());
    Ok(linked.only(|path| all.0.iter().any(|project| project.path == path)))
}

/// As package managers compare names.
fn plain(text: &str) -> String {
    text.to_lowercase().replace('_', "-")
}

/// Where a word such as `../lib` leads from `folder`.
fn above(folder: &str, word: &str) -> Option<String> {
    let rest = word.strip_prefix("../").filter(|_| !folder.is_empty())?;
    let parent = folder.rsplit_once('/').map_or("", |(parent, _)| parent);
    above(parent, rest).or_else(|| Some(plain(&joined(parent, rest.trim_end_matches('/')))))
}

impl Search<'_> {
    fn visit(
        &mut self,
        folder: &Folder,
        workspaces: &[&Workspace],
        is_passed_over: bool,
    ) -> Result<()> {
        let workspace = workspaces
            .iter()
            .rev()
            .find(|w| w.lists(&folder.path) && w.ecosystem.marker(folder).is_some());
        let is_named = self.named.contains(&folder.path.as_str());
        if !is_passed_over || workspace.is_some() || is_named {
            let found = self.examine(folder, workspace.copied(), is_named)?;
            match !found.project.checks.is_empty() || workspace.is_some() || is_named {
                true => self.found.push(found),
                false => self
                    .unchecked
                    .extend((!found.names.is_empty()).then_some(found)),
            }
        }
        let own: Vec<_> = ECOSYSTEMS
            .iter()
            .map(|ecosystem| Workspace::of(folder, ecosystem))
            .collect::<Result<_>>()?;
        let workspaces: Vec<_> = workspaces
            .iter()
            .copied()
            .chain(own.iter().flatten())
            .collect();
        let is_plain = |name: &str, path: &str| {
            let is_odd = name.starts_with('.')
                || name.contains(['{', '\\'])
                || name.contains(char::is_control);
            !is_passed_over
                && !is_odd
                && !PASSED_OVER.contains(&name)
                && path.split('/').count() <= MOST_DEPTH
        };
        let leads_to_one = |path: &str| {
            let patterns = workspaces
                .iter()
                .flat_map(|workspace| workspace.listed.patterns())
                .map(String::as_str);
            patterns
                .chain(self.named.iter().copied())
                .any(|pattern| is_within(pattern, path))
                || workspaces.iter().any(|workspace| workspace.lists(path))
        };
        for child in folder.children(|name, path| {
            is_plain(name, path) || name != "node_modules" && leads_to_one(path)
        })? {
            let name = child.path.rsplit('/').next().unwrap_or_default();
            self.visit(&child, &workspaces, !is_plain(name, &child.path))?;
        }
        Ok(())
    }

    fn examine(
        &self,
        folder: &Folder,
        workspace: Option<&Workspace>,
        is_named: bool,
    ) -> Result<Found> {
        // Inside a project that has tests, a build file is mostly a part of that project.
        let is_own = |ecosystem: &&Ecosystem| {
            let mut around = self
                .found
                .iter()
                .filter(|outer| is_within(&folder.path, &outer.project.path));
            is_named
                || ecosystem
                    .manifest
                    .as_ref()
                    .is_some_and(|manifest| folder.named(&manifest.file).is_some())
                || !around.any(|outer| {
                    outer.project.has(CheckKind::Test)
                        && (ecosystem.only_fills_gaps || outer.has(ecosystem))
                })
        };
        let ecosystems = ECOSYSTEMS
            .iter()
            .filter(|ecosystem| ecosystem.marker(folder).is_some());
        let mut ecosystems: Vec<_> = ecosystems.filter(is_own).collect();
        let (mut project, mut used) = (Project::at(&folder.path), BTreeSet::new());
        for kind in CheckKind::OF_PROJECT {
            let mut commands = Vec::new();
            for ecosystem in &ecosystems {
                let listing = workspace
                    .filter(|w| w.ecosystem.name == ecosystem.name)
                    .map(|w| w.folder);
                if (!ecosystem.only_fills_gaps || commands.is_empty())
                    && let Some(choice) = ecosystem.check(kind, folder, listing)?
                {
                    project
                        .reasons
                        .push(format!("`{}`: {}", choice.command, choice.reason));
                    commands.push(choice.command);
                    used.insert(&ecosystem.name);
                }
            }
            project.add(kind, &commands.join(" && "), true);
        }
        // A project's only tests are its tests, whatever it calls them.
        if !project.has(CheckKind::Test) {
            let only = project
                .checks
                .iter_mut()
                .filter(|check| check.name == CheckKind::Integration);
            only.for_each(|check| check.name = CheckKind::Test);
        }
        ecosystems.retain(|own| {
            used.is_empty()
                || used.contains(&own.name)
                || workspace.is_some_and(|w| w.ecosystem.name == own.name)
        });
        if let Some(Workspace {
            folder, ecosystem, ..
        }) = workspace
        {
            project.workspace = Some(folder.path.clone());
            project.installs_apart = ecosystem.members_import_in.is_some();
            project.is_checked_with_workspace = ecosystem.checks_its_members && used.len() == 1;
        }
        let (mut names, mut text) = (Vec::new(), String::new());
        for manifest in ecosystems
            .iter()
            .filter_map(|ecosystem| ecosystem.manifest.as_ref())
        {
            let name = folder.setting(&manifest.file, &manifest.name)?;
            names.extend(name.as_str().or(name[0].as_str()).map(plain));
            text += &(folder.text(&manifest.file)? + "\n" + &folder.text("requirements.txt")?);
        }
        let text = plain(&text);
        let words = text.split(|c: char| !c.is_alphanumeric() && !"-@/.".contains(c));
        // Also `name.workspace = true`.
        let words = words
            .flat_map(|word| [word, word.trim_end_matches(".workspace")])
            .map(String::from)
            .collect();
        Ok(Found {
            project,
            ecosystems,
            names,
            words,
        })
    }
}
