//! The table of ecosystems, and what one of them says about a folder.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::folder::Folder;
use crate::error::Result;
use crate::record::CheckKind;

/// The ecosystems of `ecosystems.yaml`, in the order in which their commands are joined.
pub static ECOSYSTEMS: LazyLock<Vec<Ecosystem>> = LazyLock::new(|| {
    serde_yaml::from_str(include_str!("ecosystems.yaml")).expect("a test reads the table")
});

/// A way of building and testing code, such as Cargo or Node, with the rules that find its
/// commands.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ecosystem {
    pub name: String,
    /// The files that show the ecosystem in a folder. One of them is enough.
    markers: Vec<String>,
    /// Whether its rules are tried at the root even without a marker.
    needs_no_marker_at_the_root: bool,
    /// The file that makes a folder a project of its own, even inside another of this ecosystem.
    pub manifest: Option<Manifest>,
    /// Each file and key under which a workspace lists its members.
    members: Vec<(String, String)>,
    /// Whether a workspace's own commands check every member too.
    pub checks_its_members: bool,
    /// The ending of the files in which a member may import another that its manifest does not
    /// name. Where this is set, members also install their dependencies apart.
    pub members_import_in: Option<String>,
    /// Whether it gives only those kinds of check that no other ecosystem in the folder does.
    pub only_fills_gaps: bool,
    /// The rules that choose the package manager, for `{tool}`. A member has its workspace's.
    tools: Vec<Rule>,
    /// The rules for each kind of check. The first that holds gives the command.
    checks: BTreeMap<CheckKind, Vec<Rule>>,
}

/// Where a package says what it is called.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub file: String,
    /// The key of the name by which others depend on the package.
    pub name: String,
}

/// A command, with the conditions under which it is the right one.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Rule {
    /// The command.
    run: String,
    /// The values for `{}` in the command and the conditions, with which the rule is tried in turn.
    each: Vec<String>,
    /// Conditions of which one must hold, if there are any.
    r#if: Vec<String>,
    /// Further conditions of which one must hold, if there are any.
    and: Vec<String>,
    /// Conditions of which none may hold.
    unless: Vec<String>,
    /// The package manager that the rule is limited to.
    tool: Option<String>,
    /// Whether the rule is limited to the members of a workspace.
    member: bool,
}

/// A command, and the condition that chose it.
pub struct Choice {
    pub command: String,
    pub reason: String,
}

impl Rule {
    /// The rule's command, if it holds in a folder. `marker` is the reason for a rule without an
    /// `if`.
    fn apply(&self, folder: &Folder, marker: &str) -> Result<Option<Choice>> {
        if self.each.is_empty() {
            return self.apply_with("", folder, marker);
        }
        for value in &self.each {
            if let Some(choice) = self.apply_with(value, folder, marker)? {
                return Ok(Some(choice));
            }
        }
        Ok(None)
    }

    /// Tries the rule with one value for `{}`.
    fn apply_with(&self, value: &str, folder: &Folder, marker: &str) -> Result<Option<Choice>> {
        let reason = if self.r#if.is_empty() {
            Some(marker.into())
        } else {
            first_that_holds(&self.r#if, value, folder)?
        };
        if let Some(reason) = reason
            && (self.and.is_empty() || first_that_holds(&self.and, value, folder)?.is_some())
            && first_that_holds(&self.unless, value, folder)?.is_none()
        {
            let command = self.run.replace("{}", value);
            return Ok(Some(Choice { command, reason }));
        }
        Ok(None)
    }
}

/// The first of these conditions that holds in a folder, with `value` for `{}`.
fn first_that_holds(conditions: &[String], value: &str, folder: &Folder) -> Result<Option<String>> {
    for condition in conditions {
        if let Some(reason) = folder.holds(&condition.replace("{}", value))? {
            return Ok(Some(reason));
        }
    }
    Ok(None)
}

/// The command of the first of these rules that holds in a folder.
fn first_choice<'r>(
    rules: impl IntoIterator<Item = &'r Rule>,
    folder: &Folder,
    marker: &str,
) -> Result<Option<Choice>> {
    for rule in rules {
        if let Some(choice) = rule.apply(folder, marker)? {
            return Ok(Some(choice));
        }
    }
    Ok(None)
}

impl Ecosystem {
    /// The file that shows this ecosystem in the folder. It is empty at a root that needs none.
    pub fn marker<'f>(&self, folder: &'f Folder) -> Option<&'f str> {
        let found = self.markers.iter().find_map(|marker| folder.named(marker));
        if found.is_none() && self.needs_no_marker_at_the_root && folder.path.is_empty() {
            return Some("");
        }
        found
    }

    pub fn has_manifest(&self, folder: &Folder) -> bool {
        let manifest = self.manifest.as_ref();
        manifest.is_some_and(|manifest| folder.named(&manifest.file).is_some())
    }

    /// The command for one kind of check in a folder. `workspace` is the folder that lists this one
    /// as a member.
    pub fn check(
        &self,
        kind: CheckKind,
        folder: &Folder,
        workspace: Option<&Folder>,
    ) -> Result<Option<Choice>> {
        let marker = self.marker(folder).unwrap_or_default();
        // The lock file, which shows the package manager, is the workspace's.
        let tool = first_choice(&self.tools, workspace.unwrap_or(folder), marker)?
            .map(|choice| choice.command);
        let rules = self.checks.get(&kind).into_iter().flatten().filter(|rule| {
            (rule.tool.is_none() || rule.tool == tool) && (!rule.member || workspace.is_some())
        });
        let Some(mut choice) = first_choice(rules, folder, marker)? else {
            return Ok(None);
        };
        choice.command = choice.command.replace("{tool}", &tool.unwrap_or_default());
        Ok(Some(choice))
    }

    /// The patterns by which the folder lists members.
    pub fn members(&self, folder: &Folder) -> Result<Vec<String>> {
        let mut patterns = Vec::new();
        for (file, key) in &self.members {
            if folder.named(file).is_some()
                && let Value::Array(list) = folder.setting(file, key)?
            {
                patterns.extend(list.iter().filter_map(Value::as_str).map(String::from));
            }
        }
        Ok(patterns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_ecosystem_has_a_marker_and_a_way_to_test() {
        for ecosystem in ECOSYSTEMS.iter() {
            assert!(
                !ecosystem.markers.is_empty() && ecosystem.checks.contains_key(&CheckKind::Test)
            );
            assert!(
                ecosystem
                    .checks
                    .values()
                    .flatten()
                    .all(|rule| !rule.run.is_empty()),
                "{}",
                ecosystem.name
            );
        }
    }
}
