//! What a list has bound so far.

use embla_hw::GpuVa;

use crate::pipe::descriptor::Slot;
use crate::pipe::list::Bind;
use crate::pipe::state::{Dirty, DrawState};
use crate::pipe::{
    BindPoint, BufferSlice, CommandList, ComputeProgram, Descriptor, GpuRange, GraphicsProgram,
    limits,
};

/// Borrows from the list, so that binding counts no references.
#[derive(Clone)]
pub(super) struct Bindings<'a> {
    pub(super) graphics: Option<&'a GraphicsProgram>,
    pub(super) compute: Option<&'a ComputeProgram>,
    /// By bind point.
    pub(super) sets: [Sets<'a>; 2],
    pub(super) push_constants: [u32; limits::PUSH_CONSTANT_BYTES / 4],
    pub(super) state: DrawState,
    pub(super) vertex_buffers: [GpuRange; limits::VERTEX_BUFFERS],
    /// With the size of an index.
    pub(super) index_buffer: Option<(&'a BufferSlice, u8)>,
    pub(super) local_size: [u32; 3],
}

impl<'a> Bindings<'a> {
    pub(super) fn new() -> Self {
        Self {
            graphics: None,
            compute: None,
            sets: Default::default(),
            push_constants: [0; _],
            state: DrawState::default(),
            vertex_buffers: Default::default(),
            index_buffer: None,
            local_size: [1; 3],
        }
    }

    /// Says what the change means to draws. A dispatch emits everything anyway.
    #[inline]
    pub(super) fn apply(&mut self, list: &'a CommandList, bind: &'a Bind) -> Dirty {
        match bind {
            Bind::Graphics(program) => {
                let old = self.graphics.replace(program);
                let same = old.is_some_and(|old| std::ptr::eq(old, &**program));
                let dirty = if same { Dirty::NONE } else { Dirty::PROGRAM };
                return program
                    .state
                    .fixed
                    .iter()
                    .fold(dirty, |dirty, state| dirty | self.state.set(state));
            }
            Bind::Set { point, index, descriptors, offsets } => {
                let set = Set { descriptors, dynamic_offsets: list.words(offsets) };
                self.sets[*point as usize].0[usize::from(*index)] = set;
                return if *point == BindPoint::Graphics { Dirty::SETS } else { Dirty::NONE };
            }
            Bind::VertexBuffer { binding, range } => {
                self.vertex_buffers[*binding as usize] = *range;
                return Dirty::VERTEX_BUFFERS;
            }
            Bind::PushConstants { first_word, words } => {
                let words = list.words(words);
                self.push_constants[*first_word as usize..][..words.len()].copy_from_slice(words);
                return Dirty::PUSH_CONSTANTS;
            }
            Bind::State(state) => return self.state.set(state),
            Bind::Compute(program) => self.compute = Some(program),
            Bind::IndexBuffer { buffer, bytes } => self.index_buffer = Some((buffer, *bytes)),
            Bind::LocalSize(size) => self.local_size = *size,
        }
        Dirty::NONE
    }
}

#[derive(Clone, Copy, Default)]
struct Set<'a> {
    descriptors: &'a [Descriptor],
    dynamic_offsets: &'a [u32],
}

#[derive(Clone, Default)]
pub(super) struct Sets<'a>([Set<'a>; limits::DESCRIPTOR_SETS]);

impl<'a> Sets<'a> {
    #[inline]
    pub(super) fn descriptor(&self, slot: Slot) -> &'a Descriptor {
        let set = &self.0[slot.set as usize];
        set.descriptors.get(slot.index as usize).unwrap_or_else(|| Descriptor::null())
    }

    /// A buffer with its dynamic offset applied. An empty one lies at `sink`.
    #[inline]
    pub(super) fn buffer(&self, slot: Slot, sink: GpuVa) -> GpuRange {
        let GpuRange { va, size } = self.descriptor(slot).buffer;
        let offset = self.0[slot.set as usize].dynamic_offsets.get(slot.dynamic as usize);
        let va = if size == 0 { sink } else { va + offset.map_or(0, |&offset| offset.into()) };
        GpuRange { va, size }
    }
}
