//! How writers and people say which tests show a criterion, and what a writer is asked to prove.

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::record::{Claim, Claimant, Intent, Standing};
use crate::report::{criteria, doubts};
use crate::text;
use crate::verify::Findings;

/// How the lines start in which a program makes its claims.
const MARK: &str = "Proof:";
/// Stands in a test's place where none can show the criterion.
const NO_TEST: &str = "none";
/// How many findings a writer is asked about.
const MOST_ASKED: usize = 8;
/// The most characters that are kept of a test's name.
const NAME_LENGTH: usize = 300;

/// What our model says about one criterion as it finishes.
#[derive(Deserialize)]
pub struct NamedProof {
    /// The criterion's number, from 1.
    criterion: usize,
    #[serde(default)]
    tests: Vec<String>,
    command: Option<String>,
}

/// The model's claims. One about a criterion that does not exist is dropped.
pub fn of_model(proofs: Vec<NamedProof>, intent: &Intent) -> Vec<Claim> {
    let mut claims = Vec::new();
    for proof in proofs {
        let Some(mut claim) = empty_claim(intent, proof.criterion, Claimant::Model) else {
            continue;
        };
        claim.tests = proof
            .tests
            .iter()
            .filter_map(|name| test_name(name))
            .collect();
        // Small models fill in every field, and tests say more than a command.
        if claim.tests.is_empty() {
            claim.command = proof
                .command
                .filter(|it| !it.trim().is_empty() && !it.contains('\0'));
        }
        claims.push(claim);
    }
    claims
}

/// The claims in a program's `output`, each a line such as `Proof: 1=test_empty`. A program may echo
/// its `input`, which has examples of such lines.
pub fn printed(output: &str, input: &str, intent: &Intent) -> Vec<Claim> {
    let mut claims = Vec::new();
    for line in output
        .lines()
        .filter(|line| !input.lines().any(|own| own == *line))
    {
        if let Some(claim) = after_mark(line, MARK) {
            add(&mut claims, claim, intent, Claimant::Program);
        }
    }
    claims
}

/// Whether a reply has the lines with which an agent is told to end its work.
pub fn are_in(reply: &str) -> bool {
    reply.lines().any(|line| after_mark(line, MARK).is_some())
}

/// The rest of a line of an agent's reply, if it starts with `mark`.
pub fn after_mark<'a>(line: &'a str, mark: &str) -> Option<&'a str> {
    // The reply is Markdown, and may have the line in a list, in bold or as code.
    let bare = line.trim_start_matches([' ', '-', '*', '`']);
    let is_code = line[..line.len() - bare.len()].contains('`');
    let rest = bare.strip_prefix(mark)?.trim_start_matches('*').trim();
    if is_code {
        return Some(rest.trim_matches([' ', '`']));
    }
    Some(rest)
}

/// The claims that a person has typed, each as `1=test_empty`.
pub fn typed_claims(typed: &[String], intent: &Intent) -> Result<Vec<Claim>> {
    let mut claims = Vec::new();
    for claim in typed {
        if add(&mut claims, claim, intent, Claimant::Person).is_none() {
            let criteria = (1..).zip(&intent.success_criteria);
            let listed: Vec<_> = criteria
                .map(|(number, it)| format!("{number} is \"{}\"", text::shorten(&it.text, 60)))
                .collect();
            let problem = format!(
                "`{}` does not name a criterion and a test",
                text::one_line(claim)
            );
            let hint = format!(
                "write it as --proof 1=test_name, where {}",
                listed.join(", ")
            );
            return Err(Error::input(problem).hint(hint));
        }
    }
    for criterion in &intent.success_criteria {
        if let Some(command) = &criterion.check
            && claims.iter().any(|claim| claim.criterion == criterion.text)
        {
            let problem = format!(
                "\"{}\" is shown by its own check, `{}`",
                text::shorten(&criterion.text, 60),
                text::shorten(command, 60)
            );
            return Err(Error::input(problem).hint("leave its --proof out"));
        }
    }
    Ok(claims)
}

/// Adds `NUMBER=TEST` to the claims. `None` if it has another form, or the intent no such criterion.
fn add(claims: &mut Vec<Claim>, typed: &str, intent: &Intent, by: Claimant) -> Option<()> {
    let (number, name) = typed
        .split_once('=')
        .filter(|(_, name)| !name.trim().is_empty())?;
    let empty = empty_claim(intent, number.trim().parse().ok()?, by)?;
    let claim = match claims.iter().position(|it| it.criterion == empty.criterion) {
        Some(at) => &mut claims[at],
        None => claims.push_mut(empty),
    };
    claim.tests.extend(test_name(name));
    Some(())
}

fn empty_claim(intent: &Intent, number: usize, by: Claimant) -> Option<Claim> {
    let criterion = intent.success_criteria.get(number.checked_sub(1)?)?;
    Some(Claim {
        criterion: criterion.text.clone(),
        tests: Vec::new(),
        command: None,
        by,
    })
}

fn test_name(typed: &str) -> Option<String> {
    let name = text::shorten(typed.trim().trim_matches(['`', '"']), NAME_LENGTH);
    (!name.is_empty() && name != NO_TEST).then_some(name)
}

/// What a writer could still show of a change whose checks pass, each in a line.
pub fn open_questions(findings: &Findings) -> Vec<String> {
    // Without a test that passes, there is no suite to add one to.
    if !findings
        .results
        .iter()
        .any(|result| result.is_passing_test())
    {
        return Vec::new();
    }
    let missed = findings.reach.missed().into_iter();
    let mut lines: Vec<_> = missed
        .map(|path| format!("no test reaches {path}"))
        .collect();
    let asking = findings
        .lines
        .iter()
        .filter(|finding| finding.kind.asks_for_a_test());
    lines.extend(asking.map(ToString::to_string));
    lines.truncate(MOST_ASKED);
    let has_code = !findings.reach.reached.is_empty() || !findings.reach.files.is_empty();
    for (number, criterion) in (1..).zip(&findings.proof.criteria) {
        // The writer has had its say about one that it left for the reviewer.
        let is_left = criterion.tied_by.is_some()
            && criterion.tests.is_empty()
            && criterion.command.is_none();
        let is_fixed = criterion.tied_by == Some(Claimant::Intent);
        if criterion.standing == Standing::Unproven && has_code && !is_left && !is_fixed {
            lines.push(criteria::unproven(number, criterion));
        }
    }
    lines
}

/// What a writer is told about those.
pub fn feedback(findings: &Findings) -> String {
    doubts::request_for_tests(&open_questions(findings))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Criterion, TaskId};

    fn intent() -> Intent {
        let mut intent = Intent::blank(
            TaskId::generate("a"),
            "Ada".into(),
            "a",
            "main",
            String::new(),
        );
        intent.success_criteria = ["one", "two"]
            .map(|text| Criterion::stated(text.into()))
            .into();
        intent
    }

    #[test]
    fn a_program_claims_in_its_own_lines_and_not_by_echoing_ours() {
        let input = "Proof: 2=test_example\n";
        let output = format!(
            "{input}- `Proof: 1=test_a`\n**Proof:** 1 = adds 1=1\nProof: 2=none\nProof: 3=x\n"
        );
        let claims = printed(&output, input, &intent());
        let tests: Vec<_> = claims.iter().map(|claim| claim.tests.join("|")).collect();
        assert_eq!(tests, ["test_a|adds 1=1", ""]);
    }

    #[test]
    fn a_typed_claim_about_no_criterion_lists_those_that_there_are() {
        for typed in ["3=test_a", "test_a", "1=", "0=test_a"] {
            let error = typed_claims(&[typed.into()], &intent()).unwrap_err();
            assert!(error.hint.unwrap().ends_with("1 is \"one\", 2 is \"two\""));
        }
    }
}
