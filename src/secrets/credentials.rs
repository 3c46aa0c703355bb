//! Finds real credentials in a file. Unlike scrubbing, this must not go off on a placeholder, and it
//! gives the same answer on every machine, because the gate rests on it.

use std::collections::HashSet;

use super::formats::{self, Found};
use super::named;

/// A credential that a change adds.
pub struct Credential {
    /// What kind it is, such as "a GitHub token".
    pub name: &'static str,
    /// Counted from 1.
    pub line: usize,
}

/// The first credential that `after` has and `before` has not.
pub fn added_credential(before: &str, after: &str) -> Option<Credential> {
    let mut found = credentials(after);
    if found.is_empty() {
        return None;
    }
    let old: HashSet<_> = credentials(before)
        .into_iter()
        .map(|old| &before[old.range])
        .collect();
    found.retain(|new| !old.contains(&after[new.range.clone()]));
    let first = found.into_iter().min_by_key(|new| new.range.start)?;
    Some(Credential {
        name: first.name,
        line: after[..first.range.start].matches('\n').count() + 1,
    })
}

/// Whether the text has a token or a password that its form gives away, real or not.
pub fn holds_credential(text: &str) -> bool {
    !formats::tokens(text).is_empty() || !formats::url_passwords(text).is_empty()
}

fn credentials(text: &str) -> Vec<Found> {
    let mut found = formats::tokens(text);
    for range in formats::url_passwords(text) {
        if named::is_distinctive(&text[range.clone()]) && range.len() >= 8 {
            let name = "a password in a URL";
            found.push(Found { range, name });
        }
    }
    // Tests sign in with `hunter2` all day, so a name alone counts only before a random value.
    for range in named::values(text) {
        let value = &text[range.clone()];
        // A password's hash, a UUID and an address on a blockchain are random, and no credentials.
        let is_id = value.starts_with('$') || value.starts_with("0x") || named::is_uuid(value);
        if named::is_random(value) && !is_id {
            let name = "a key or password";
            found.push(Found { range, name });
        }
    }
    found.retain(|found| !is_dummy(&text[found.range.clone()]));
    found
}

/// Whether this has a token's form only to show that form, as manuals do.
fn is_dummy(token: &str) -> bool {
    /// No random token repeats one character this often.
    const RUN: usize = 8;
    let is_key = token.starts_with("-----");
    let has_run = token
        .as_bytes()
        .chunk_by(|left, right| left == right)
        .any(|run| run.len() >= RUN && run[0].is_ascii_alphanumeric());
    // A real private key may have such a run, as where base64 spells the zero bytes of its header.
    !is_key && (has_run || token.to_ascii_lowercase().contains("example"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BODY: &str = "q7Lm2Xv9Rt4Kp8Zs1Nd6Hb3Wc5Jf0Gy7Ua2E";

    #[test]
    fn a_new_credential_is_named_with_its_line() {
        for (line, name) in [
            (format!("export GH=ghp_{BODY}"), "a GitHub token"),
            (format!("\"api_key\": \"{BODY}\","), "a key or password"),
            (format!("db: pg://app:{BODY}@db/x"), "a password in a URL"),
        ] {
            let after = format!("one\r\ntwo\r\n{line}\r\n");
            let found = added_credential("one\n", &after).unwrap();
            assert_eq!((found.name, found.line), (name, 3));
            assert!(added_credential(&line, &after).is_none(), "it was there");
        }
    }

    #[test]
    fn placeholders_test_passwords_and_hashes_are_no_credentials() {
        for text in [
            "export GITHUB_TOKEN=<yours>".into(),
            format!("GITHUB_TOKEN=ghp_{}", "x".repeat(36)),
            concat!("AKIA", "IOSFODNN7EXAMPLE").into(),
            "login(password='hunter2')".into(),
            "token = s3Client.getS3Token()".into(),
            "const password = e2eTestUser1Password;".into(),
            "{\"ClientToken\": \"123e4567-e89b-12d3-a456-426614174000\"}".into(),
            "ENV GPG_KEY=A035C8C19219BA821ECEA86B64E628F8D684696D".into(),
            "postgres://postgres:postgres@localhost/app".into(),
            "postgres://{user}:{password}@{host}".into(),
            format!("password: \"$2b$12${BODY}\""),
            format!("integrity: sha512-{BODY}"),
            "cache_key = '9f86d081884c7d659a2feaa0c55ad015'".into(),
            "token = getAccessTokenForCurrentUser2(request)".into(),
        ] {
            let text: String = text;
            assert!(added_credential("", &text).is_none(), "{text}");
        }
    }
}
