//! Buffers that are shorter than a robust draw or dispatch takes for granted.
//!
//! Threads do not check fixed offsets in uniform buffers, and the tiler checks no index buffer, so
//! such a buffer is replaced by a copy with zeros after it. No valid access needs that.

use super::bound::Bound;
use super::pass::PassPlanner;
use super::request::Request;
use super::schedule::Schedule;
use crate::error::Result;
use crate::list::{BindPoint, Bindings, Units};
use crate::resource::{Bounds, BufferSlice, GpuRange, Memory, Slot};
use crate::shader::Stage;

/// More zeros than this would only repeat primitives of one vertex.
const MOST_ABSENT_INDICES: u32 = 1 << 16;

impl PassPlanner<'_> {
    /// A copy of a draw's indices, if it reads zeros for some that a buffer lacks. `request` then
    /// speaks of the copy. Other draws simply end where their indices do.
    pub(super) fn pad_indices(
        &mut self,
        bound: &Bound,
        request: &mut Request,
    ) -> Result<Option<(BufferSlice, u8)>> {
        let (buffer, bytes) = bound.bindings.index_buffer.unzip();
        let (bytes, size) = (bytes.unwrap_or(4), buffer.map_or(0, |buffer| buffer.size));
        let present = ((size / u64::from(bytes)) as u32).saturating_sub(request.first);
        let reads_zeros = buffer.is_none() || bound.program().bounds == Bounds::Robust2;
        if !(request.indexed && reads_zeros && present < request.count) {
            return Ok(None);
        }
        let count = request.count.min(present + MOST_ABSENT_INDICES);
        let in_bytes = |indices: u32| u64::from(indices) * u64::from(bytes);
        let device = &self.schedule.device;
        let copy = device.persist(|| Memory::new(device, in_bytes(count)))?;
        if let Some(BufferSlice { memory, offset, .. }) = buffer.filter(|_| present > 0) {
            let mut indices = vec![0; in_bytes(present) as usize];
            self.schedule.read(
                memory,
                offset + in_bytes(request.first),
                Units::READBACK,
                &mut indices,
            )?;
            copy.write(0, &indices)?;
        }
        (request.first, request.count) = (0, count);
        Ok(Some((BufferSlice::whole(&copy), bytes)))
    }
}

impl Schedule {
    pub(super) fn pad_short_buffers<'a>(
        &mut self,
        bindings: &mut Bindings,
        point: BindPoint,
        stages: impl Iterator<Item = &'a Stage>,
    ) -> Result<()> {
        bindings.padded.clear();
        for stage in stages {
            for &(slot, least) in &stage.least_sizes {
                let sets = &bindings.sets[point as usize];
                if sets.descriptor(slot).buffer.size.next_multiple_of(16) < least.into() {
                    let range = sets.buffer(slot, self.device.sink());
                    self.pad(&mut bindings.padded, (slot, range), least as usize)?;
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn pad(
        &mut self,
        padded: &mut Vec<(Slot, Vec<u8>)>,
        (slot, range): (Slot, GpuRange),
        least: usize,
    ) -> Result<()> {
        if let Some((_, bytes)) = padded.iter_mut().find(|(known, _)| *known == slot) {
            bytes.resize(least.max(bytes.len()), 0);
            return Ok(());
        }
        let mut bytes = vec![0; least];
        match self.device.address_map.find(range) {
            Some(it) => {
                self.read(&it.memory, it.offset, Units::all(), &mut bytes[..range.size as usize])?;
            }
            None if range.size == 0 => {}
            // It is an inline uniform block, which robust access does not cover.
            None => return Ok(()),
        }
        padded.push((slot, bytes));
        Ok(())
    }
}
