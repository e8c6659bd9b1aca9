//! The habits of one attempt at a block. None is best for all blocks.

use super::graph::Node;

/// Beyond this many instructions, working on every chain at once takes too many registers.
const MAX_BROAD_BLOCK: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Policy {
    /// Takes the end of the longest chain, weighed against the given order. A texture waits while
    /// arithmetic is more pressing, which keeps that in few bundles.
    Balanced,
    /// Takes the end of the longest chain, and of equals the earliest.
    Broad,
    /// Takes the last in the given order.
    InTurn,
}

impl Policy {
    /// The most promising first.
    pub(super) const ALL: [Self; 3] = [Self::Balanced, Self::Broad, Self::InTurn];

    /// Whether it is worth a try at a block, which `is_tight` if it has overflowed once.
    pub(super) fn suits(self, insts: usize, is_tight: bool) -> bool {
        self != Self::Broad || insts <= MAX_BROAD_BLOCK && !is_tight
    }

    /// Whether it seldom gives the shortest code, and is tried only while nothing fits.
    pub(super) fn is_last_resort(self) -> bool {
        self == Self::InTurn
    }

    /// The ready instruction with the highest goes next.
    pub(super) fn priority(self, node: Node, depth: u32) -> (u32, Node) {
        match self {
            Self::Balanced => (depth + node as u32 / 2, node),
            Self::Broad => (depth, Node::MAX - node),
            Self::InTurn => (0, node),
        }
    }

    pub(super) fn delays_textures(self) -> bool {
        self == Self::Balanced
    }

    /// Whether a load waits for a partner even when nothing else is as pressing.
    pub(super) fn insists_on_pairs(self) -> bool {
        self == Self::InTurn
    }

    /// Whether a writeout's first try is worth a bundle with little else in it.
    pub(super) fn tries_writeout_early(self) -> bool {
        self != Self::Broad
    }
}
