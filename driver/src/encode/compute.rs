//! A chain of compute jobs. Source: `jm_launch_grid` in Mesa's `pan_jm.c`.

use std::sync::Arc;

use embla_hw::GpuVa;
use embla_hw::desc::{ComputeJob, ComputeParameters, Draw, LocalStorage};

use super::arena::Arena;
use super::attributes;
use super::attributes::Stepping;
use super::chain::{Chain, Jobs};
use super::invocation::{compute_invocation, count_bits};
use super::tables::TableInputs;
use crate::error::Result;
use crate::resource::{Allocator, PoolKind};
use crate::shader::{ComputeProgram, Dirty};

pub(crate) struct ComputeEncoder {
    arena: Arena,
    chain: Chain,
}

impl ComputeEncoder {
    pub(crate) fn new(allocator: Arc<dyn Allocator>) -> Self {
        Self { arena: Arena::new(allocator, PoolKind::Data), chain: Chain::new() }
    }

    pub(crate) fn launches(&self) -> u32 {
        self.chain.launches()
    }

    pub(crate) fn bytes_used(&self) -> u64 {
        self.arena.bytes_used()
    }

    /// Counts memory that its jobs use, and that stays in use as long as its own.
    pub(crate) fn count_bytes(&mut self, bytes: u32) {
        self.arena.count(bytes);
    }

    /// `groups` are the hardware's, of which one of the shader's may take several.
    pub(crate) fn dispatch(
        &mut self,
        program: &ComputeProgram,
        inputs: &TableInputs,
        groups: [u32; 3],
        storage: &LocalStorage,
    ) -> Result<()> {
        let (arena, threads) = (&mut self.arena, program.workgroup.threads);
        let mut draw = Draw {
            state: program.state.va(),
            thread_storage: arena.emit(storage)?,
            ..Default::default()
        };
        let mut uniforms = GpuVa::NULL;
        inputs.update(arena, &program.stage, Dirty::all(), (&mut draw, &mut uniforms))?;
        attributes::emit(arena, inputs, &program.stage, Stepping::default(), &mut draw)?;

        let task_split = threads.into_iter().map(|count| count_bits(count + 1)).sum();
        let job = ComputeJob {
            invocation: compute_invocation(threads, groups),
            parameters: ComputeParameters::new().with_job_task_split(task_split),
            draw,
            ..Default::default()
        };
        self.chain.push_compute(arena, job)
    }

    pub(crate) fn timestamp(&mut self, address: GpuVa) -> Result<()> {
        self.chain.push_timestamp(&mut self.arena, address)
    }

    /// Gives `None` if it has no job.
    pub(crate) fn finish(self, is_timed: bool) -> Result<Option<Jobs>> {
        let Self { mut arena, mut chain } = self;
        let stopwatch = is_timed.then(|| chain.add_stopwatch(&mut arena)).transpose()?;
        Ok(chain.finish(arena.into_blocks().into()).map(|jobs| Jobs { stopwatch, ..jobs }))
    }
}
