//! How a user wants models to be run. These come from git's config, never from a repository's
//! files.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::error::{Error, Result};

/// How many megabytes of conversations stay on the disk, unless the user sets that.
#[cfg(feature = "model")]
const USUAL_PROMPT_CACHE: usize = 2000;

/// Where a local model is computed: git's `agent.device`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// A GPU if this build can use one, and otherwise the processor.
    #[default]
    Auto,
    Cpu,
    Cuda(usize),
    Metal,
}

/// The user's settings for models. `None` leaves a choice to the program.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub device: Device,
    /// How many threads compute a local model.
    pub threads: Option<usize>,
    /// A server's context, or a limit on that of a local model, in tokens.
    pub context: Option<usize>,
    /// How long one reply from a server may take.
    pub timeout: Option<Duration>,
    /// How many megabytes of a local model's conversations stay on the disk.
    pub prompt_cache: Option<usize>,
}

impl Settings {
    /// Reads the settings. `get` gives the value of a key in git's config.
    pub fn read(get: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let device = match get("agent.device") {
            Some(value) => parse_device(&value)?,
            None => Device::Auto,
        };
        let threads = read_number(&get, "agent.threads", 1..=1024)?;
        let context = read_number(&get, "agent.context", 1..=10_000_000)?;
        let seconds = read_number(&get, "agent.timeout", 1..=86_400)?;
        let prompt_cache = read_number(&get, "agent.promptCache", 0..=10_000_000)?;
        Ok(Self {
            device,
            threads,
            context,
            timeout: seconds.map(|seconds| Duration::from_secs(seconds as u64)),
            prompt_cache,
        })
    }

    /// The limit of the cache on the disk.
    #[cfg(feature = "model")]
    pub fn prompt_cache_bytes(&self) -> u64 {
        self.prompt_cache.unwrap_or(USUAL_PROMPT_CACHE) as u64 * 1_000_000
    }
}

fn parse_device(value: &str) -> Result<Device> {
    match value {
        "auto" => Ok(Device::Auto),
        "cpu" => Ok(Device::Cpu),
        "cuda" => Ok(Device::Cuda(0)),
        "metal" => Ok(Device::Metal),
        _ => match value.strip_prefix("cuda:").map(str::parse) {
            Some(Ok(index)) => Ok(Device::Cuda(index)),
            _ => Err(wrong_value(
                "agent.device",
                value,
                "auto, cpu, cuda, cuda:N or metal",
            )),
        },
    }
}

/// The number under `key`, if it is set. It must be one of `allowed`.
fn read_number(
    get: impl Fn(&str) -> Option<String>,
    key: &str,
    allowed: RangeInclusive<usize>,
) -> Result<Option<usize>> {
    let Some(value) = get(key) else {
        return Ok(None);
    };
    match value.parse() {
        Ok(number) if allowed.contains(&number) => Ok(Some(number)),
        _ => Err(wrong_value(
            key,
            &value,
            &format!("a number from {} to {}", allowed.start(), allowed.end()),
        )),
    }
}

fn wrong_value(key: &str, value: &str, wanted: &str) -> Error {
    Error::input(format!("git's {key} is `{value}`, and must be {wanted}")).hint(format!(
        "set it again with `git config {key} VALUE`, or unset it"
    ))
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
