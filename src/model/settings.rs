//! How a user wants models to be run. These come from git's config, never from a repository's files.

use std::time::Duration;

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// A GPU if this build can use one, and otherwise the processor.
    #[default]
    Auto,
    Cpu,
    Cuda(usize),
    Metal,
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub device: Device,
    pub threads: Option<usize>,
    /// In tokens: a server's context, or a limit on that of a local model.
    pub context: Option<usize>,
    /// For one reply from a server.
    pub timeout: Option<Duration>,
}

impl Settings {
    pub fn read(get: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let wrong = |key: &str, value: &str, wanted: &str| {
            Error::input(format!("git's {key} is `{value}`, and must be {wanted}")).hint(format!(
                "set it again with `git config {key} VALUE`, or unset it"
            ))
        };
        let number = |key: &str, most: usize| {
            let parse = |value: String| {
                let number = value
                    .parse()
                    .ok()
                    .filter(|number| (1..=most).contains(number));
                number.ok_or_else(|| wrong(key, &value, &format!("a number from 1 to {most}")))
            };
            get(key).map(parse).transpose()
        };
        let device = match get("agent.device").as_deref() {
            None | Some("auto") => Device::Auto,
            Some("cpu") => Device::Cpu,
            Some("cuda") => Device::Cuda(0),
            Some("metal") => Device::Metal,
            Some(other) => match other
                .strip_prefix("cuda:")
                .and_then(|index| index.parse().ok())
            {
                Some(index) => Device::Cuda(index),
                None => {
                    return Err(wrong(
                        "agent.device",
                        other,
                        "auto, cpu, cuda, cuda:N or metal",
                    ));
                }
            },
        };
        Ok(Self {
            device,
            threads: number("agent.threads", 1024)?,
            context: number("agent.context", 10_000_000)?,
            timeout: number("agent.timeout", 86_400)?
                .map(|seconds| Duration::from_secs(seconds as u64)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_value_is_named_with_its_key() {
        let read =
            |key: &str, value: &str| Settings::read(|asked| (asked == key).then(|| value.into()));
        assert_eq!(
            read("agent.device", "cuda:1").unwrap().device,
            Device::Cuda(1)
        );
        assert_eq!(read("agent.threads", "3").unwrap().threads, Some(3));
        for (key, value) in [
            ("agent.device", "gpu"),
            ("agent.threads", "0"),
            ("agent.timeout", "soon"),
        ] {
            assert!(
                read(key, value)
                    .unwrap_err()
                    .message
                    .contains(&format!("{key} is `{value}`"))
            );
        }
    }
}
