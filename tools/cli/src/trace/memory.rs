//! The GPU's memory as a trace has told it so far.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use embla_hw::GpuVa;
use embla_hw::desc::Packed;
use embla_winsys::trace::Image;

const ADDRESS_LIMIT: u64 = 1 << 32;

#[derive(Default)]
pub(super) struct Memory {
    /// Each buffer's size and bytes, by its address.
    buffers: BTreeMap<u64, (u32, Image)>,
}

impl Memory {
    pub(super) fn create(&mut self, address: u64, size: u32) -> Result<()> {
        let end = address.saturating_add(size.into());
        ensure!(size > 0 && end <= ADDRESS_LIMIT, "the buffer at {address:#x} cannot exist");
        let before = self.buffers.range(..end).next_back();
        let overlaps = before.is_some_and(|(start, (size, _))| start + u64::from(*size) > address);
        ensure!(!overlaps, "the buffer at {address:#x} overlaps another");
        self.buffers.insert(address, (size, Image::default()));
        Ok(())
    }

    pub(super) fn free(&mut self, address: u64) -> Result<()> {
        self.buffers.remove(&address).map(drop).with_context(|| no_buffer(address))
    }

    pub(super) fn image(&self, buffer: u64) -> &Image {
        &self.buffers[&buffer].1
    }

    /// The address of the buffer that holds all these bytes, and their offset in it.
    pub(super) fn locate(&self, address: u64, len: usize) -> Option<(u64, usize)> {
        let (&start, &(size, _)) = self.buffers.range(..=address).next_back()?;
        let end = (address - start).checked_add(len as u64)?;
        (end <= size.into()).then_some((start, (address - start) as usize))
    }

    /// The bytes from an address to the end of its buffer.
    pub(super) fn room_at(&self, address: GpuVa) -> u64 {
        let rest = |(start, offset)| u64::from(self.buffers[&start].0) - offset as u64;
        self.locate(address.0, 0).map_or(0, rest)
    }

    pub(super) fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        let (start, offset) =
            self.locate(address, bytes.len()).with_context(|| no_buffer(address))?;
        self.buffers.entry(start).and_modify(|(_, image)| image.write(offset, bytes));
        Ok(())
    }

    pub(super) fn bytes(&self, address: GpuVa, len: usize) -> Option<Vec<u8>> {
        let (start, offset) = self.locate(address.0, len)?;
        let mut bytes = vec![0; len];
        self.image(start).read(offset, &mut bytes);
        Some(bytes)
    }

    pub(super) fn read<T: Packed>(&self, address: GpuVa) -> Option<T> {
        self.bytes(address, T::SIZE).map(|bytes| T::read(&bytes))
    }
}

fn no_buffer(address: u64) -> String {
    format!("no buffer is at {address:#x}")
}
