//! Zeroed memory for weights and the cache.

use bytemuck::Pod;
use candle_core::Result;
use memmap2::MmapMut;

/// Memory straight from the system. It is aligned to a page, goes back when dropped, and asks for
/// huge pages, which spare a pass over gigabytes most of its address translations.
pub struct Buffer(MmapMut);

impl Buffer {
    pub fn new(bytes: usize) -> Result<Self> {
        let memory = MmapMut::map_anon(bytes)?;
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::HugePage);
        Ok(Self(memory))
    }

    pub fn copy(&self) -> Result<Self> {
        let mut copy = Self::new(self.0.len())?;
        copy.0.copy_from_slice(&self.0);
        Ok(copy)
    }

    /// The memory as a slice of `T`, whose size must divide its length.
    pub fn items<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }

    pub fn items_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
