//! Chooses where a model runs.

use candle_core::utils::{cuda_is_available, metal_is_available};

use super::file;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::model::settings::{Device, Settings};

/// A GPU that was asked for must work. One that is only tried gives way to the processor.
pub fn choose(wanted: Device, events: &Events) -> Result<candle_core::Device> {
    let (feature, is_built, opened) = match wanted {
        Device::Cpu => return Ok(candle_core::Device::Cpu),
        Device::Cuda(index) => (
            "cuda",
            cuda_is_available(),
            candle_core::Device::new_cuda(index),
        ),
        Device::Metal => ("metal", metal_is_available(), metal()),
        Device::Auto => {
            let built = [
                (cuda_is_available(), Device::Cuda(0)),
                (metal_is_available(), Device::Metal),
            ];
            let best = built
                .into_iter()
                .find(|(is_built, _)| *is_built)
                .map_or(Device::Cpu, |(_, gpu)| gpu);
            return choose(best, events).or_else(|error| {
                events.notice(format!("{error}; using the processor"));
                Ok(candle_core::Device::Cpu)
            });
        }
    };
    if !is_built {
        return Err(Error::input(format!(
            "git's agent.device asks for {feature}, and this git-agent was built without it"
        ))
        .hint(format!(
            "install it with `--features {feature}`, or set agent.device to auto"
        )));
    }
    opened.map_err(|cause| {
        Error::failure(format!("cannot use {feature}: {}", file::error(cause)))
            .hint("check the driver, or run `git config agent.device cpu`")
    })
}

/// Candle panics where there is no device, as in a virtual machine.
fn metal() -> candle_core::Result<candle_core::Device> {
    #[cfg(feature = "metal")]
    if candle_metal_kernels::metal::Device::system_default().is_none() {
        candle_core::bail!("this machine has no Metal device");
    }
    candle_core::Device::new_metal(0)
}

/// By default one for each physical core that this process may use.
pub fn threads(settings: &Settings) -> usize {
    let allowed = std::thread::available_parallelism().map_or(1, usize::from);
    settings
        .threads
        .unwrap_or_else(|| candle_core::utils::get_num_threads().min(allowed))
}
