//! Secrets that their form gives away: providers' tokens, private keys, and passwords in URLs.
//!
//! Every hook starts here, so tokens are found from a table of prefixes, which costs nothing to
//! compile.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

/// One provider's tokens: a prefix, and then a run of letters, digits and `marks`.
struct Format {
    /// What a person would call one, as in "the file has a GitHub token".
    name: &'static str,
    /// Separated by spaces.
    prefixes: &'static str,
    marks: &'static str,
    /// The fewest characters after the prefix.
    shortest: usize,
}

const fn format(
    name: &'static str,
    prefixes: &'static str,
    marks: &'static str,
    shortest: usize,
) -> Format {
    Format {
        name,
        prefixes,
        marks,
        shortest,
    }
}

#[rustfmt::skip]
const FORMATS: &[Format] = &[
    format("a GitHub token", "ghp_ gho_ ghu_ ghr_", "", 20),
    // An installation's token may be its app's id and a JWT.
    format("a GitHub token", "ghs_", "_.-", 20),
    format("a GitHub token", "github_pat_", "_", 20),
    format("a GitLab token", "glpat- gldt- glrt- glptt- glcbt- gloas-", "_.-", 20),
    format("a Hugging Face token", "hf_ api_org_", "", 20),
    format("an npm token", "npm_", "", 30),
    format("a PyPI token", "pypi-AgE", "_-", 40),
    format("a RubyGems token", "rubygems_", "", 48),
    format("a Docker token", "dckr_pat_ dckr_oat_", "_-", 24),
    format("a model provider's key", "sk-", "_-", 20),
    format("a model provider's key", "gsk_ xai- pplx- r8_", "", 36),
    format("a Stripe key", "sk_live_ rk_live_ sk_test_ rk_test_ whsec_", "", 16),
    format("a Square token", "sq0atp- sq0csp-", "_-", 22),
    format("a Shopify token", "shpat_ shpca_ shppa_ shpss_", "", 32),
    format("a Slack token", "xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp-", "-", 10),
    format("a Slack webhook", "hooks.slack.com/services/", "/", 40),
    format("a Discord webhook", "discord.com/api/webhooks/", "/_-", 60),
    format("an AWS key", "AKIA ASIA", "", 16),
    format("a Google key", "AIza", "_-", 35),
    format("a Google token", "ya29. GOCSPX-", "_.-", 24),
    format("a DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", "", 64),
    format("a Vault token", "hvs. hvb.", "_-", 24),
    format("a Doppler token", "dp.pt. dp.st.", "_.", 40),
    format("a Pulumi token", "pul-", "", 40),
    format("a Databricks token", "dapi", "", 32),
    format("a PlanetScale token", "pscale_tkn_ pscale_pw_", "_-", 32),
    format("a Supabase key", "sbp_ sb_secret_", "_-", 30),
    format("a SendGrid key", "SG.", "_.-", 60),
    format("a Sentry token", "sntrys_ sntryu_", "_+/=", 60),
    format("a Grafana token", "glc_ glsa_", "_+/=", 32),
    format("a Linear key", "lin_api_", "", 40),
    format("a Notion token", "ntn_", "", 40),
    format("a Postman key", "PMAK-", "-", 50),
    format("an Atlassian token", "ATATT3", "_=-", 100),
    format("an age key", "AGE-SECRET-KEY-1", "", 58),
    format(JWT, "eyJ", "_.-", 30),
];

const JWT: &str = "a JSON web token";

/// A secret's place in a text.
pub struct Found {
    pub range: Range<usize>,
    /// What kind of secret it is.
    pub name: &'static str,
}

/// Finds providers' tokens and private keys.
pub fn tokens(text: &str) -> Vec<Found> {
    static PREFIXES: LazyLock<(AhoCorasick, Vec<&Format>)> = LazyLock::new(|| {
        let mut prefixes = Vec::new();
        let mut formats = Vec::new();
        for format in FORMATS {
            for prefix in format.prefixes.split(' ') {
                prefixes.push(prefix);
                formats.push(format);
            }
        }
        let searcher = AhoCorasick::new(prefixes).expect("a few short prefixes");
        (searcher, formats)
    });
    let (searcher, formats) = &*PREFIXES;

    let mut found = private_keys(text);
    let mut read_to = 0;
    for prefix in searcher.find_iter(text) {
        if prefix.start() < read_to || !starts_word(text, prefix.start()) {
            continue;
        }
        let format = formats[prefix.pattern()];
        let rest = &text[prefix.end()..];
        let length = rest
            .find(|c: char| !c.is_ascii_alphanumeric() && !format.marks.contains(c))
            .unwrap_or(rest.len());
        // A full stop at the end belongs to the sentence.
        let body = rest[..length].trim_end_matches('.');
        read_to = prefix.end() + body.len();
        if format.accepts(body) {
            found.push(Found {
                range: prefix.start()..read_to,
                name: format.name,
            });
        }
    }
    found
}

impl Format {
    fn accepts(&self, body: &str) -> bool {
        if self.name == JWT && body.split('.').count() < 3 {
            return false;
        }
        // `sk-learn-model-selection-page` is a name. A token has a long run that is no word.
        let has_long_run = body
            .split(['_', '-', '.', '/'])
            .any(|piece| piece.len() >= 16 || piece.len() >= 8 && has_digit(piece));
        body.len() >= self.shortest && has_long_run
    }
}

pub fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}

/// Whether no letter or digit comes just before `at`. The `n` of an escaped newline is none.
pub fn starts_word(text: &str, at: usize) -> bool {
    match text.as_bytes()[..at] {
        [.., b'\\', b'n' | b'r' | b't'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}

/// Finds the blocks that hold a private key, from the header to the footer or to where they are cut.
fn private_keys(text: &str) -> Vec<Found> {
    /// A line of a key has 64 characters or more, and code that only names the header has no such run.
    const SHORTEST_RUN: usize = 40;
    /// Room for the header of an encrypted key, and for the quotes of a string in code.
    const REACH: usize = 200;

    let mut found: Vec<Found> = Vec::new();
    for (start, _) in text.match_indices("-----BEGIN ") {
        if found.last().is_some_and(|last| start < last.range.end) {
            continue;
        }
        let opening = &text[start..text.floor_char_boundary(start + REACH)];
        let header = opening[5..].split("-----").next().unwrap_or_default();
        let has_body = opening
            .split(|c: char| !c.is_ascii_alphanumeric() && !"+/".contains(c))
            .any(|run| run.len() >= SHORTEST_RUN);
        if !header.contains("PRIVATE KEY") || !has_body {
            continue;
        }
        let footer = format!("-----{}-----", header.replacen("BEGIN", "END", 1));
        let end = text[start..]
            .find(&footer)
            .map_or(text.len(), |at| start + at + footer.len());
        found.push(Found {
            range: start..end,
            name: "a private key",
        });
    }
    found
}

/// Finds the passwords of URLs such as `postgres://user:password@host`.
pub fn url_passwords(text: &str) -> Vec<Range<usize>> {
    const LONGEST_LOGIN: usize = 1024;
    let mut found = Vec::new();
    for (at, separator) in text.match_indices("://") {
        let start = at + separator.len();
        let url = text[start..text.floor_char_boundary(start + LONGEST_LOGIN)]
            .split(|c: char| c.is_whitespace() || "\"'`".contains(c))
            .next()
            .unwrap_or_default();
        if let Some(login) = login_of(url)
            && let Some((user, password)) = login.split_once(':')
            && !is_placeholder(password)
        {
            found.push(start + user.len() + 1..start + login.len());
        }
    }
    found
}

/// The `user:password` at the start of a URL that has lost its scheme. People leave an `@` or a `/`
/// in a password unescaped.
fn login_of(url: &str) -> Option<&str> {
    let first_at = url.find('@')?;
    let (user, rest) = url[..first_at].split_once(':')?;
    // In `host:8080/users/ada@example.com`, what follows the colon is a port and a path.
    let has_port = rest.split_once('/').is_some_and(|(port, _)| {
        port.bytes().all(|byte| byte.is_ascii_digit()) || is_placeholder(port)
    });
    if user.contains(['/', '[']) || has_port {
        return None;
    }
    let host_end = url[first_at..]
        .find('/')
        .map_or(url.len(), |at| first_at + at);
    url[..host_end].rsplit_once('@').map(|(login, _host)| login)
}

/// Whether this only stands for a value, as `${PASSWORD}`, `<yours>` and `***` do.
pub fn is_placeholder(value: &str) -> bool {
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || !name.contains(|c: char| c.is_ascii_lowercase())
    });
    let is_format = ["%s", "%("].iter().any(|start| value.starts_with(start));
    is_variable
        || is_format
        || value.starts_with(['{', '<', '['])
        || value.starts_with("#{")
        || !value.contains(char::is_alphanumeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_body(random: &mut fastrand::Rng, length: usize) -> String {
        (0..length).map(|_| random.alphanumeric()).collect()
    }

    #[test]
    fn each_format_is_found_whole_among_other_text() {
        let mut random = fastrand::Rng::with_seed(1);
        for format in FORMATS.iter().filter(|format| format.name != JWT) {
            for prefix in format.prefixes.split(' ') {
                let body = random_body(&mut random, format.shortest.max(20));
                let token = format!("{prefix}{body}");
                let text = format!("é \"a\\n{token}\", then {token}.");
                let found: Vec<_> = tokens(&text)
                    .into_iter()
                    .map(|found| &text[found.range])
                    .collect();
                assert_eq!(found, [&token, &token]);
            }
        }
    }

    #[test]
    fn an_installation_token_is_found_with_its_jwt() {
        let mut random = fastrand::Rng::with_seed(2);
        let jwt = [20, 60, 43].map(|length| random_body(&mut random, length));
        for token in [
            format!("ghs_123456_eyJ{}", jwt.join(".")),
            format!("eyJ{}", jwt.join(".")),
        ] {
            assert_eq!(tokens(&token)[0].range, 0..token.len());
        }
    }

    #[test]
    fn a_key_is_found_and_code_that_names_its_header_is_not() {
        let header = concat!("-----BEGIN RSA PRIVATE", " KEY-----");
        let footer = header.replace("BEGIN", "END");
        let key = format!("{header}\n{}\n{footer}", "Ab3/".repeat(16));
        assert_eq!(tokens(&format!("{key}\nmore"))[0].range, 0..key.len());
        assert!(
            tokens(&format!(
                "if text.startswith('{header}'):\n    load(text)\n"
            ))
            .is_empty()
        );
    }
}
