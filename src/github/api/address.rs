//! Finds a repository's address on GitHub, and the token for it, as `gh` does.

use std::process::{Command, Stdio};
use std::time::Duration;

use super::client::RestClient;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::text;
use crate::workspace::Workspace;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Looks up a variable of the environment.
pub type EnvLookup = fn(&str) -> Option<String>;

/// Where a repository is: on github.com, or on an Enterprise host.
#[derive(Clone, Debug, PartialEq)]
pub struct RepoAddress {
    pub host: String,
    /// The repository, as `owner/name`.
    pub repository: String,
}

impl RepoAddress {
    /// Reads a remote's URL, or `[HOST/]OWNER/NAME`.
    fn parse(text: &str, default_host: &str) -> Option<Self> {
        let (authority, path) = split_authority(text, default_host)?;
        // What stands before an `@` is a user name, and perhaps a password.
        let host = authority
            .rsplit('@')
            .next()?
            .trim_start_matches("ssh.")
            .trim_start_matches("www.")
            .to_lowercase();
        let (owner, name) = path
            .trim_matches('/')
            .trim_end_matches(".git")
            .split_once('/')?;
        if host.is_empty() || !is_name(owner) || !is_name(name) {
            return None;
        }
        Some(Self {
            host,
            repository: format!("{owner}/{name}"),
        })
    }

    /// Reads a repository's name as a user has given it.
    pub fn named(text: &str, default_host: &str) -> Result<Self> {
        Self::parse(text, default_host).ok_or_else(|| {
            Error::input(format!("`{text}` is no repository's name")).hint("write it as OWNER/NAME")
        })
    }

    /// Finds the repository that a git remote points to.
    pub fn of_remote(repo: &Repo, remote: &str, variables: EnvLookup) -> Option<Self> {
        // Without a colon it is a local path, which could pass for `HOST/OWNER/NAME`.
        let mut address = repo
            .remote_urls(remote)
            .iter()
            .filter(|url| url.contains(':'))
            .find_map(|url| Self::parse(url, ""))?;
        // GH_HOST names the host behind an SSH alias.
        if address.host != "github.com"
            && let Some(host) = variables("GH_HOST")
        {
            address.host = host;
        }
        Some(address)
    }

    /// Whether GitHub itself runs the host, as opposed to an Enterprise Server.
    fn is_hosted(&self) -> bool {
        self.host == "github.com" || self.host.ends_with(".ghe.com")
    }

    /// Returns the base URL of the host's REST API.
    fn api(&self) -> String {
        if self.is_hosted() {
            format!("https://api.{}", self.host)
        } else {
            format!("https://{}/api/v3", self.host)
        }
    }

    /// Finds the token for this host in the environment, or else asks `gh` for it.
    pub fn token(&self, variables: EnvLookup) -> Result<String> {
        let mut names = Vec::new();
        if !self.is_hosted() {
            names.extend(["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]);
        }
        // A token for github.com goes to another host only if the environment names that host.
        let is_host_named = variables("GITHUB_API_URL").is_some() || variables("GH_HOST").is_some();
        if self.is_hosted() || is_host_named {
            names.extend(["GH_TOKEN", "GITHUB_TOKEN"]);
        }
        let host = &self.host;
        let token = names.iter().find_map(|name| variables(name));
        token.or_else(|| token_of_gh(host)).ok_or_else(|| {
            let name = names[0];
            Error::input(format!("there is no token for {host}")).hint(format!(
                "set {name}, or run `gh auth login --hostname {host}`"
            ))
        })
    }

    /// Makes a client for this host's API, or for the one that `GITHUB_API_URL` names.
    pub fn client(
        &self,
        workspace: &Workspace,
        token: &str,
        variables: EnvLookup,
    ) -> Result<RestClient> {
        let timeout = timeout(&workspace.repo)?;
        let url = variables("GITHUB_API_URL").unwrap_or_else(|| self.api());
        RestClient::new(&url, token, timeout, workspace.events().clone())
    }
}

/// Splits an address into `[USER@]HOST` and the path on that host.
fn split_authority<'a>(text: &'a str, default_host: &'a str) -> Option<(&'a str, &'a str)> {
    if let Some((scheme, rest)) = text.split_once("://") {
        let (authority, path) = rest.split_once('/')?;
        if scheme.starts_with("http") {
            return Some((authority, path));
        }
        // An SSH port is not the API's.
        return Some((authority.split(':').next()?, path));
    }
    // This is SSH's short form, as in `git@github.com:owner/name`.
    if let Some(parts) = text.split_once(':') {
        return Some(parts);
    }
    if text.matches('/').count() == 2 {
        return text.split_once('/');
    }
    Some((default_host, text))
}

/// Whether `name` can be an owner or a repository, and so is safe in the path of a URL.
fn is_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Asks `gh` for its token, if it is installed and logged in to `host`.
fn token_of_gh(host: &str) -> Option<String> {
    let output = Command::new("gh")
        .args(["auth", "token", "--hostname", host])
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let token = text::decode(&output.stdout).trim().to_owned();
    (output.status.success() && !token.is_empty()).then_some(token)
}

/// Reads from git's configuration how long one call may take.
fn timeout(repo: &Repo) -> Result<Duration> {
    let Some(value) = repo.config("agent.githubTimeout") else {
        return Ok(DEFAULT_TIMEOUT);
    };
    match value.parse::<u64>() {
        Ok(seconds @ 1..=3600) => Ok(Duration::from_secs(seconds)),
        _ => Err(Error::input(format!(
            "git's agent.githubTimeout is `{value}`, and must be a number from 1 to 3600"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_remote_leads_to_its_api() {
        let api = |url| {
            RepoAddress::parse(url, "github.com")
                .map(|place| format!("{}/{}", place.api(), place.repository))
        };
        for url in [
            "git@github.com:o/n.git",
            "https://x:t@GitHub.com/o/n/",
            "ssh://git@ssh.github.com:443/o/n",
            "o/n",
        ] {
            assert_eq!(api(url).unwrap(), "https://api.github.com/o/n");
        }
        assert_eq!(
            api("https://git.corp:8443/o/n.git").unwrap(),
            "https://git.corp:8443/api/v3/o/n"
        );
        assert_eq!(
            api("acme.ghe.com/o/n").unwrap(),
            "https://api.acme.ghe.com/o/n"
        );
        assert!(
            ["file:///o/n", "https://gitlab.com/a/b/c", "o/..", "o/n?x"]
                .map(api)
                .iter()
                .all(Option::is_none)
        );
    }

    #[test]
    fn a_token_for_github_is_not_sent_to_a_host_that_only_a_remote_names() {
        let variables: EnvLookup = |name| (name == "GH_TOKEN").then(|| "secret".into());
        assert_eq!(
            RepoAddress::named("o/n", "github.com")
                .unwrap()
                .token(variables)
                .unwrap(),
            "secret"
        );
        assert!(
            RepoAddress::named("o/n", "other.invalid")
                .unwrap()
                .token(variables)
                .ok()
                .as_deref()
                != Some("secret")
        );
    }
}
