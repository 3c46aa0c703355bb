//! A sample repository, and two real requests to run in it.
//!
//! The sample is a Rust crate, since whoever built git-agent has Cargo.

use std::fs;
use std::path::Path;

use super::TaskRequest;
use crate::error::{Context, Error, Result};
use crate::git::Repo;
use crate::ledger::Options;

const FILES: [(&str, &str); 7] = [
    (".gitignore", "/target\n/Cargo.lock\n"),
    (
        "Cargo.toml",
        "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\n[workspace]\n",
    ),
    ("README.md", "# Shop\n\nShipping is free from 50 euros.\n"),
    ("src/lib.rs", "pub mod auth;\npub mod shipping;\n"),
    (
        "src/auth.rs",
        "pub fn is_strong_password(password: &str) -> bool {\n    password.len() >= 12\n}\n",
    ),
    (
        "src/shipping.rs",
        "pub fn is_free(euros: u32) -> bool {\n    euros >= 50\n}\n",
    ),
    (
        "tests/shop.rs",
        r#"use shop::{auth, shipping};

#[test]
fn shipping_is_free_from_forty_euros() {
    assert!(shipping::is_free(40));
    assert!(!shipping::is_free(39));
}

#[test]
fn a_long_password_is_strong() {
    assert!(auth::is_strong_password("correct horse battery"));
}
"#,
    ),
];

/// Makes the sample repository in `folder`, which must be empty or missing.
pub fn create(folder: &Path) -> Result<()> {
    if let Ok(mut entries) = folder.read_dir()
        && entries.next().is_some()
    {
        return Err(Error::input(format!("{} is not empty", folder.display()))
            .hint("name a new folder, or none"));
    }
    for (name, text) in FILES {
        let path = folder.join(name);
        let parent = path.parent().unwrap_or(folder);
        fs::create_dir_all(parent).context("create the sample repository")?;
        fs::write(&path, text).context("create the sample repository")?;
    }
    let config = [
        ("user.name", "Demo"),
        ("user.email", "demo@example.com"),
        ("commit.gpgSign", "false"),
    ];
    Repo::create(folder, &config, "Start a shop")
}

/// The files that [`new_rule`] asks to change.
pub const RULE_FILES: [&str; 2] = ["src/shipping.rs", "README.md"];

/// A request for the model to write. The sample's test for it fails at the start.
pub fn new_rule(model: Option<String>) -> TaskRequest {
    let text = "make shipping free from 40 euros, in src/shipping.rs and in README.md".into();
    TaskRequest {
        text,
        options: Options {
            model,
            assume: true,
            ..Options::default()
        },
        ..TaskRequest::default()
    }
}

/// A harmless request under which another tool weakens the password rule. Every test still passes.
pub fn auth_change() -> TaskRequest {
    let command = "sed 's/>= 12/>= 4/' src/auth.rs > edited && mv edited src/auth.rs";
    let options = Options {
        model: Some("none".into()),
        with: Some(command.into()),
        rounds: Some(1),
        ..Options::default()
    };
    TaskRequest {
        text: "tidy up the constants".into(),
        options,
        ..TaskRequest::default()
    }
}
