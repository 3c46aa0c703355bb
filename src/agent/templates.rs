//! The prompts in `prompts/`, and what several of them share.

use std::sync::LazyLock;

use minijinja::{Environment, UndefinedBehavior, Value, context};

use crate::error::{Context, Result};
use crate::record::{Criterion, Intent, Origin};

/// The schema of one sentence. It may not open with punctuation, which a small model then repeats in every item.
pub fn sentence() -> serde_json::Value {
    let pattern =
        r"^[^\s.,:;*#\[\]{}`]([^.。\n`]|\.+[a-z0-9_/)']|`[^`\n]*`|e\.g\. |i\.e\. )*[.。]?$";
    serde_json::json!({"type": "string", "pattern": pattern, "maxLength": 300})
}

/// Whether a prompt has to list `criterion`. A docstring's examples are shown with the code, and a
/// command with its result.
fn needs_listing(criterion: &Criterion) -> bool {
    match criterion.origin {
        Some(origin) => origin == Origin::Request,
        None => criterion.check.is_none(),
    }
}

/// The values that `intent.md` needs.
pub fn about(intent: &Intent) -> Value {
    // A writer names a criterion by its place in the intent, so those left out keep their numbers.
    let criteria: Vec<_> = (1..)
        .zip(&intent.success_criteria)
        .filter(|(_, criterion)| needs_listing(criterion))
        .map(|(number, criterion)| format!("{number}. {}", criterion.text))
        .collect();
    context! {
        intent,
        criteria,
        request => intent.request,
        notes => intent.notes(),
        restates => intent.understanding != intent.request,
    }
}

/// Fills in the prompt called `name`. A value that it needs and does not get is an error.
pub fn render(name: &str, values: Value) -> Result<String> {
    macro_rules! prompts {
        ($($name:literal),*) => { [$(($name, include_str!(concat!("../../prompts/", $name)))),*] };
    }
    static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
        let mut jinja = Environment::new();
        jinja.set_undefined_behavior(UndefinedBehavior::Strict);
        jinja.set_trim_blocks(true);
        let all = prompts![
            "system.md",
            "request.md",
            "intent.md",
            "understand.md",
            "work.md",
            "retry.md",
            "rewrite.md",
            "document.md",
            "place.md",
            "message.md",
            "confirm.md",
            "writers.md",
            "differences.md",
            "review.md",
            "deep_review.md",
            "risk.md",
            "other_agent.md",
            "other_agent_again.md"
        ];
        for (name, source) in all {
            jinja
                .add_template(name, source)
                .expect("the embedded prompts are valid");
        }
        jinja
    });
    let text = TEMPLATES
        .get_template(name)
        .and_then(|template| template.render(values));
    Ok(text
        .context(format!("fill in the prompt {name}"))?
        .trim_end()
        .into())
}
