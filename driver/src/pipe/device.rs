//! An open GPU, and what all its objects share.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use embla_compiler::abi::DebugOptions;
use embla_hw::GpuVa;
use embla_winsys::{Bo, BoFlags, BoHandle, Kernel, Requirements, Sharing};

use super::mappings::Mappings;
use super::memory::SLACK;
use super::pool::{Block, Pool, PoolKind};
use super::{Error, GpuInfo, Result};

/// Features that cost shader code, so that only a device that enables them pays.
#[derive(Clone, Copy, Debug, Default)]
pub struct DeviceOptions {
    pub robust_buffer_access: bool,
    pub robust_image_access: bool,
    pub sampler_anisotropy: bool,
    pub debug: DebugOptions,
    pub fallbacks: Fallbacks,
}

/// Ways round assumptions that a chip may prove wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fallbacks {
    /// Resolve in a pass of its own, and never on write-back.
    pub stored_samples: bool,
    /// One fragment job for each polygon list, however long it takes.
    pub whole_passes: bool,
    /// Shade a sparse draw's whole range of vertices, if a batch can hold it.
    pub whole_ranges: bool,
}

pub struct Device {
    pub(super) kernel: Arc<dyn Kernel>,
    pub(crate) sharing: Arc<Sharing>,
    gpu: GpuInfo,
    pub(super) options: DeviceOptions,
    pub(super) code: Arc<Pool>,
    pub(crate) data: Arc<Pool>,
    pub(super) scratch: Arc<Pool>,
    /// What empty buffers point at, since a clamped access still touches memory.
    sink: Block,
    /// One for each job slot: see [`Self::anchor`].
    anchors: [Bo; 2],
    pub(super) mappings: Arc<Mappings>,
    companion: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Device {
    pub fn new(kernel: Arc<dyn Kernel>, options: DeviceOptions) -> Result<Arc<Self>> {
        let gpu = GpuInfo::query(&*kernel)?;
        let data = Pool::new(&kernel, PoolKind::Data);
        let anchor = || Bo::new(&kernel, 1, BoFlags::NOEXEC).or(Err(Error::OutOfDeviceMemory));
        Ok(Arc::new(Self {
            gpu,
            options,
            code: Pool::new(&kernel, PoolKind::Code),
            scratch: Pool::new(&kernel, PoolKind::Scratch),
            sink: data.upload(&[0; SLACK as usize])?,
            data,
            anchors: [anchor()?, anchor()?],
            sharing: Sharing::new(&kernel),
            kernel,
            mappings: Arc::default(),
            companion: OnceLock::new(),
        }))
    }

    pub fn gpu(&self) -> &GpuInfo {
        &self.gpu
    }

    /// What the layer above keeps for as long as the device lives, made on first use.
    pub(crate) fn companion<T: Any + Default + Send + Sync>(&self) -> &T {
        let companion = self.companion.get_or_init(|| Box::<T>::default());
        companion.downcast_ref().expect("a device has one companion")
    }

    pub(crate) fn fallbacks(&self) -> Fallbacks {
        self.options.fallbacks
    }

    pub(super) fn sink(&self) -> GpuVa {
        self.sink.va()
    }

    /// The buffer that every submit to a slot lists.
    ///
    /// A job holds the GPU's address space only through the buffers that it lists, so with none the
    /// kernel would free it under a killed program's jobs. The kernel also orders all submits that
    /// list the same buffer, so the slots cannot share one. Source: Linux's `panfrost_ioctl_submit`,
    /// `panfrost_gem_open` and `panfrost_acquire_object_fences`.
    pub(super) fn anchor(&self, slot: Requirements) -> BoHandle {
        self.anchors[usize::from(slot == Requirements::FRAGMENT)].handle()
    }

    /// Gives the pools' spare memory and the mappings that nobody uses back to the kernel.
    pub(crate) fn trim(&self) {
        self.pools().into_iter().for_each(Pool::trim);
        self.mappings.clear();
    }

    /// A busy device keeps enough spare memory for its next frame, and an idle one hardly any.
    pub(super) fn set_busy(&self, is_busy: bool) {
        self.pools().into_iter().for_each(|pool| pool.set_busy(is_busy));
    }

    fn pools(&self) -> [&Pool; 3] {
        [&self.code, &self.data, &self.scratch]
    }
}
