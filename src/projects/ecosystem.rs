//! The table of ecosystems, and what one of them says about a folder.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::folder::Folder;
use crate::error::Result;
use crate::record::CheckKind;

pub static ECOSYSTEMS: LazyLock<Vec<Ecosystem>> = LazyLock::new(|| {
    serde_yaml::from_str(include_str!("ecosystems.yaml")).expect("a test reads the table")
});

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ecosystem {
    pub name: String,
    /// One of these files must be there.
    markers: Vec<String>,
    needs_no_marker_at_the_root: bool,
    /// Makes a folder a project of its own even inside another of this ecosystem.
    pub manifest: Option<Manifest>,
    /// Each file and key under which a workspace lists its members.
    members: Vec<(String, String)>,
    /// A workspace's own commands check every member too.
    pub checks_its_members: bool,
    /// Members install apart, and may use each other without saying so outside files with this ending.
    pub members_import_in: Option<String>,
    /// It gives only the kinds of check that no other does.
    pub only_fills_gaps: bool,
    /// The first that holds is `{tool}`. A member has its workspace's.
    tools: Vec<Rule>,
    /// For each kind, the first that holds.
    checks: BTreeMap<CheckKind, Vec<Rule>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub file: String,
    /// The key of the name by which others depend on it.
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Rule {
    run: String,
    /// The rule is tried with each of these for `{}`.
    each: Vec<String>,
    /// One of these must hold, and one of `and`, and none of `unless`.
    r#if: Vec<String>,
    and: Vec<String>,
    unless: Vec<String>,
    tool: Option<String>,
    /// It is only for a workspace's member.
    member: bool,
}

/// A command, and the condition that chose it.
pub struct Choice {
    pub command: String,
    pub reason: String,
}

impl Rule {
    fn apply(&self, folder: &Folder, marker: &str) -> Result<Option<Choice>> {
        let none = [String::new()];
        for value in if self.each.is_empty() {
            &none[..]
        } else {
            &self.each
        } {
            let first = |conditions: &[String]| {
                let mut held = conditions
                    .iter()
                    .map(|condition| folder.holds(&condition.replace("{}", value)));
                held.find_map(Result::transpose).transpose()
            };
            let reason = if self.r#if.is_empty() {
                Some(marker.into())
            } else {
                first(&self.r#if)?
            };
            if let Some(reason) = reason
                && (self.and.is_empty() || first(&self.and)?.is_some())
                && first(&self.unless)?.is_none()
            {
                return Ok(Some(Choice {
                    command: self.run.replace("{}", value),
                    reason,
                }));
            }
        }
        Ok(None)
    }
}

impl Ecosystem {
    /// The file that shows this ecosystem in the folder.
    pub fn marker<'f>(&self, folder: &'f Folder) -> Option<&'f str> {
        let found = self.markers.iter().find_map(|marker| folder.named(marker));
        found.or((self.needs_no_marker_at_the_root && folder.path.is_empty()).then_some(""))
    }

    /// `workspace` is the folder that lists this one as a member.
    pub fn check(
        &self,
        kind: CheckKind,
        folder: &Folder,
        workspace: Option<&Folder>,
    ) -> Result<Option<Choice>> {
        let marker = self.marker(folder).unwrap_or_default();
        let first = |rules: &mut dyn Iterator<Item = &Rule>, folder| {
            rules
                .map(|rule| rule.apply(folder, marker))
                .find_map(Result::transpose)
                .transpose()
        };
        let tool = first(&mut self.tools.iter(), workspace.unwrap_or(folder))?
            .map(|choice| choice.command);
        let fits = |rule: &&Rule| {
            (rule.tool.is_none() || rule.tool == tool) && (!rule.member || workspace.is_some())
        };
        let choice = first(
            &mut self.checks.get(&kind).into_iter().flatten().filter(fits),
            folder,
        )?;
        let tool = tool.unwrap_or_default();
        Ok(choice.map(|choice| Choice {
            command: choice.command.replace("{tool}", &tool),
            ..choice
        }))
    }

    /// The patterns by which the folder lists members.
    pub fn members(&self, folder: &Folder) -> Result<Vec<String>> {
        let mut patterns = Vec::new();
        for (file, key) in self
            .members
            .iter()
            .filter(|(file, _)| folder.named(file).is_some())
        {
            let list = folder.setting(file, key)?;
            patterns.extend(
                list.as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str)
                    .map(String::from),
            );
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
