//! Which crates each test binary is built with, as `cargo metadata --no-deps` tells.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::runner::Usage;
use crate::runner::reporting::RunOutput;
use crate::runner::runners::printed::folder_in;

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Crate>,
}

/// A member of the workspace.
#[derive(Deserialize)]
pub struct Crate {
    pub name: String,
    manifest_path: PathBuf,
    targets: Vec<Target>,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    src_path: PathBuf,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    kind: Option<String>,
    path: Option<PathBuf>,
}

/// Notes the folders that each of the `groups` is built from. `is_of` says whether a group may be a
/// crate's.
pub fn add_usage(
    run: &RunOutput,
    groups: &BTreeSet<&str>,
    usage: &mut Usage,
    is_of: impl Fn(&Crate, &str) -> bool,
) {
    if groups.is_empty() {
        return;
    }
    for json in run.report_files(".crates") {
        let Ok(workspace) = serde_json::from_str::<Workspace>(&json) else {
            continue;
        };
        for tested in &workspace.packages {
            let mut own_groups = groups.clone();
            own_groups.retain(|group| is_of(tested, group));
            for used in workspace.built_for(tested) {
                if let Some(folder) = folder_in(run.root, used.folder()) {
                    usage.add_folder(&folder, own_groups.iter().copied());
                }
                if workspace.has_source_elsewhere(used) {
                    for group in &own_groups {
                        usage.add_unwatched(group);
                    }
                }
            }
        }
    }
}

impl Workspace {
    /// Members are found by name, since `[patch]` can put one in the place of a published crate.
    fn member(&self, name: &str) -> Option<&Crate> {
        self.packages.iter().find(|member| member.name == name)
    }

    /// The members that the tests of `tested` are built with, itself included.
    fn built_for<'a>(&'a self, tested: &'a Crate) -> Vec<&'a Crate> {
        let mut built = vec![tested];
        let mut next = 0;
        while let Some(&user) = built.get(next) {
            for dependency in &user.dependencies {
                let is_for_tests = dependency.kind.as_deref() == Some("dev");
                if (next == 0 || !is_for_tests)
                    && let Some(member) = self.member(&dependency.name)
                    && built.iter().all(|known| known.name != member.name)
                {
                    built.push(member);
                }
            }
            next += 1;
        }
        built
    }

    /// Whether a crate is built from files outside its own folder and those of the other members.
    fn has_source_elsewhere(&self, member: &Crate) -> bool {
        let has_far_target = member.targets.iter().any(|target| {
            let source = &target.src_path;
            !source.starts_with(member.folder()) || source.iter().any(|part| part == "..")
        });
        has_far_target
            || member.dependencies.iter().any(|dependency| {
                dependency.path.is_some() && self.member(&dependency.name).is_none()
            })
    }
}

impl Crate {
    fn folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }

    /// Whether one of its targets makes a binary of this name.
    pub fn has_target(&self, binary: &str) -> bool {
        let binary = binary.replace('-', "_");
        self.targets
            .iter()
            .any(|target| target.name.replace('-', "_") == binary)
    }
}
