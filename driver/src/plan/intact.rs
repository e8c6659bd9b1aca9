//! The subresources that still hold what the queue last rendered to them.
//!
//! Vulkan makes an image's contents undefined far more often than anything overwrites them: most
//! attachments are discarded every frame. One that is intact keeps its AFBC headers and its
//! checksums through that.

use std::collections::BTreeMap;

use ash::vk;
use embla_hw::GpuVa;

use super::footprint::Footprint;
use crate::resource::{GpuRange, Stamp, Subresource};

/// Far more than a frame renders to; it only stops the record from growing for ever.
const MOST_ENTRIES: usize = 1 << 16;

/// The format and the samples of the tiles that checksums were taken of.
pub(super) type ChecksumKind = (vk::Format, u32);

/// The entries lie apart, and are found by their first byte.
#[derive(Default)]
pub(super) struct Intact(BTreeMap<GpuVa, Entry>);

struct Entry {
    end: GpuVa,
    stamp: Stamp,
    checksums: Option<ChecksumKind>,
}

impl Intact {
    /// Call after [`Self::forget`] has seen the work that writes it.
    pub(super) fn insert(&mut self, written: &Subresource, checksums: Option<ChecksumKind>) {
        if self.0.len() == MOST_ENTRIES {
            self.0.clear();
        }
        if let Some(stamp) = written.image.stamp() {
            let range = written.range();
            self.forget_range(range);
            self.0.insert(range.va, Entry { end: range.end(), stamp, checksums });
        }
    }

    pub(super) fn forget(&mut self, work: &Footprint) {
        if work.writes_pointers {
            self.0.clear();
        }
        work.writes.iter().for_each(|range| self.forget_range(range));
    }

    fn forget_range(&mut self, written: GpuRange) {
        while let Some((&start, entry)) = self.0.range(..written.end()).next_back()
            && entry.end > written.va
        {
            self.0.remove(&start);
        }
    }

    pub(super) fn contains(&self, subresource: &Subresource) -> bool {
        self.entry(subresource).is_some()
    }

    pub(super) fn checksums(&self, subresource: &Subresource) -> Option<ChecksumKind> {
        self.entry(subresource)?.checksums
    }

    fn entry(&self, subresource: &Subresource) -> Option<&Entry> {
        self.0.get(&subresource.range().va).filter(|it| Some(it.stamp) == subresource.image.stamp())
    }
}
