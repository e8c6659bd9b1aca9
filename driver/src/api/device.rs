//! A logical device: an address space on the GPU.

use std::sync::Arc;
use std::time::Duration;

use ash::{prelude::VkResult, vk};
use embla_winsys::Kernel;

use super::freed::Freed;
use super::heap::Heap;
use super::physical_device::CacheHeader;
use super::sync::Monitor;
use super::{Features, PhysicalDevice, SyncPoint};
use crate::pipe;

pub struct Device {
    pub(super) pipe: Arc<pipe::Device>,
    pub(super) monitor: Arc<Monitor>,
    pub(super) heap: Arc<Heap>,
    pub(super) freed: Arc<Freed>,
    pub(super) cache_header: CacheHeader,
}

impl Device {
    pub fn new(physical: &PhysicalDevice, features: &Features) -> VkResult<Self> {
        if let Some(name) = features.first_missing_from(&physical.features()) {
            log::warn!("the device lacks the feature {name}");
            return Err(vk::Result::ERROR_FEATURE_NOT_PRESENT);
        }
        let kernel = (physical.adapter.open)().and_then(|kernel| physical.debug.watch(kernel));
        let kernel = kernel.map_err(|error| {
            log::error!("cannot open the GPU: {error}");
            vk::Result::ERROR_INITIALIZATION_FAILED
        })?;
        let options = pipe::DeviceOptions {
            robust_buffer_access: features.robust_buffer_access != 0,
            robust_image_access: features.robust_image_access != 0,
            sampler_anisotropy: features.sampler_anisotropy != 0,
            debug: physical.debug.compiler,
            fallbacks: physical.debug.fallbacks,
        };
        let pipe = pipe::Device::new(kernel, options)?;
        let monitor = Arc::new(Monitor::default());
        let (freed, cache_header) = (Freed::new(&monitor), physical.cache_header());
        log::info!("a device on the {}", physical.name());
        Ok(Self { pipe, monitor, heap: physical.heap.clone(), freed, cache_header })
    }

    pub fn pipe(&self) -> &Arc<pipe::Device> {
        &self.pipe
    }

    pub(super) fn kernel(&self) -> &Arc<dyn Kernel> {
        self.pipe.sharing.kernel()
    }

    /// Fails once the device is lost.
    pub fn health(&self) -> VkResult<()> {
        self.monitor.check()
    }

    pub fn is_reached(&self, point: &SyncPoint) -> VkResult<bool> {
        self.monitor.check().map(|()| point.is_reached())
    }

    /// Waits for all of `points`, or for any.
    pub fn wait(&self, points: &[SyncPoint], all: bool, timeout: Duration) -> VkResult<()> {
        self.monitor.wait_for(points, all, timeout)
    }

    /// Signals from the host.
    pub fn signal(&self, point: &SyncPoint) {
        self.monitor.signal(std::slice::from_ref(point));
    }
}
