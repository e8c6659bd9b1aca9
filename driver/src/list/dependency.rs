//! What a barrier, a semaphore, an event or a subpass dependency says, in the queue's terms.

use ash::vk::PipelineStageFlags2 as Stages;
use bitflags::bitflags;
use smallvec::SmallVec;

use crate::resource::GpuRange;

bitflags! {
    /// The parts of the queue that can work at the same time.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Units: u8 {
        /// The CPU's reads of indices and indirect arguments.
        const READBACK = 1 << 0;
        /// Vertex and tiler jobs.
        const GEOMETRY = 1 << 1;
        const COMPUTE = 1 << 2;
        const FRAGMENT = 1 << 3;
        /// The CPU's copies of query results.
        const QUERY_COPY = 1 << 4;
    }
}

impl Units {
    /// Those that work in any of `stages`. A stage that is not known here may be in any.
    fn of(stages: Stages) -> Self {
        let fragment = Stages::EARLY_FRAGMENT_TESTS
            | Stages::FRAGMENT_SHADER
            | Stages::LATE_FRAGMENT_TESTS
            | Stages::COLOR_ATTACHMENT_OUTPUT;
        let geometry = Stages::VERTEX_ATTRIBUTE_INPUT
            | Stages::VERTEX_SHADER
            | Stages::PRE_RASTERIZATION_SHADERS;
        let transfer = Self::COMPUTE | Self::FRAGMENT;
        let table = [
            (Stages::TOP_OF_PIPE | Stages::BOTTOM_OF_PIPE | Stages::HOST, Self::empty()),
            (Stages::DRAW_INDIRECT, Self::READBACK),
            (Stages::INDEX_INPUT | Stages::VERTEX_INPUT, Self::READBACK | Self::GEOMETRY),
            (geometry, Self::GEOMETRY),
            (fragment | Stages::BLIT, Self::FRAGMENT),
            (Stages::ALL_GRAPHICS, Self::READBACK | Self::GEOMETRY | Self::FRAGMENT),
            (Stages::COMPUTE_SHADER, Self::COMPUTE),
            (Stages::CLEAR | Stages::RESOLVE, transfer),
            (Stages::COPY | Stages::ALL_TRANSFER, transfer | Self::QUERY_COPY),
        ];
        let (mut known, mut met) = (Stages::NONE, Self::empty());
        for &(some, units) in &table {
            known |= some;
            met |= if stages.intersects(some) { units } else { Self::empty() };
        }
        if known.contains(stages) { met } else { Self::all() }
    }

    /// The units that work in `stages` or in a logically earlier stage.
    pub(crate) fn up_to(stages: Stages) -> Self {
        let mut units = Self::of(stages);
        if units.contains(Self::FRAGMENT) {
            units |= Self::GEOMETRY;
        }
        if units.intersects(Self::GEOMETRY | Self::COMPUTE) {
            units |= Self::READBACK;
        }
        if stages.contains(Stages::BOTTOM_OF_PIPE) { Self::all() } else { units }
    }

    /// The units that work in `stages` or in a logically later stage.
    fn on_from(stages: Stages) -> Self {
        let mut units = Self::of(stages);
        if units.contains(Self::READBACK) {
            units |= Self::GEOMETRY | Self::COMPUTE;
        }
        if units.contains(Self::GEOMETRY) {
            units |= Self::FRAGMENT;
        }
        if stages.contains(Stages::TOP_OF_PIPE) { Self::all() } else { units }
    }
}

/// Earlier work in `src` ends before later work in `dst` starts, and its writes to `ranges` are then
/// visible.
///
/// The planner finds the hazards of descriptors, attachments and transfers itself, by range. It
/// needs dependencies for what shaders reach through pointers, and to learn that jobs of one chain
/// are not independent.
#[derive(Clone, Debug, Default)]
pub struct Dependency {
    pub(crate) src: Units,
    pub(crate) dst: Units,
    pub(crate) ranges: SmallVec<[GpuRange; 1]>,
}

impl Dependency {
    /// One that covers all memory.
    pub fn global(src: Stages, dst: Stages) -> Self {
        let mut dependency = Self::default();
        dependency.add_global(src, dst);
        dependency
    }

    /// An input attachment may be read from memory, which a clear reaches only after a barrier.
    pub(crate) fn of_clears_for_inputs() -> Self {
        Self::global(Stages::COLOR_ATTACHMENT_OUTPUT, Stages::FRAGMENT_SHADER)
    }

    pub fn add_global(&mut self, src: Stages, dst: Stages) {
        self.add(src, dst, Some(GpuRange::EVERYTHING));
    }

    /// Adds one barrier. No pointer reaches an image, so an image's has no range.
    pub fn add(&mut self, src: Stages, dst: Stages, range: Option<GpuRange>) {
        self.src |= Units::up_to(src);
        self.dst |= Units::on_from(dst);
        self.ranges.extend(range);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rendering_to_a_texture_lets_the_next_vertices_run_ahead() {
        let it = Dependency::global(Stages::COLOR_ATTACHMENT_OUTPUT, Stages::FRAGMENT_SHADER);
        assert!(it.src.contains(Units::FRAGMENT | Units::GEOMETRY));
        assert_eq!(it.dst, Units::FRAGMENT);
    }

    #[test]
    fn the_ends_of_the_pipe_mean_nothing_or_everything() {
        let nothing = Dependency::global(Stages::TOP_OF_PIPE, Stages::BOTTOM_OF_PIPE);
        let everything = Dependency::global(Stages::BOTTOM_OF_PIPE, Stages::TOP_OF_PIPE);
        assert_eq!([nothing.src, nothing.dst], [Units::empty(); 2]);
        assert_eq!([everything.src, everything.dst], [Units::all(); 2]);
        assert_eq!(Units::of(Stages::ALL_COMMANDS), Units::all());
    }
}
