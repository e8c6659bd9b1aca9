//! Images: layouts bound to memory.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use embla_hw::GpuVa;

use super::layout::{ImageLayout, Level};
use super::memory::{GpuRange, Memory};
use super::residency::Residency;

pub struct Image {
    layout: ImageLayout,
    memory: Arc<Memory>,
    offset: u64,
    pub(crate) residency: Option<Residency>,
}

impl Image {
    pub fn new(layout: ImageLayout, memory: &Arc<Memory>, offset: u64) -> Arc<Self> {
        Self::with_residency(layout, memory, offset, None)
    }

    /// An image of which sparse fetches find only the blocks that `residency` keeps.
    pub fn with_residency(
        layout: ImageLayout,
        memory: &Arc<Memory>,
        offset: u64,
        residency: Option<Residency>,
    ) -> Arc<Self> {
        Arc::new(Self { layout, memory: Arc::clone(memory), offset, residency })
    }

    pub fn layout(&self) -> &ImageLayout {
        &self.layout
    }

    pub(crate) fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }

    /// The address of one layer or slice, and the shape of its level.
    pub(crate) fn surface(
        &self,
        aspect: vk::ImageAspectFlags,
        level: u32,
        layer: u32,
    ) -> (GpuVa, Level) {
        let level = self.layout.level(aspect, level);
        let offset = self.offset + level.offset + level.layer_stride * u64::from(layer);
        (self.memory.va() + offset, level)
    }

    /// The bytes from the first of these layers or slices to the last, in one level of one plane.
    pub(crate) fn range(
        &self,
        aspect: vk::ImageAspectFlags,
        level: u32,
        layers: Range<u32>,
    ) -> GpuRange {
        let (va, level) = self.surface(aspect, level, layers.start);
        GpuRange { va, size: level.layer_stride * layers.len() as u64 }
    }
}
