//! A table keyed by SPIR-V id.

use super::binary::Id;
use super::error::{Result, malformed};

/// Room for these spares a small shader from growing the table.
const USUAL_ENTRIES: usize = 256;

/// Costs four bytes for each id without an entry, however large the entries are.
pub(super) struct IdMap<T> {
    /// One more than the position in `entries`; zero for none.
    slots: Vec<u32>,
    entries: Vec<T>,
}

impl<T> IdMap<T> {
    pub(super) fn new(bound: u32) -> Self {
        let entries = Vec::with_capacity((bound as usize).min(USUAL_ENTRIES));
        Self { slots: vec![0; bound as usize], entries }
    }

    fn position(&self, id: Id) -> Option<usize> {
        (*self.slots.get(id as usize)? as usize).checked_sub(1)
    }

    pub(super) fn get(&self, id: Id) -> Option<&T> {
        self.position(id).map(|position| &self.entries[position])
    }

    pub(super) fn get_mut(&mut self, id: Id) -> Option<&mut T> {
        self.position(id).map(|position| &mut self.entries[position])
    }

    /// Adds or replaces an entry.
    pub(super) fn insert(&mut self, id: Id, entry: T) -> Result<()> {
        match self.slots.get_mut(id as usize) {
            None => return Err(malformed(format_args!("%{id} is beyond the bound on ids"))),
            Some(slot @ 0) => {
                self.entries.push(entry);
                *slot = self.entries.len() as u32;
            }
            Some(slot) => self.entries[*slot as usize - 1] = entry,
        }
        Ok(())
    }
}
