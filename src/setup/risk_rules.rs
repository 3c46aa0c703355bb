//! Has a model propose a policy's `risk` rules and `access_functions`, for a person to commit.

use std::collections::{BTreeMap, BTreeSet};

use crate::agent::{Agent, RiskProposal, ShownDefinition};
use crate::audit::{self, Target};
use crate::config::{self, Policy};
use crate::error::{Context, Error, Result};
use crate::gate::risk;
use crate::git::{self, Oid, Repo};
use crate::model::catalog::Choice;
use crate::workspace::Workspace;
use crate::{file, lang, text};

// These bound the time that a large repository takes, and the size of the prompt.
const MOST_FILES_READ: usize = 5000;
const LARGEST_FILE: usize = 200_000;
const MOST_DEFINITIONS: usize = 120;
const LONGEST_DEFINITION: usize = 800;
const MOST_FOLDERS: usize = 300;
const MOST_FILES_NAMED: usize = 15;

/// The model that `flag` names, or else git's `agent.model`. The default model is not taken, since
/// nobody would expect `init` to download it.
fn chosen_model(workspace: &Workspace, flag: Option<&str>) -> Result<Choice> {
    let root = workspace.repo.root();
    let configured = git::config(root, "agent.model");
    let choice = match flag.or(configured.as_deref()) {
        Some(name) => Choice::parse(name, root)?,
        None => None,
    };
    choice.ok_or_else(|| {
        Error::input("--propose-risk needs a model")
            .hint("name one with --model, or with `git config agent.model`")
    })
}

/// Has a model read the protected branch, and returns those of its proposals that exist there.
pub fn propose(workspace: &Workspace, model: Option<&str>) -> Result<RiskProposal> {
    let model = chosen_model(workspace, model)?;
    let repo = &workspace.repo;
    let target = Target::protected(repo, None)?;
    let mut files = repo.blobs(target.tip)?;
    files.retain(|(path, _)| lang::is_program(path) && !lang::is_test(path));
    // Where not all can be read, those near the root are the likeliest to be the project's own.
    files.sort_by_key(|(path, _)| path.matches('/').count());
    files.truncate(MOST_FILES_READ);
    let definitions = access_definitions(repo, &files)?;

    let mut proposal = None;
    if let Some(mut agent) = Agent::open(workspace, Some(&model), &target, target.tip)? {
        proposal = agent.propose_risk_rules(&folder_lines(&files), &definitions)?;
    }
    let proposal = proposal.ok_or_else(|| {
        Error::failure("the model proposed no risk rules that could be read")
            .hint("run `git agent init --propose-risk` again with another --model")
    })?;
    Ok(existing_only(proposal, &files, &definitions))
}

/// Adds a proposal to the policy in the checkout, where it can. Returns what to tell the user.
pub fn offer(repo: &Repo, proposal: &RiskProposal) -> Result<String> {
    let lines = policy_lines(proposal);
    if lines.is_empty() {
        return Ok("The model found no access functions or sensitive paths to propose\n".into());
    }
    if append_to_policy(repo, &lines)? {
        return Ok(format!(
            "Added the model's proposal to {}. Read it before you commit it:\n{lines}",
            config::PATH
        ));
    }
    Ok(format!(
        "The model proposes these lines. Merge those that are right into {}:\n{lines}",
        config::PATH
    ))
}

/// The definitions that have to do with who is asking, the likeliest access functions first.
fn access_definitions(repo: &Repo, files: &[(String, Oid)]) -> Result<Vec<ShownDefinition>> {
    let by_file = repo.map(files, |repo, (path, id)| {
        let code = repo.small_blob(*id, LARGEST_FILE).unwrap_or_default();
        Ok(risk::access_code(path, &code, &[]))
    })?;
    let mut all = Vec::new();
    for ((path, _), found) in files.iter().zip(by_file) {
        all.extend(found.into_iter().map(|definition| (path, definition)));
    }
    all.sort_by_key(|(_, definition)| (!definition.is_check, definition.code.len()));
    all.truncate(MOST_DEFINITIONS);
    let shown = all.into_iter().map(|(path, definition)| ShownDefinition {
        path: path.clone(),
        code: text::fenced("", &text::abridge(&definition.code, LONGEST_DEFINITION)),
        name: definition.name,
    });
    Ok(shown.collect())
}

/// A line for each folder, with the names of its first files.
fn folder_lines(files: &[(String, Oid)]) -> Vec<String> {
    let mut folders = BTreeMap::<&str, Vec<&str>>::new();
    for (path, _) in files {
        let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
        folders.entry(folder).or_default().push(name);
    }
    let mut lines = Vec::new();
    for (folder, mut names) in folders {
        names.truncate(MOST_FILES_NAMED);
        lines.push(format!("{folder}/: {}", names.join(" ")));
    }
    lines.sort_by_key(|line| line.matches('/').count());
    lines.truncate(MOST_FOLDERS);
    lines
}

/// Drops the names and the paths that the model made up, and those that it repeated.
fn existing_only(
    mut proposal: RiskProposal,
    files: &[(String, Oid)],
    definitions: &[ShownDefinition],
) -> RiskProposal {
    let mut seen = BTreeSet::new();
    proposal.access_functions.retain(|name| {
        let bare = name.trim_end_matches(['?', '!']);
        definitions.iter().any(|it| it.name == bare) && seen.insert(name.clone())
    });
    let mut seen = BTreeSet::new();
    proposal.sensitive.retain_mut(|it| {
        let path = it.path.trim_start_matches("./");
        it.path = path.trim_end_matches(['/', '*']).into();
        let folder = format!("{}/", it.path);
        let mut paths = files.iter().map(|(path, _)| path);
        paths.any(|path| *path == it.path || path.starts_with(&folder))
            && seen.insert(it.path.clone())
    });
    proposal
}

/// The proposal as lines of a policy. It only ever raises a tier.
fn policy_lines(proposal: &RiskProposal) -> String {
    // JSON's strings and lists are YAML too.
    let mut lines = String::new();
    if !proposal.access_functions.is_empty() {
        let names = serde_json::Value::from(proposal.access_functions.clone());
        lines += &format!("access_functions: {names}\n");
    }
    if !proposal.sensitive.is_empty() {
        lines += "risk:\n";
    }
    for sensitive in &proposal.sensitive {
        let pattern = serde_json::Value::from(globset::escape(&sensitive.path));
        let reason = text::shorten(&text::one_line(&sensitive.reason), 100);
        lines += &format!("  - {{paths: [{pattern}], tier: L4}}  # {reason}\n");
    }
    lines
}

/// Adds `lines` to the policy in the checkout, unless it has such rules already. Returns whether it did.
fn append_to_policy(repo: &Repo, lines: &str) -> Result<bool> {
    let (main, _) = audit::main_branch(repo)?;
    let path = repo.root().join(config::PATH);
    let old = file::if_present(file::read(&path)).context(format!("read {}", config::PATH))?;
    let Some(mut policy) = old else {
        return Ok(false);
    };
    let parsed = Policy::parse(&policy, &main)?;
    if !parsed.risk.is_empty() || !parsed.access_functions.is_empty() {
        return Ok(false);
    }
    policy.extend(format!("\n# Proposed by a model.\n{lines}").as_bytes());
    // A policy that is written on one line, or has one of the keys, cannot simply be added to.
    if Policy::parse(&policy, &main).is_err() {
        return Ok(false);
    }
    file::rewrite(&path, &policy).context(format!("write {}", config::PATH))?;
    Ok(true)
}
