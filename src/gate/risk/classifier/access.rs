//! Says what a clause has to do with who is asking, by its form and the names in it.

use super::rules::RULES;
use super::sensitive::{Signal, phrase_in};
use crate::lang::clauses::{Call, Clause, ClauseKind, Scope};
use crate::text;

/// The words of a piece of code, without a last `id`: `post.owner_id` ends in `owner`.
fn words(code: &str) -> Vec<String> {
    let mut words = text::words(code);
    if words
        .last()
        .is_some_and(|last| last == "id" || last == "pk")
    {
        words.pop();
    }
    words
}

/// Whether the code reads who is asking, as `request.project` and `currentUser` do.
pub fn names_asker(code: &str) -> bool {
    let rules = &RULES.access;
    let words = words(code);
    rules.askers.has_any(&words)
        || words.windows(2).any(|pair| {
            rules.holders.has(&pair[0])
                && (rules.people.has(&pair[1]) || rules.groups.has(&pair[1]))
        })
}

/// Whether the code's value is a person, or the group that the asker is in. A person's name is not.
fn is_party(code: &str) -> bool {
    let rules = &RULES.access;
    let Some(last) = words(code).pop() else {
        return false;
    };
    !code.starts_with('"')
        && (rules.people.has(&last)
            || rules.askers.has(&last)
            || rules.groups.has(&last) && names_asker(code))
}

/// Whether the code asks for somebody's rank, as `user.admin?` and `member.role` do.
fn names_rank(code: &str) -> bool {
    let rules = &RULES.access;
    let words = words(code);
    rules.ranks.has_any(&words)
        || words
            .windows(2)
            .any(|pair| rules.people.has(&pair[0]) && pair[1] == "role")
}

/// Whether a function of this name answers yes or no, or insists on a yes.
pub fn is_predicate(name: &str) -> bool {
    let words = text::words(name);
    let first = words.first().map_or("", String::as_str);
    name.ends_with('?') || RULES.access.predicates.has(first)
}

/// Whether a clause relates a person to something else: `doc.owner == user`, or `doc.shown_to?(user)`.
fn is_relation(clause: &Clause) -> bool {
    match &clause.kind {
        ClauseKind::Comparison {
            operands,
            has_literal,
        } => !has_literal && operands.iter().any(|operand| is_party(operand)),
        ClauseKind::Call(call) => is_predicate(&call.name) && is_given_party(call),
        _ => false,
    }
}

fn is_given_party(call: &Call) -> bool {
    call.arguments.iter().any(|argument| is_party(argument))
}

/// Whether a call is handed the request or a person, and so could decide by who is asking.
pub fn is_told_who_asks(call: &Call) -> bool {
    let mut arguments = call.arguments.iter();
    is_given_party(call) || arguments.any(|argument| RULES.access.holders.has(argument))
}

/// Whether a clause is a parameter that takes a person.
pub fn takes_party(clause: &Clause) -> bool {
    let name = clause.text.split([':', '=']).next().unwrap_or_default();
    matches!(clause.kind, ClauseKind::Parameter) && is_party(name)
}

/// Whether a clause is a condition with an arm that refuses or leaves.
pub fn turns_away(clause: &Clause) -> bool {
    refuses(clause) || !exits(clause).is_empty()
}

/// Those arms of a condition that leave the function.
pub fn exits(clause: &Clause) -> Vec<&String> {
    let ClauseKind::Condition { reactions } = &clause.kind else {
        return Vec::new();
    };
    let arms = reactions.iter();
    arms.filter(|arm| RULES.access.exits.has_any(&text::words(arm)))
        .collect()
}

/// Whether a clause is a condition with an arm that says that access is denied.
fn refuses(clause: &Clause) -> bool {
    let ClauseKind::Condition { reactions } = &clause.kind else {
        return false;
    };
    let mut arms = reactions.iter();
    arms.any(|arm| phrase_in(arm, Signal::Check).is_some())
}

/// Those of a definition's clauses that decide by who is asking.
pub fn guards<'c>(clauses: &[&'c Clause]) -> Vec<&'c Clause> {
    let mut relations = clauses.to_vec();
    relations.retain(|clause| is_relation(clause));
    let mut guards = Vec::new();
    for &clause in clauses {
        if !matches!(clause.kind, ClauseKind::Condition { .. }) {
            continue;
        }
        let condition = &clause.text;
        // The asker's settings decide many things, so merely reading one is not enough.
        if refuses(clause)
            || names_rank(condition)
            || phrase_in(condition, Signal::Check).is_some()
            || names_asker(condition) && turns_away(clause)
            || relations.iter().any(|it| condition.contains(&it.text))
        {
            guards.push(clause);
        }
    }
    let mut inputs = clauses.to_vec();
    inputs.retain(|clause| guards.iter().any(|guard| settles(clause, guard)));
    [guards, relations, inputs].concat()
}

/// Whether a clause sets a flag that `guard` turns people away by, as `allowed = True` may.
fn settles(clause: &Clause, guard: &Clause) -> bool {
    let ClauseKind::Assignment { target } = &clause.kind else {
        return false;
    };
    let mut terms = guard.text.split([' ', '!', '&', '|', '(', ')']);
    // The flag must be a term by itself. An object that is only looked into is no flag.
    let is_flag = !guard.text.contains(['=', '.', ',']) && terms.any(|term| term == target);
    is_flag && turns_away(guard)
}

/// The call, if a clause looks data up.
pub fn as_query(clause: &Clause) -> Option<&Call> {
    let ClauseKind::Call(call) = &clause.kind else {
        return None;
    };
    let name = text::words(&call.name);
    RULES.access.queries.has_any(&name).then_some(call)
}

/// Whether a part of a query selects by who may see a record, as `visibility="public"` does.
pub fn names_audience(condition: &str) -> bool {
    let field = condition.split_once(['=', ':']);
    field.is_some_and(|(field, _)| RULES.access.audiences.has_any(&text::words(field)))
}

/// The parts of a query that keep it to one person's or one group's data, or to what all may see.
pub fn filters(query: &Call) -> Vec<&str> {
    let rules = &RULES.access;
    let mut filters = Vec::new();
    // In `current_user.posts.where(…).first()`, only the innermost call counts.
    if names_asker(&query.receiver) && !query.receiver.contains('(') {
        filters.push(query.receiver.as_str());
    }
    for argument in &query.arguments {
        // A string is a key or a column, unless it is a condition in SQL.
        if argument.starts_with(['"', ':']) && !argument.contains('=') {
            continue;
        }
        // An object of conditions has one in each of its fields.
        for condition in argument.split(',') {
            let (field, _) = condition.split_once(['=', ':']).unwrap_or(("", ""));
            let field = words(field).pop().unwrap_or_default();
            if names_asker(condition)
                || names_audience(condition)
                || is_party(condition)
                || rules.people.has(&field)
                || rules.groups.has(&field)
            {
                filters.push(condition);
            }
        }
    }
    filters
}

/// Whether a function with these clauses turns some people away, or answers whether it should.
pub fn checks_access(name: &str, clauses: &[&Clause]) -> bool {
    // A view that is itself guarded by a decorator checks nothing for its caller.
    let mut body = clauses.to_vec();
    body.retain(|clause| clause.scope == Scope::Function);
    let guards = guards(&body);
    if guards.iter().any(|guard| turns_away(guard)) || is_predicate(name) && !guards.is_empty() {
        return true;
    }
    body.iter().any(|clause| match &clause.kind {
        ClauseKind::Call(call) => {
            phrase_in(&call.name, Signal::Check).is_some() || finds_own_or_fails(clause)
        }
        _ => false,
    })
}

/// Whether a clause looks for one thing among the asker's own, and fails on anyone else's.
fn finds_own_or_fails(clause: &Clause) -> bool {
    as_query(clause).is_some_and(|query| {
        let mut filters = filters(query).into_iter();
        RULES.access.strict_queries.has(&query.name.to_lowercase()) && filters.any(names_asker)
    })
}
