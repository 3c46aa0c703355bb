//! The built-in rules for a file's tier.

use crate::record::Tier;
use crate::text;

const SENSITIVE: [&str; 16] = [
    "auth",
    "authentication",
    "authorization",
    "oauth",
    "login",
    "password",
    "passwords",
    "permissions",
    "credentials",
    "secrets",
    "jwt",
    "payment",
    "payments",
    "billing",
    "checkout",
    "stripe",
];

/// Why no rule may lower this path below L4.
pub fn pinned(path: &str) -> Option<String> {
    (path.starts_with(".github/workflows/") || path == ".gitlab-ci.yml").then(|| "CI configuration".into())
}

pub fn classify<E>(
    path: &str,
    _contents: impl FnOnce() -> Result<Vec<Vec<u8>>, E>,
) -> Result<(Tier, String), E> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let words = text::words(path);
    let word = |list: &[&str]| words.iter().find(|word| list.contains(&word.as_str()));
    let manifests = ["Cargo.toml", "package.json", "pyproject.toml", "requirements.txt", "go.mod"];
    Ok(if ["md", "rst"].contains(&extension) || name == "LICENSE" {
        (Tier::L0, "documentation".into())
    } else if ["css", "scss", "png", "jpg", "svg", "po"].contains(&extension) {
        (Tier::L1, "a style, an image or a translation".into())
    } else if let Some(word) = word(&SENSITIVE) {
        (Tier::L4, format!("its path has the word `{word}`"))
    } else if manifests.contains(&name) || word(&["api", "migrations", "schema"]).is_some() {
        (Tier::L3, "an API, a data model or dependencies".into())
    } else {
        (Tier::L2, "logic".into())
    })
}

/// The tier that a request's words show, in English or Chinese.
pub fn request_tier(request: &str) -> Tier {
    let english = text::words(request).iter().any(|word| SENSITIVE.contains(&word.as_str()));
    let chinese = ["登录", "密码", "鉴权", "支付"].iter().any(|word| request.contains(word));
    if english || chinese { Tier::L4 } else { Tier::L0 }
}
