//! What the application asks of one presentation.

use crate::{Pacing, Size};

/// More rectangles than this count as the whole frame, which keeps a request to a server small.
const MOST_RECTANGLES: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub image: usize,
    pub pacing: Pacing,
    /// Rises from one frame to the next, or is zero for none.
    pub id: u64,
    pub damage: Damage,
}

impl Request {
    /// Also stands for an earlier frame, which will never be shown.
    pub(crate) fn replace(&mut self, earlier: Self) {
        self.id = self.id.max(earlier.id);
        self.damage = std::mem::take(&mut self.damage).join(earlier.damage);
    }
}

/// Pixels within a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rectangle {
    pub x: u32,
    pub y: u32,
    pub size: Size,
}

/// Where a frame differs from the last.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Damage {
    #[default]
    Whole,
    Within(Vec<Rectangle>),
}

impl Damage {
    /// As in Vulkan, no rectangle at all means the whole frame.
    pub fn of(rectangles: impl Iterator<Item = Rectangle>) -> Self {
        let rectangles = Vec::from_iter(rectangles.take(MOST_RECTANGLES + 1));
        match rectangles.len() {
            1..=MOST_RECTANGLES => Self::Within(rectangles),
            _ => Self::Whole,
        }
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Within(ours), Self::Within(theirs)) => Self::of(theirs.into_iter().chain(ours)),
            _ => Self::Whole,
        }
    }
}
