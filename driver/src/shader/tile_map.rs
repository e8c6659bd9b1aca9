//! Where a subpass finds its attachments in a tile buffer that it shares with others.

use std::sync::Arc;

use embla_compiler::abi::TileInput;

use crate::resource::limits::{COLOR_TARGETS, TILE_SLOTS};

/// A pass without one has each location in the slot of that number, and reads its input attachments
/// as textures.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TileMap {
    /// The slot of each location that has an attachment.
    pub(crate) slots: [Option<u8>; COLOR_TARGETS],
    /// By input attachment index.
    pub(crate) inputs: [Option<TileInput>; TILE_SLOTS],
}

impl TileMap {
    /// `None` where a pass needs none.
    pub(crate) fn unless_plain(self) -> Option<Arc<Self>> {
        let in_place =
            (0..).zip(self.slots).all(|(location, slot)| slot.is_none_or(|it| it == location));
        (!in_place || self.inputs != [None; _]).then(|| Arc::new(self))
    }

    pub(crate) fn slot(map: Option<&Self>, location: usize) -> Option<usize> {
        match map {
            Some(map) => map.slots.get(location).copied().flatten().map(usize::from),
            None => (location < COLOR_TARGETS).then_some(location),
        }
    }
}
