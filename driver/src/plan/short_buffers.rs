//! Uniform buffers that are shorter than a robust shader takes for granted.
//!
//! Its threads do not check fixed offsets, so such a buffer is replaced by a copy with zeros after
//! it. No valid access needs that.

use super::schedule::Schedule;
use crate::error::Result;
use crate::list::{BindPoint, Bindings, Units};
use crate::resource::{GpuRange, Slot};
use crate::shader::Stage;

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
