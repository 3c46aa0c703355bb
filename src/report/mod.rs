//! Results as values, and their wording. No files, processes or clock.

pub mod agent_hook;
pub mod commit;
pub mod criteria;
#[cfg(feature = "web")]
mod detail;
pub mod doubts;
mod evidence;
mod export;
pub mod findings;
pub mod inbox;
mod insights;
mod intent;
mod landing;
pub mod markdown;
mod ratings;
mod replay;
mod review;
mod task;
pub mod uncovered;
mod verdict;
mod why;
pub mod writers;

use serde::Serialize;

pub use criteria::standings;
#[cfg(feature = "web")]
pub use detail::{ChangedFile, Detail, LineMark, LinePlace, Reviewable, ReviewedFile};
pub use export::{ReportFormat, export};
pub use insights::{Insights, since};
pub use intent::{intent, question, trace};
pub use landing::{Merge, MergeResult};
pub use ratings::{RatedCommit, Ratings, risk};
pub use replay::{Replay, ReplayedRun, ReplayedTurn, Rerun, RerunCheck};
pub use review::{Published, Reviewed, briefing};
pub use task::{Dropped, Listed, Listing, Summary};
pub use verdict::{
    blocker_message, blockers_for_agent, doubts_for_agent, fix_on_github, notices, review_flaw,
    verdict,
};
pub use why::{Attribution, Lines, ReviewSummary, Why};

use crate::record::{self, Tier};
use crate::text::one_line;

/// The most items that a section lists.
const MOST_LISTED: usize = 40;

/// What stands in place of a diff that cannot be shown as text.
pub const NO_PATCH: &str = "binary, or a submodule: not shown\n";

/// A title and a list under it, with one line for each item.
fn section(title: &str, items: &[String]) -> String {
    let mut text = format!("{title}:\n");
    for item in items.iter().take(MOST_LISTED) {
        text += &format!("- {}\n", one_line(item));
    }
    if items.is_empty() {
        text += "- nothing\n";
    } else if items.len() > MOST_LISTED {
        text += &format!("- and {} more\n", items.len() - MOST_LISTED);
    }
    text
}

/// A variant's word, as prose: `checks_failed` is "checks failed".
pub fn spoken(variant: impl Serialize) -> String {
    record::word(variant).replace('_', " ")
}

/// A tier with its meaning, as in "L2 (logic)".
pub fn tier(tier: Tier) -> String {
    let meaning = match tier {
        Tier::L0 => "docs",
        Tier::L1 => "presentation",
        Tier::L2 => "logic",
        Tier::L3 => "interfaces, data or dependencies",
        Tier::L4 => "auth, payments, secrets or CI",
    };
    format!("{tier} ({meaning})")
}
