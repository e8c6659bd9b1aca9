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
    /// `None` once it has been overwritten, most likely by a pass that will renew it.
    stamp: Option<Stamp>,
    checksums: Option<ChecksumKind>,
}

impl Intact {
    /// Call after [`Self::forget`] has seen the work that writes it.
    pub(super) fn insert(&mut self, written: &Subresource, checksums: Option<ChecksumKind>) {
        let (range, stamp @ Some(_)) = (written.range(), written.image.stamp()) else { return };
        let entry = Entry { end: range.end(), stamp, checksums };
        if let Some(old) = self.0.get_mut(&range.va).filter(|old| old.end == entry.end) {
            *old = entry;
            return;
        }
        if self.0.len() == MOST_ENTRIES {
            self.0.clear();
        }
        self.remove(range);
        self.0.insert(range.va, entry);
    }

    pub(super) fn forget(&mut self, work: &Footprint) {
        if work.writes_pointers {
            self.0.clear();
        }
        for written in work.writes.iter() {
            match self.0.get_mut(&written.va).filter(|entry| entry.end == written.end()) {
                Some(entry) => entry.stamp = None,
                None => self.remove(written),
            }
        }
    }

    fn remove(&mut self, range: GpuRange) {
        while let Some((&start, entry)) = self.0.range(..range.end()).next_back()
            && entry.end > range.va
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
        let stamp = subresource.image.stamp()?;
        self.0.get(&subresource.range().va).filter(|entry| entry.stamp == Some(stamp))
    }
}
