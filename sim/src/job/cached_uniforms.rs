//! What each job's uniforms were before any job of the chain stored to memory.
//!
//! Caches are only known to be flushed between chains, so a job may or may not see what an
//! earlier one stored. The model refuses the case that it can see cheaply: a thread reads, as a
//! uniform, a byte that has changed since the chain began.

use std::collections::{BTreeSet, HashMap};

use embla_hw::desc::{ComputeJob, RendererState};

use super::chain::{Job, Payload};
use crate::descriptor;
use crate::fault::{Fault, Result};
use crate::memory::Memory;
use crate::shader::Stale;
use crate::stage::Uniforms;

/// Memory is saved and compared in aligned lines of this size, which jobs share.
const LINE_BYTES: u64 = 256;
type Line = [u8; LINE_BYTES as usize];

/// Lines by their address.
#[derive(Default)]
pub(super) struct CachedUniforms {
    lines: HashMap<u64, Line>,
}

fn shader_job(job: &Job) -> Option<&ComputeJob> {
    match &job.payload {
        Payload::Compute(job) | Payload::Vertex(job) => Some(job),
        _ => None,
    }
}

/// The lines that hold all that a job could read as a uniform.
fn lines_of(memory: &Memory, job: &ComputeJob) -> Result<BTreeSet<u64>> {
    let state: RendererState = descriptor::peek(memory, job.draw.state, 0)?;
    let uniforms = Uniforms::read(memory, &job.draw, &state)?;
    let ranges = uniforms.ranges().filter(|range| !range.is_empty());
    let lines = ranges.flat_map(|range| range.start / LINE_BYTES..range.end.div_ceil(LINE_BYTES));
    Ok(lines.map(|line| line * LINE_BYTES).collect())
}

impl CachedUniforms {
    /// `jobs` are in the order in which they will run.
    pub(super) fn of(memory: &Memory, jobs: &[Job]) -> Result<Self> {
        let (mut cached, mut after_stores) = (Self::default(), false);
        for job in jobs {
            let Some(payload) = shader_job(job) else { continue };
            let name = |fault: Fault| fault.in_job(job.address.0);
            if after_stores {
                cached.save(memory, lines_of(memory, payload).map_err(name)?);
                continue;
            }
            let state: RendererState =
                descriptor::peek(memory, payload.draw.state, 0).map_err(name)?;
            after_stores = state.properties.has_side_effects();
        }
        Ok(cached)
    }

    fn save(&mut self, memory: &Memory, lines: BTreeSet<u64>) {
        for address in lines {
            // What is not mapped is at fault only if the shader reads it.
            if !self.lines.contains_key(&address)
                && let Ok(line) = memory.read(address)
            {
                self.lines.insert(address, line);
            }
        }
    }

    /// Which bytes in and around the uniforms of a job that is about to run have changed.
    pub(super) fn stale(&self, memory: &Memory, job: &Job) -> Result<Stale> {
        let mut stale = Stale::default();
        let Some(payload) = shader_job(job).filter(|_| !self.lines.is_empty()) else {
            return Ok(stale);
        };
        for address in lines_of(memory, payload)? {
            let Some(before) = self.lines.get(&address) else { continue };
            let now: Line = memory.read(address)?;
            if now != *before {
                let changed = (0..now.len()).filter(|&offset| now[offset] != before[offset]);
                changed.for_each(|offset| stale.push(address + offset as u64));
            }
        }
        Ok(stale)
    }
}
