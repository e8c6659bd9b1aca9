//! What each job's uniforms were before any job of the chain stored to memory.
//!
//! Caches are only known to be flushed between chains, so a job may or may not see what an
//! earlier one stored. The model refuses the case that it can see cheaply.

use std::collections::HashMap;

use embla_hw::desc::{ComputeJob, RendererState};

use super::chain::{Job, Payload};
use crate::descriptor;
use crate::fault::{Fault, Result, require};
use crate::memory::Memory;
use crate::stage::Uniforms;

/// A fingerprint for each job that follows a store, by its position in the chain.
pub(super) struct CachedUniforms(HashMap<usize, u64>);

fn shader_job(job: &Job) -> Option<&ComputeJob> {
    match &job.payload {
        Payload::Compute(job) | Payload::Vertex(job) => Some(job),
        _ => None,
    }
}

fn fingerprint(memory: &Memory, job: &ComputeJob) -> Result<u64> {
    let state: RendererState = descriptor::peek(memory, job.draw.state, 0)?;
    Ok(Uniforms::read(memory, &job.draw, &state)?.fingerprint(memory))
}

impl CachedUniforms {
    pub(super) fn of(memory: &Memory, jobs: &[Job]) -> Result<Self> {
        let mut fingerprints = HashMap::new();
        let mut after_stores = false;
        for job in jobs {
            let Some(payload) = shader_job(job) else { continue };
            let name = |fault: Fault| fault.in_job(job.address.0);
            if after_stores {
                fingerprints.insert(job.position, fingerprint(memory, payload).map_err(name)?);
            }
            let state: RendererState =
                descriptor::peek(memory, payload.draw.state, 0).map_err(name)?;
            after_stores |= state.properties.has_side_effects();
        }
        Ok(Self(fingerprints))
    }

    pub(super) fn check(&self, memory: &Memory, job: &Job) -> Result<()> {
        if let (Some(&before), Some(payload)) = (self.0.get(&job.position), shader_job(job)) {
            require!(
                fingerprint(memory, payload)? == before,
                21,
                "a job of the same chain wrote this job's uniforms, which a cache may hide"
            );
        }
        Ok(())
    }
}
