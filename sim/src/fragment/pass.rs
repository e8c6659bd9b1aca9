//! What the workers of one fragment job share.

use std::sync::OnceLock;

use embla_hw::desc::OcclusionMode;

use super::bins::Bins;
use super::draw::DrawState;
use super::framebuffer::Frame;
use crate::context::Context;
use crate::fault::Result;
use crate::planted::{self, Defect};

pub(super) struct Pass<'m> {
    pub(super) context: Context<'m>,
    pub(super) frame: Frame<'m>,
    pub(super) draws: Vec<DrawState<'m>>,
    pub(super) bins: Bins,
    /// For each block, the cycles of shading in those of its tiles that the job renders.
    pub(super) shading: Vec<OnceLock<[Option<u64>; 4]>>,
}

impl Pass<'_> {
    /// Adds samples that passed in a block to the draw's query, in the slot of the core that
    /// rendered it. Source: Mesa's `pan_context.c`.
    pub(super) fn count_samples(
        &self,
        draw: &DrawState<'_>,
        block: usize,
        samples: u64,
    ) -> Result<()> {
        let (query, memory) = (draw.job.draw.occlusion.0, self.context.memory);
        match draw.job.draw.flags.occlusion() {
            _ if samples == 0 => {}
            OcclusionMode::Predicate => memory.write(query, 1u64)?,
            OcclusionMode::Counter if planted::is(Defect::CounterSaturates) => {
                memory.write(query, 4u64)?;
            }
            OcclusionMode::Counter => {
                let counter = query + 8 * u64::from(self.context.chip.core_id(block));
                // A pixel always counts four, however many samples it has.
                memory.count(counter, samples * 4 / self.frame.samples as u64)?;
            }
            _ => {}
        }
        Ok(())
    }
}
