//! What is known to be secret, and how it is taken out of a text.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::formats::{self, starts_word};
use super::named::{self, SHORTEST_VALUE};
use crate::text::pattern;

const REDACTED: &str = "[redacted]";

/// Output is often cut short, so this much of a random secret's start or end is a secret too.
const FRAGMENT_BYTES: usize = 12;

/// How readily a piece of text is taken for a secret. Each case takes all that the one before does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strictness {
    /// For a path or an id: tokens, and the known secrets that no word could equal.
    Name,
    /// For code, which must still work: every known secret too.
    Code,
    /// For what people read: also whatever follows a name such as `password`.
    Prose,
}

/// The value of a secret that has been seen.
pub struct KnownSecret {
    pub value: String,
    /// No ordinary word or number could equal it.
    pub is_distinctive: bool,
}

pub struct Scrubber {
    pub known: Vec<KnownSecret>,
    /// Passwords that were seen in a URL. They may be too short to be hidden anywhere else.
    url_passwords: Vec<String>,
    /// Folders of this machine with their stand-ins, the longest first.
    folders: Vec<(String, &'static str)>,
    /// Commands that the repository already holds.
    public_commands: Vec<String>,
    /// The secrets that have been hidden from a model. A stand-in's number is its place here.
    masked: Vec<String>,
}

impl Scrubber {
    pub const fn new() -> Self {
        Self {
            known: Vec::new(),
            url_passwords: Vec::new(),
            folders: Vec::new(),
            public_commands: Vec::new(),
            masked: Vec::new(),
        }
    }

    pub fn learn_variable(&mut self, name: &str, value: &str) {
        if !named::is_secret_variable(name, value) {
            return;
        }
        self.learn_from_prose(value);
        // A variable such as `SSH_AUTH_SOCK` only says where the secret is.
        let is_place = value.starts_with('/') && Path::new(value).exists();
        let is_url = !formats::url_passwords(value).is_empty();
        if !is_place && !is_url && named::is_worth_hiding(name, value) {
            self.learn_value(value.trim());
        }
    }

    /// Learns from a private file of settings, in the syntax of `.env` or any other.
    pub fn learn_from_settings(&mut self, text: &str) {
        for (name, value) in dotenvy::from_read_iter(text.as_bytes()).flatten() {
            self.learn_variable(&name, &value);
        }
        self.learn_from_prose(text);
        // In a file, a value without quotes goes on past a space.
        for range in named::values(text) {
            if text[..range.start].ends_with('=') {
                let line = text[range.start..].lines().next().unwrap_or_default();
                self.learn_value(line.split(" #").next().unwrap_or(line).trim());
            }
        }
    }

    pub fn learn_from_prose(&mut self, text: &str) {
        for found in formats::tokens(text) {
            self.learn_value(&text[found.range]);
        }
        for range in named::values(text) {
            self.learn_value(&text[range]);
        }
        for range in formats::url_passwords(text) {
            let password = text[range].to_owned();
            self.learn_value(&password);
            if !self.url_passwords.contains(&password) {
                self.url_passwords.push(password);
            }
        }
    }

    fn learn_value(&mut self, value: &str) {
        let is_new = self.known.iter().all(|known| known.value != value);
        if is_new && value.len() >= SHORTEST_VALUE && !formats::is_placeholder(value) {
            self.known.push(KnownSecret {
                value: value.into(),
                is_distinctive: named::is_distinctive(value),
            });
        }
    }

    /// The known secrets that an ordinary word or number could equal.
    pub fn plain_values(&self) -> Vec<String> {
        let plain = self.known.iter().filter(|known| !known.is_distinctive);
        plain.map(|known| known.value.clone()).collect()
    }

    pub fn forget(&mut self, values: &[String]) {
        self.known.retain(|known| !values.contains(&known.value));
        self.url_passwords.retain(|known| !values.contains(known));
    }

    pub fn learn_folder(&mut self, folder: &Path, stand_in: &'static str) {
        let name = folder.to_string_lossy().trim_end_matches('/').to_owned();
        // The root folder's name is empty by now, and would match everywhere.
        if folder.is_absolute() && !name.is_empty() {
            self.folders.retain(|(known, _)| *known != name);
            self.folders.push((name, stand_in));
            self.folders
                .sort_by_key(|(known, _)| std::cmp::Reverse(known.len()));
        }
    }

    pub fn learn_public_command(&mut self, command: &str) {
        if !self.public_commands.iter().any(|known| known == command) {
            self.public_commands.push(command.into());
        }
    }

    pub fn scrub(&self, text: &str, strictness: Strictness) -> String {
        replace(text, &self.find(text, strictness), |_| REDACTED.into())
    }

    /// Returns `text` without secrets or this machine's folders. Only paths below the usual top
    /// folders go, since `/api/users` is more likely a route.
    pub fn clean(&self, text: &str) -> String {
        static SYSTEM_PATHS: LazyLock<Regex> = LazyLock::new(|| {
            paths_below("usr|opt|home|Users|root|tmp|var|private|nix|mnt|Library|rustc")
        });
        self.without_folders(&self.scrub(text, Strictness::Prose), &SYSTEM_PATHS)
    }

    pub fn clean_command(&self, command: &str) -> String {
        static LOCAL_PATHS: LazyLock<Regex> =
            LazyLock::new(|| paths_below("home|Users|root|tmp|var|private|mnt"));
        if self.public_commands.iter().any(|known| known == command) {
            return command.into();
        }
        self.without_folders(&self.scrub(command, Strictness::Prose), &LOCAL_PATHS)
    }

    fn without_folders(&self, text: &str, other_paths: &LazyLock<Regex>) -> String {
        if !text.contains('/') {
            return text.into();
        }
        let mut text = text.to_owned();
        for (folder, stand_in) in &self.folders {
            text = replace(&text, &places_of_folder(&text, folder), |_| {
                (*stand_in).into()
            });
        }
        other_paths.replace_all(&text, "${1}…/").into_owned()
    }

    pub fn mask(&mut self, text: &str) -> String {
        replace(text, &self.find(text, Strictness::Code), |secret| {
            let known = self.masked.iter().position(|known| known == secret);
            stand_in(known.unwrap_or_else(|| {
                self.masked.push(secret.into());
                self.masked.len() - 1
            }))
        })
    }

    pub fn unmask(&self, written: &str, file: &str) -> String {
        let mut text = written.to_owned();
        for (index, secret) in self.masked.iter().enumerate() {
            // Where the file has the stand-in's very text, the model may mean that text and not the
            // secret.
            if file.contains(secret) && !file.contains(&stand_in(index)) {
                text = text.replace(&stand_in(index), secret);
            }
        }
        text
    }

    pub fn stand_ins(&self) -> Vec<String> {
        (0..self.masked.len()).map(stand_in).collect()
    }

    /// The places of the secrets in `text`, in order and apart.
    fn find(&self, text: &str, strictness: Strictness) -> Vec<Range<usize>> {
        let mut places = self.find_as_written(text, strictness);
        // Markdown and JSON put backslashes into a secret.
        if text.contains('\\') {
            let offsets: Vec<_> = (0..text.len())
                .filter(|&at| text.as_bytes()[at] != b'\\')
                .collect();
            for place in
                self.find_as_written(&text.replace('\\', ""), strictness.min(Strictness::Code))
            {
                // Where the text as written has a secret, its end is known better there.
                let place = offsets[place.start]..offsets[place.end - 1] + 1;
                if places.iter().all(|known| known.start != place.start) {
                    places.push(place);
                }
            }
        }
        merged(places)
    }

    fn find_as_written(&self, text: &str, strictness: Strictness) -> Vec<Range<usize>> {
        let tokens = formats::tokens(text).into_iter();
        let mut places: Vec<_> = tokens.map(|found| found.range).collect();
        for place in formats::url_passwords(text) {
            // Tests and manuals are full of `user:pass@host`, which a model needs to read.
            let password = &text[place.clone()];
            if strictness == Strictness::Prose
                || named::is_distinctive(password)
                || self.url_passwords.iter().any(|known| known == password)
            {
                places.push(place);
            }
        }
        if strictness == Strictness::Prose {
            places.extend(named::values(text));
        }
        // A title or a slug may have changed a secret's case.
        let lower_case = text.to_ascii_lowercase();
        for known in &self.known {
            if known.is_distinctive {
                places.extend(places_of_distinctive(&lower_case, &known.value));
            } else if strictness > Strictness::Name {
                places.extend(places_of_word(text, &known.value));
            }
        }
        places
    }
}

fn stand_in(index: usize) -> String {
    format!("[redacted-{}]", index + 1)
}

/// Where a secret stands in a text in lower case, whole or cut at one end.
fn places_of_distinctive(text: &str, secret: &str) -> Vec<Range<usize>> {
    let may_be_cut = named::is_random(secret) && secret.is_ascii() && !secret.contains("://");
    let secret = secret.to_ascii_lowercase();
    if !may_be_cut {
        let whole = text.match_indices(&secret);
        return whole.map(|(at, _)| at..at + secret.len()).collect();
    }
    let mut places = Vec::new();
    // These slices are safe, since a random secret is longer than a fragment and this one is ASCII.
    for (start, _) in text.match_indices(&secret[..FRAGMENT_BYTES]) {
        let pairs = text[start..].bytes().zip(secret.bytes());
        places.push(start..start + pairs.take_while(|(a, b)| a == b).count());
    }
    for (at, _) in text.match_indices(&secret[secret.len() - FRAGMENT_BYTES..]) {
        let end = at + FRAGMENT_BYTES;
        let pairs = text[..end].bytes().rev().zip(secret.bytes().rev());
        places.push(end - pairs.take_while(|(a, b)| a == b).count()..end);
    }
    places
}

/// Where `word` stands by itself, and not as part of a longer one.
fn places_of_word(text: &str, word: &str) -> Vec<Range<usize>> {
    text.match_indices(word)
        .map(|(at, _)| at..at + word.len())
        .filter(|place| {
            starts_word(text, place.start)
                && !text[place.end..].starts_with(|c: char| c.is_ascii_alphanumeric())
        })
        .collect()
}

/// Where `folder` stands as the start of a path, and not inside another path or a longer name.
fn places_of_folder(text: &str, folder: &str) -> Vec<Range<usize>> {
    text.match_indices(folder)
        .map(|(at, _)| at..at + folder.len())
        .filter(|place| {
            !text[..place.start]
                .ends_with(|c: char| c.is_ascii_alphanumeric() || "_.~-".contains(c))
                && !text[place.end..]
                    .starts_with(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c))
        })
        .collect()
}

/// Matches the folders of an absolute path whose top folder is one of `tops`.
fn paths_below(tops: &str) -> Regex {
    pattern(&format!(
        r#"(^|[\s"'`(=:\[]|file://)/(?:{tops})/(?:[^\s"'`/]+/)*"#
    ))
}

fn merged(mut places: Vec<Range<usize>>) -> Vec<Range<usize>> {
    places.sort_by_key(|place| place.start);
    let mut merged: Vec<Range<usize>> = Vec::new();
    for place in places {
        match merged.last_mut() {
            Some(last) if place.start < last.end => last.end = last.end.max(place.end),
            _ => merged.push(place),
        }
    }
    merged
}

/// Returns `text` with each of `places`, which are in order and apart, replaced.
fn replace(text: &str, places: &[Range<usize>], mut with: impl FnMut(&str) -> String) -> String {
    let mut result = String::with_capacity(text.len());
    let mut copied_to = 0;
    for place in places {
        result += &text[copied_to..place.start];
        result += &with(&text[place.clone()]);
        copied_to = place.end;
    }
    result + &text[copied_to..]
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "q7Lm2Xv9Rt4Kp8Zs1Nd6";

    fn prose(scrubber: &Scrubber, text: &str) -> String {
        scrubber.scrub(text, Strictness::Prose)
    }

    #[test]
    fn secrets_and_local_paths_go_and_routes_stay() {
        let mut scrubber = Scrubber::new();
        scrubber.learn_variable("API_TOKEN", "hunter2hunter2");
        scrubber.learn_folder(Path::new("/home/ada"), "~");
        scrubber.learn_folder(Path::new("/home/ada/app"), ".");
        let text = format!(
            "hunter2hunter2 ghp_{} pg://u:pw@db File \"/home/ada/app/a.py\" /home/ada/b \
             /usr/lib/python3/case.py /api/users",
            "a".repeat(36)
        );
        assert_eq!(
            scrubber.clean(&text),
            "[redacted] [redacted] pg://u:[redacted]@db File \"./a.py\" ~/b …/case.py /api/users"
        );
    }

    #[test]
    fn a_secret_goes_however_it_is_pasted_and_is_then_known_without_its_name() {
        for (text, secret) in [
            ("mysql://root:@@@h/db", "S3cret@pw"),
            ("set: API_KEY=@@ in the client", KEY),
            ("DB_PASSWORD=@@", "swordfish"),
            ("DB_PASSWORD='@@'", "two words"),
            ("password: @@, then", "hunt3r2"),
            ("--password @@", "Hunter2025x"),
            ("**Password**: @@.", "hunter2026"),
            ("the password is @@", "my-secret-123"),
            ("Server=db;User Id=sa;Password=@@;", "Tr0ub4dor&3"),
            ("https://a.example/x?api_key=@@&page=2", KEY),
            ("-H 'Authorization: Bearer @@'", KEY),
            ("{\"clientSecret\": \"@@\"}", KEY),
            ("密码 password=@@，谢谢", KEY),
            ("数据库密码：@@，谢谢", "Mn5bV8cXz23"),
            ("the API key is @@", KEY),
            ("API key: @@", KEY),
            ("STRIPE_SECRET_KEY_PROD=@@", KEY),
            ("db_pass=@@", "Rf6tG9yHu34"),
            ("db_password=@@", "Winter_Sun24"),
            ("DB_PASSWORD=@@", "blue.horse.staple"),
            ("DB_PASSWORD = \"@@\"", "swordfish"),
            ("password: @@ and more", "Hj4;kP9wQz71"),
            ("authorization: bearer @@", KEY),
            ("api_key: str = \"@@\"", KEY),
            ("ENV API_TOKEN @@", KEY),
            ("<password>@@</password>", "Ws3eD6rFt78"),
            ("postgres://app:@@@db/x", "Ab3/xY9+kLm2Qw"),
        ] {
            let typed = text.replacen("@@", secret, 1);
            let mut scrubber = Scrubber::new();
            assert_eq!(prose(&scrubber, &typed), text.replacen("@@", REDACTED, 1));
            scrubber.learn_from_prose(&typed);
            assert_eq!(prose(&scrubber, &format!("use {secret}")), "use [redacted]");
        }
    }

    #[test]
    fn ordinary_code_hashes_and_uuids_come_through_whole() {
        for text in [
            "sorted(items, key=itemgetter(1))",
            "token = tokens[0]",
            "login(password=args.password2, auth=oauth2_scheme)",
            "SECRET_KEY=os.environ[\"SECRET_KEY\"]",
            "API_KEY=${API_KEY} TOKEN=$CI_TOKEN",
            "set PASSWORD_HASHER=argon2id and max_tokens=100000",
            "password: required",
            "the token is base64-encoded, and the API_KEY is 32-character long",
            "Unexpected token: 'utf-16' with max_token=100000",
            "USE_AUTH=enabled S3_KEY=report-2024.csv",
            "token = b64encode(sha256(s1+s2).digest())",
            "http://localhost:8080/users/ada@example.com",
            "the password is optional",
            "idempotency_key=550e8400-e29b-41d4-a716-446655440000",
            "CACHE_KEY=9f86d081884c7d659a2feaa0c55ad015a3bf4f1b",
            "revert 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b",
            "tests/test_auth.py::test_token::test_expires_in_1h",
            "sk-learn-model-selection-page hf_hub_download npm_config_registry",
            "f\"postgres://{user}:{password}@{host}\" git@example.com:a/b.git http://a:80/b@c",
        ] {
            let mut scrubber = Scrubber::new();
            scrubber.learn_from_prose(text);
            assert_eq!(prose(&scrubber, text), text);
        }
    }

    #[test]
    fn a_dot_env_file_is_read_as_people_write_it() {
        for line in [
            "API_KEY=@@ # staging",
            "export API_KEY=\"@@\"\r",
            "API_KEY = '@@'",
            "NAME=two words\nSTRIPE_KEY=@@",
            "GREETING=it's\nAPI_KEY=@@",
            "DATABASE_URL=postgres://app:@@@db/app",
            "DATABASE=Host=db;Password=@@;Port=1",
            "api_key: @@",
        ] {
            let mut scrubber = Scrubber::new();
            scrubber
                .learn_from_settings(&format!("DEBUG=verbose\n{}\n", line.replacen("@@", KEY, 1)));
            assert_eq!(
                prose(&scrubber, &format!("{KEY} verbose")),
                "[redacted] verbose",
                "{line}"
            );
        }
    }

    #[test]
    fn a_setting_that_is_only_about_a_secret_is_none_and_a_passphrase_is_one_whole() {
        let mut scrubber = Scrubber::new();
        scrubber.learn_from_settings(
            "PASSWORD_HASHER=argon2id\nAUTH_METHOD=password\nTOKEN_EXPIRY=604800\n\
             SMTP_PASS=correct horse battery # mail\n",
        );
        assert_eq!(
            prose(&scrubber, "argon2id password 604800, correct horse battery"),
            "argon2id password 604800, [redacted]"
        );
    }

    #[test]
    fn a_secret_is_found_when_it_is_cut_escaped_or_in_another_case() {
        let mut scrubber = Scrubber::new();
        scrubber.learn_variable("API_KEY", KEY);
        let text = format!(
            "{}… …{} {} ghp\\_{KEY}{KEY}",
            &KEY[..15],
            &KEY[6..],
            KEY.to_lowercase()
        );
        assert_eq!(
            prose(&scrubber, &text),
            "[redacted]… …[redacted] [redacted] [redacted]"
        );
    }

    #[test]
    fn a_models_edit_keeps_the_secrets_of_its_own_file_and_gets_no_other() {
        let mut scrubber = Scrubber::new();
        scrubber.learn_variable("API_KEY", "k3y9Xq27");
        let file = format!("HUB = 'ghp_{KEY}'\nlogin(password='hunter2')\n");
        assert_eq!(
            scrubber.mask(&format!("{file}k3y9Xq27")),
            "HUB = '[redacted-1]'\nlogin(password='hunter2')\n[redacted-2]"
        );
        assert_eq!(
            scrubber.unmask("[redacted-1] [redacted-2]", &file),
            format!("ghp_{KEY} [redacted-2]")
        );
    }

    #[test]
    fn a_known_secret_goes_from_any_text() {
        let pieces = [
            "password",
            "API_KEY",
            "=",
            ": ",
            "\"",
            "'",
            "\\",
            "é",
            "密",
            "://",
            "@",
            "ghp_",
            " ",
            "\n",
            "-----BEGIN ",
            "PRIVATE KEY-----",
            "--",
            "(",
            "/",
        ];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let mut parts: Vec<_> = (0..random.usize(..30))
                .map(|_| random.choice(pieces).unwrap())
                .collect();
            parts.insert(random.usize(..=parts.len()), KEY);
            let text = parts.concat();
            let mut scrubber = Scrubber::new();
            scrubber.learn_variable("API_KEY", KEY);
            scrubber.learn_from_settings(&text);
            assert!(!scrubber.clean(&text).contains(KEY), "{text}");
            assert!(!scrubber.mask(&text).contains(KEY), "{text}");
        }
    }
}
