//! Chooses where a model runs.

use candle_core::utils::{cuda_is_available, metal_is_available};

use super::file;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::model::settings::{Device, Settings};

/// Opens the device. A GPU that was asked for must work, and one that is only tried gives way to
/// the processor.
pub fn choose(wanted: Device, events: &Events) -> Result<candle_core::Device> {
    match wanted {
        Device::Cpu => Ok(candle_core::Device::Cpu),
        Device::Cuda(_) if !cuda_is_available() => Err(not_built("cuda")),
        Device::Cuda(index) => {
            candle_core::Device::new_cuda(index).map_err(|cause| unusable("cuda", cause))
        }
        Device::Metal if !metal_is_available() => Err(not_built("metal")),
        Device::Metal => open_metal().map_err(|cause| unusable("metal", cause)),
        Device::Auto => choose(best_built_in(), events).or_else(|error| {
            events.notice(format!("{error}; using the processor"));
            Ok(candle_core::Device::Cpu)
        }),
    }
}

/// The fastest kind of device that this build has code for.
fn best_built_in() -> Device {
    if cuda_is_available() {
        Device::Cuda(0)
    } else if metal_is_available() {
        Device::Metal
    } else {
        Device::Cpu
    }
}

fn not_built(feature: &str) -> Error {
    let message =
        format!("git's agent.device asks for {feature}, and this git-agent was built without it");
    let hint = format!("install it with `--features {feature}`, or set agent.device to auto");
    Error::input(message).hint(hint)
}

fn unusable(feature: &str, cause: candle_core::Error) -> Error {
    Error::failure(format!("cannot use {feature}: {}", file::error(cause)))
        .hint("check the driver, or run `git config agent.device cpu`")
}

/// Looks for a device first, since candle panics where there is none, as in a virtual machine.
fn open_metal() -> candle_core::Result<candle_core::Device> {
    #[cfg(feature = "metal")]
    if candle_metal_kernels::metal::Device::system_default().is_none() {
        candle_core::bail!("this machine has no Metal device");
    }
    candle_core::Device::new_metal(0)
}

/// Runs `work`, and then frees the objects that Metal has left to an autorelease pool. Without a
/// pool they would last as long as the thread.
pub fn releasing<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(feature = "metal")]
    return objc2::rc::autoreleasepool(|_| work());
    #[cfg(not(feature = "metal"))]
    work()
}

/// The free bytes on `device`, if it is a card with memory of its own.
#[cfg(feature = "cuda")]
pub fn card_memory(device: &candle_core::Device) -> Option<u64> {
    let stream = device.as_cuda_device().ok()?.cuda_stream();
    let (free, _total) = stream.context().mem_get_info().ok()?;
    Some(free as u64)
}

#[cfg(not(feature = "cuda"))]
pub fn card_memory(_: &candle_core::Device) -> Option<u64> {
    None
}

/// How many threads compute: by default, one for each physical core that this process may use.
pub fn threads(settings: &Settings) -> usize {
    let allowed = std::thread::available_parallelism().map_or(1, usize::from);
    settings
        .threads
        .unwrap_or_else(|| candle_core::utils::get_num_threads().min(allowed))
}
