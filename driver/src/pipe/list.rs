//! Recorded commands.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use ash::vk;

use super::pass::Output;
use super::{
    BufferSlice, ComputeProgram, Descriptor, Device, GpuRange, GraphicsProgram, ImageView, Memory,
    PassDesc, QueryPool, Rect, Result, State,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BindPoint {
    Graphics,
    Compute,
}

/// Records in memory: `count` of them, `stride` bytes apart. `count_buffer` may lower the count.
#[derive(Clone)]
pub struct Indirect {
    pub buffer: BufferSlice,
    pub count: u32,
    pub stride: u32,
    pub count_buffer: Option<BufferSlice>,
}

/// Work for the executor's thread, in its place among a list's commands. It may block.
pub(crate) type HostTask = Arc<dyn Fn() -> Result<()> + Send + Sync>;

/// Immutable, so it may be pending any number of times. It starts with nothing bound.
#[derive(Default)]
pub struct CommandList {
    pub(super) commands: Vec<Command>,
    /// Push constants and dynamic offsets.
    pub(super) words: Vec<u32>,
    /// Of a list that continues a pass: what its caller must run before that pass.
    pub(super) before_pass: Vec<HostTask>,
    /// What the commands reach only by its address.
    pub(super) kept: Vec<Box<dyn Any + Send + Sync>>,
}

impl CommandList {
    pub(super) fn words(&self, range: &Range<u32>) -> &[u32] {
        &self.words[range.start as usize..range.end as usize]
    }
}

impl Drop for CommandList {
    fn drop(&mut self) {
        drop_commands(&mut self.commands);
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        drop_commands(&mut self.commands);
    }
}

/// The commonest commands own nothing, and a call each to find that out is a 20th of a draw's cost.
fn drop_commands(commands: &mut Vec<Command>) {
    use Command::{Draw, DrawIndexed};
    for command in commands.iter_mut() {
        if !matches!(command, Draw(_) | DrawIndexed(_) | Command::Bind(Bind::PushConstants { .. }))
        {
            *command = Draw([0; 4]);
        }
    }
    std::mem::take(commands).into_iter().for_each(std::mem::forget);
}

/// Rare commands are boxed, so that common ones stay small.
pub(super) enum Command {
    Bind(Bind),
    Pass(Box<Pass>),
    /// With the words that an indirect draw would read, as is the next.
    Draw([u32; 4]),
    DrawIndexed([u32; 5]),
    DrawIndirect {
        records: Box<Indirect>,
        indexed: bool,
    },
    Clear(Box<Clear>),
    Dispatch {
        base: [u32; 3],
        groups: [u32; 3],
    },
    DispatchIndirect(BufferSlice),
    Call(Arc<CommandList>),
    /// A call to a list of the driver's own.
    Aside(Arc<CommandList>),

    Barrier(Barrier),
    /// The last command wrote this memory.
    Wrote(Arc<Memory>),
    Host(HostTask),

    ResetQueries(Arc<QueryPool>, Range<u32>),
    BeginQuery(Arc<QueryPool>, u32),
    EndQuery,
    Timestamp(Arc<QueryPool>, u32),
}

pub(super) enum Bind {
    Graphics(Arc<GraphicsProgram>),
    Compute(Arc<ComputeProgram>),
    Set { point: BindPoint, index: u8, descriptors: Arc<[Descriptor]>, offsets: Range<u32> },
    VertexBuffer { binding: u32, range: GpuRange },
    IndexBuffer { buffer: BufferSlice, bytes: u8 },
    PushConstants { first_word: u32, words: Range<u32> },
    State(State),
    LocalSize([u32; 3]),
}

pub(super) struct Pass {
    /// A resolve that is left in here is done in the tile buffer.
    pub(super) desc: PassDesc,
    pub(super) painter: Painter,
    pub(super) commands: Vec<Command>,
}

/// Records the draws that a pass needs beside its own. Only execution shows which those are,
/// since each batch that the pass is cut into loads what the one before has stored.
#[derive(Clone, Copy)]
pub(crate) struct Painter {
    /// Gives a rectangle of an output what one layer of its view holds in memory.
    pub(crate) load_tiles: Paint<u32>,
    /// Sets a rectangle of an output to a clear value.
    pub(crate) clear_rect: Paint<[u32; 4]>,
}

type Paint<With> = fn(&Arc<Device>, Output, &ImageView, With, Rect) -> Result<Arc<CommandList>>;

/// Part of an attachment, cleared in the middle of a pass.
pub(super) struct Clear {
    pub(super) output: Output,
    pub(super) value: [u32; 4],
    pub(super) rect: Rect,
    pub(super) layers: Range<u32>,
}

/// What a barrier asks beyond the end of the current chain.
///
/// Each job slot runs its chains in order, and a fragment job waits for all that was submitted to
/// the other slot. That leaves two kinds of work that could start too early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Barrier {
    /// Vertex and compute jobs wait for earlier fragment jobs.
    pub(super) after_fragments: bool,
    /// The CPU waits for the GPU before it reads indices or indirect arguments.
    pub(super) before_reads: bool,
}

impl Barrier {
    pub(super) const FULL: Self = Self { after_fragments: true, before_reads: true };

    pub(super) fn between(src: vk::PipelineStageFlags2, dst: vk::PipelineStageFlags2) -> Self {
        use vk::PipelineStageFlags2 as Stage;
        let outside = |stages: Stage, known: Stage| !known.contains(stages);
        let early = Stage::TOP_OF_PIPE
            | Stage::HOST
            | Stage::DRAW_INDIRECT
            | Stage::VERTEX_INPUT
            | Stage::VERTEX_SHADER
            | Stage::COMPUTE_SHADER;
        let late = Stage::EARLY_FRAGMENT_TESTS
            | Stage::FRAGMENT_SHADER
            | Stage::LATE_FRAGMENT_TESTS
            | Stage::COLOR_ATTACHMENT_OUTPUT
            | Stage::BOTTOM_OF_PIPE
            | Stage::HOST;
        let no_reads = late | Stage::VERTEX_SHADER | Stage::COMPUTE_SHADER | Stage::ALL_TRANSFER;
        Self {
            after_fragments: outside(src, early) && outside(dst, late),
            before_reads: outside(dst, no_reads),
        }
    }
}

#[cfg(test)]
mod tests {
    use vk::PipelineStageFlags2 as Stage;

    use super::*;

    #[test]
    fn rendering_to_a_texture_lets_the_next_vertices_run_ahead() {
        let barrier = Barrier::between(Stage::COLOR_ATTACHMENT_OUTPUT, Stage::FRAGMENT_SHADER);
        assert_eq!(barrier, Barrier { after_fragments: false, before_reads: false });
    }

    #[test]
    fn a_transfer_may_be_a_fragment_job_on_either_side() {
        assert_eq!(Barrier::between(Stage::TRANSFER, Stage::VERTEX_INPUT), Barrier::FULL);
        assert!(Barrier::between(Stage::FRAGMENT_SHADER, Stage::TRANSFER).after_fragments);
    }
}
