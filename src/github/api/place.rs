//! Finds a repository's address on GitHub, and the token for it, as `gh` does.

use std::process::{Command, Stdio};
use std::time::Duration;

use super::client::Client;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::workspace::Workspace;

/// Looks up the environment.
pub type Variables = fn(&str) -> Option<String>;

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub host: String,
    /// `owner/name`.
    pub repository: String,
}

impl Place {
    /// From a remote's URL, or from `[HOST/]OWNER/NAME`.
    fn parse(text: &str, host: &str) -> Option<Self> {
        let (authority, path) = match (text.split_once("://"), text.split_once(':')) {
            (Some((scheme, rest)), _) => {
                let (authority, path) = rest.split_once('/')?;
                // An SSH port is not the API's.
                (
                    if scheme.starts_with("http") {
                        authority
                    } else {
                        authority.split(':').next()?
                    },
                    path,
                )
            }
            (None, Some(parts)) => parts,
            (None, None) if text.matches('/').count() == 2 => text.split_once('/')?,
            (None, None) => (host, text),
        };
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
        let is_name = |name: &str| {
            !["", ".", ".."].contains(&name)
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        (!host.is_empty() && is_name(owner) && is_name(name)).then(|| Self {
            host,
            repository: format!("{owner}/{name}"),
        })
    }

    pub fn named(text: &str, host: &str) -> Result<Self> {
        Self::parse(text, host).ok_or_else(|| {
            Error::input(format!("`{text}` is no repository's name")).hint("write it as OWNER/NAME")
        })
    }

    /// GH_HOST names the host behind an SSH alias.
    pub fn of_remote(repo: &Repo, remote: &str, variables: Variables) -> Option<Self> {
        let place = repo
            .remote_urls(remote)
            .iter()
            .filter(|url| url.contains(':'))
            .find_map(|url| Self::parse(url, ""))?;
        let host = variables("GH_HOST")
            .filter(|_| place.host != "github.com")
            .unwrap_or(place.host);
        Some(Self { host, ..place })
    }

    fn is_hosted(&self) -> bool {
        self.host == "github.com" || self.host.ends_with(".ghe.com")
    }

    fn api(&self) -> String {
        if self.is_hosted() {
            format!("https://api.{}", self.host)
        } else {
            format!("https://{}/api/v3", self.host)
        }
    }

    /// A token for github.com goes to another host only if the environment names that host.
    pub fn token(&self, variables: Variables) -> Result<String> {
        let is_named = variables("GITHUB_API_URL")
            .or(variables("GH_HOST"))
            .is_some();
        let enterprise = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]
            .into_iter()
            .filter(|_| !self.is_hosted());
        let usual = ["GH_TOKEN", "GITHUB_TOKEN"]
            .into_iter()
            .filter(|_| self.is_hosted() || is_named);
        let names: Vec<_> = enterprise.chain(usual).collect();
        let of_gh = || {
            let output = Command::new("gh")
                .args(["auth", "token", "--hostname", &self.host])
                .stdin(Stdio::null())
                .output();
            let token =
                String::from_utf8(output.ok().filter(|output| output.status.success())?.stdout)
                    .ok()?;
            Some(token.trim().to_owned()).filter(|token| !token.is_empty())
        };
        names
            .iter()
            .find_map(|name| variables(name))
            .or_else(of_gh)
            .ok_or_else(|| {
                Error::input(format!("there is no token for {}", self.host)).hint(format!(
                    "set {}, or run `gh auth login --hostname {}`",
                    names[0], self.host
                ))
            })
    }

    pub fn client(
        &self,
        workspace: &Workspace,
        token: &str,
        variables: Variables,
    ) -> Result<Client> {
        let seconds = workspace
            .repo
            .config("agent.githubTimeout")
            .map_or(Ok(30), |value| {
                value.parse().ok().filter(|seconds| (1..=3600).contains(seconds)).ok_or_else(|| {
                Error::input(format!(
                    "git's agent.githubTimeout is `{value}`, and must be a number from 1 to 3600"
                ))
            })
            })?;
        let address = variables("GITHUB_API_URL").unwrap_or_else(|| self.api());
        Client::new(
            &address,
            token,
            Duration::from_secs(seconds),
            workspace.events().clone(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_remote_leads_to_its_api() {
        let api = |url| {
            Place::parse(url, "github.com")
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
        let variables: Variables = |name| (name == "GH_TOKEN").then(|| "secret".into());
        assert_eq!(
            Place::named("o/n", "github.com")
                .unwrap()
                .token(variables)
                .unwrap(),
            "secret"
        );
        assert!(
            Place::named("o/n", "other.invalid")
                .unwrap()
                .token(variables)
                .ok()
                .as_deref()
                != Some("secret")
        );
    }
}
