//! Chooses where a model runs.

use candle_core::utils::{cuda_is_available, metal_is_available};

use super::gguf;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::model::settings::Device;

/// A GPU that was asked for must work. One that is only tried gives way to the processor.
pub fn choose(wanted: Device, events: &Events) -> Result<candle_core::Device> {
    let (feature, is_built, opened) = match wanted {
        Device::Cpu => return Ok(candle_core::Device::Cpu),
        Device::Cuda(index) => ("cuda", cuda_is_available(), candle_core::Device::new_cuda(index)),
        Device::Metal => ("metal", metal_is_available(), candle_core::Device::new_metal(0)),
        Device::Auto => {
            let built = [(cuda_is_available(), Device::Cuda(0)), (metal_is_available(), Device::Metal)];
            let best = built.into_iter().find(|(is_built, _)| *is_built).map_or(Device::Cpu, |(_, gpu)| gpu);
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
        .hint(format!("install it with `--features {feature}`, or set agent.device to auto")));
    }
    opened.map_err(|cause| {
        Error::failure(format!("cannot use {feature}: {}", gguf::error(cause)))
            .hint("check the driver, or run `git config agent.device cpu`")
    })
}

/// By default one for each physical core that this process may use.
#[cfg(target_arch = "x86_64")]
pub fn threads(settings: &crate::model::settings::Settings) -> usize {
    let allowed = std::thread::available_parallelism().map_or(1, usize::from);
    settings.threads.unwrap_or_else(|| candle_core::utils::get_num_threads().min(allowed))
}
