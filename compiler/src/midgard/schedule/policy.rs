//! The habits of one attempt at a block. None is best for all blocks.

use super::graph::Node;
use super::survey::Facts;

/// Beyond this many instructions, working on every chain at once is seldom worth a try.
const MAX_BROAD_BLOCK: usize = 48;
/// Below this many, instructions seldom queue for a unit.
pub(super) const MIN_PACKED_BLOCK: usize = 20;
/// From this many on, they queue so often that the length of a chain says little.
const LONG_BLOCK: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Policy {
    /// Takes what finishes last in a rough forward schedule. A texture waits while arithmetic is more
    /// pressing, which keeps that in few bundles.
    Packed,
    /// Takes the end of the longest chain, and of equals the earliest.
    Broad,
    /// Takes the end of the longest chain, weighed against the given order, and so needs fewer registers.
    Balanced,
    /// Takes the last in the given order.
    InTurn,
}

impl Policy {
    /// The most promising first.
    pub(super) const ALL: [Self; 4] = [Self::Packed, Self::Balanced, Self::Broad, Self::InTurn];

    /// Whether it is worth a try at a block, which `is_tight` if it has overflowed once.
    pub(super) fn suits(self, insts: usize, is_tight: bool) -> bool {
        match self {
            Self::Packed => insts >= MIN_PACKED_BLOCK && !is_tight,
            Self::Broad => insts <= MAX_BROAD_BLOCK && !is_tight,
            Self::Balanced | Self::InTurn => true,
        }
    }

    /// Whether it seldom gives the shortest code, and is tried only while nothing fits.
    pub(super) fn is_last_resort(self, insts: usize) -> bool {
        self == Self::InTurn || self == Self::Balanced && insts >= LONG_BLOCK
    }

    /// The ready instruction with the highest goes next.
    pub(super) fn priority(self, node: Node, facts: &Facts) -> (u32, Node) {
        match self {
            Self::Packed => (facts.finish, Node::MAX - node),
            Self::Broad => (facts.depth, Node::MAX - node),
            Self::Balanced => (facts.depth + node as u32 / 2, node),
            Self::InTurn => (0, node),
        }
    }

    pub(super) fn delays_textures(self) -> bool {
        matches!(self, Self::Packed | Self::Balanced)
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
