//! What shows that a change does what was asked, and where that is in doubt.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What was found beyond the checks' passing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    /// The standing of each of the intent's criteria, in their order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<CriterionResult>,
    pub mutants: MutantCounts,
    /// The changed functions whose calls were compared.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub behaviour: Vec<Behaviour>,
}

impl Proof {
    /// Whether there is nothing to record.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// How many wrong versions of a change were tried to the end, and how many of them a test noticed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MutantCounts {
    pub caught: usize,
    pub tried: usize,
}

/// What one function gave for the arguments that the tests passed it both before and after.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Behaviour {
    pub path: String,
    pub function: String,
    /// How many calls gave the same result.
    pub same: usize,
    /// How many gave another.
    pub different: usize,
    /// The shortest of those, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<String>,
}

/// How far one criterion is shown to hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CriterionResult {
    pub text: String,
    pub standing: Standing,
    pub reason: String,
    /// The tests that are tied to it, those that prove it first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<TestPlace>,
    /// The command that is tied to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Who said that those show it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tied_by: Option<Claimant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// What is tied to it passes, and fails on the old code or on a mutant of the new.
    Proven,
    /// What is tied to it passes before and after.
    Kept,
    /// Nothing shows it.
    Unproven,
}

/// A test, with where it is defined if that is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestPlace {
    pub name: String,
    /// It is empty where the file is not known.
    pub path: String,
    /// It counts from 1, and is 0 where the line is not known.
    pub line: usize,
}

/// Who tied a test or a command to a criterion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Claimant {
    /// The criterion came with its command, as an example or a `--check` does.
    Intent,
    /// Our model, as it finished.
    Model,
    /// Another agent or a `--with` command, in its output.
    Program,
    /// Whoever ran `verify --proof`.
    Person,
    /// Nobody did: the criterion is the request itself, so the change's proofs stand for it.
    Verifier,
    /// The comparison of several writers' attempts did, for the one that an answer chose.
    Comparison,
}

/// Somebody's word that some tests, or a command, show a criterion. With neither, it says that
/// nothing can.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    /// The criterion's text.
    pub criterion: String,
    pub tests: Vec<String>,
    pub command: Option<String>,
    pub by: Claimant,
}

impl CriterionResult {
    /// The claim that was checked, so that a later run can check it again.
    pub fn claim(&self) -> Option<Claim> {
        let by = self.tied_by?;
        if matches!(by, Claimant::Intent | Claimant::Verifier) {
            return None;
        }
        Some(Claim {
            criterion: self.text.clone(),
            tests: self.tests.iter().map(|test| test.name.clone()).collect(),
            command: self.command.clone(),
            by,
        })
    }
}

/// Something at one line of a change that deserves a look.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LineFinding {
    pub kind: FindingKind,
    pub path: String,
    /// The line in the file after the change, from 1.
    pub line: usize,
    pub message: String,
}

impl fmt::Display for LineFinding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}: {}", self.path, self.line, self.message)
    }
}

/// What a finding is about, from the weightiest to the lightest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// A skipped test asks for something that the sandbox withheld.
    Hindered,
    /// An edited test misses a mutant that its old form caught.
    LostStrength,
    /// A call gives another result, and no test asserts either.
    Unasserted,
    /// No test notices a mutant.
    Survivor,
    /// A package is imported, and no longer declared.
    UndeclaredImport,
    /// A linter or a type checker is silenced, on a line or by its settings.
    Suppression,
    /// No test reaches a file, and none did before.
    NeverTested,
    /// No test ran some changed lines, or no check ran a new test.
    Unrun,
}

impl FindingKind {
    /// Whether it says that the tests would not notice wrong code, which a policy can block on.
    pub fn is_lack_of_proof(self) -> bool {
        matches!(self, Self::LostStrength | Self::Unasserted | Self::Survivor)
    }

    /// Whether a writer can answer it with a test, or by taking an edit back.
    pub fn asks_for_a_test(self) -> bool {
        self.is_lack_of_proof() || matches!(self, Self::NeverTested | Self::Unrun)
    }
}
