//! The job manager: runs a chain of jobs and reports how each ended.
//!
//! Source: Mesa's `pan_jc.h`.

mod cached_uniforms;
mod chain;
mod compute;
#[cfg(test)]
pub(crate) mod tests;

use embla_hw::GpuVa;
use embla_hw::desc::{JobHeader, WriteValueJob, WriteValueType};

use self::cached_uniforms::CachedUniforms;
pub(crate) use self::chain::Slot;
use self::chain::{Job, Payload};
use crate::chip::Chip;
use crate::context::Context;
use crate::counters::{Counters, Meter};
use crate::descriptor::require_aligned;
use crate::fault::{Cause, Fault, Result, known};
use crate::fragment;
use crate::memory::Memory;
use crate::planted::{self, Defect};
use crate::shader::{ProgramCache, Stale};
use crate::tiler::Tiler;
use crate::usage::{self, Bucket};

/// Exception codes. Source: Linux's `panfrost_device.h`.
const DATA_INVALID_FAULT: u32 = 0x58;
const TRANSLATION_FAULT: u32 = 0xc3;

pub(crate) struct JobManager {
    chip: Chip,
    programs: ProgramCache,
    tiler: Tiler,
    counters: Counters,
    /// Cleared by `EMBLA_DEBUG=noexec`, so that a driver's own cost can be measured.
    executes: bool,
}

impl JobManager {
    pub(crate) fn new(chip: Chip) -> Self {
        let switches = std::env::var("EMBLA_DEBUG").unwrap_or_default();
        Self {
            chip,
            programs: ProgramCache::default(),
            tiler: Tiler::default(),
            counters: Counters::default(),
            executes: !switches.split([',', ' ']).any(|switch| switch == "noexec"),
        }
    }

    pub(crate) fn seed(&self) -> u64 {
        self.chip.seed
    }

    pub(crate) fn set_seed(&mut self, seed: u64) {
        self.chip.seed = seed;
    }

    pub(crate) fn counters(&self) -> Counters {
        self.counters
    }

    /// How long all chains so far have taken.
    pub(crate) fn time(&self) -> embla_winsys::Time {
        embla_winsys::Time(self.counters.cycles * 1000 / u64::from(self.chip.megahertz))
    }

    pub(crate) fn run_chain(&mut self, memory: &Memory, first_job: u64, slot: Slot) -> Result<()> {
        if !self.executes {
            return chain::complete(memory, GpuVa(first_job));
        }
        let meter = Meter::new(self.chip);
        let context = Context {
            chip: self.chip,
            memory,
            programs: &self.programs,
            meter: &meter,
            stale: Stale::NONE,
        };
        let mut run = Run { context, tiler: &mut self.tiler, start_cycle: self.counters.cycles };
        let outcome = usage::recording(|| run.chain(GpuVa(first_job), slot));
        self.tiler.end_chain(outcome.is_ok());
        self.counters += meter.read();
        meter.read().save();
        log::debug!("the model ran a chain: {:?}", meter.read());
        outcome
    }
}

struct Run<'a> {
    context: Context<'a>,
    tiler: &'a mut Tiler,
    start_cycle: u64,
}

impl Run<'_> {
    fn chain(&mut self, first_job: GpuVa, slot: Slot) -> Result<()> {
        let memory = self.context.memory;
        let mut reader = chain::Reader::new(self.context, first_job, slot);
        let (mut count, mut draws) = (0, 0);
        while let Some(jobs) = reader.prefetch()? {
            count += jobs.len() as u64;
            draws +=
                jobs.iter().filter(|job| matches!(job.payload, Payload::Tiler(_))).count() as u64;
            let cached = CachedUniforms::of(memory, &jobs)?;
            for job in &jobs {
                let outcome = cached.stale(memory, job).and_then(|stale| self.job(job, &stale));
                let status = match outcome.as_ref().map_err(Fault::cause) {
                    Ok(()) => JobHeader::DONE,
                    Err(Cause::Page) => TRANSLATION_FAULT,
                    Err(_) => DATA_INVALID_FAULT,
                };
                memory.write(job.address.0, [status, 0, 0, 0])?;
                outcome.map_err(|fault| fault.in_job(job.address.0))?;
            }
        }
        // Mesa ends a chain after 10,000 draws, of up to three jobs each.
        usage::note_text("chain.jobs", format_args!("{}", Bucket::of(count, &[100, 32_768])));
        usage::note_text("chain.draws", format_args!("{}", Bucket::of(draws, &[0, 100, 10_000])));
        Ok(())
    }

    fn job(&mut self, job: &Job, stale: &Stale) -> Result<()> {
        let context = Context { stale, ..self.context };
        context.meter.charge(Counters { jobs: 1, ..Counters::default() })?;
        known!(!planted::is(Defect::JobsFault), "any job, by a planted fault");

        match &job.payload {
            Payload::Null => Ok(()),
            Payload::WriteValue(write) => self.write_value(write),
            Payload::Compute(dispatch) => compute::dispatch(context, dispatch),
            Payload::Vertex(vertices) => compute::shade_vertices(context, vertices),
            Payload::Tiler(draw) => self.tiler.add_draw(context, job.address, job.position, draw),
            Payload::Fragment(tiles) => fragment::render(context, self.tiler, tiles),
        }
    }

    fn write_value(&mut self, job: &WriteValueJob) -> Result<()> {
        require_aligned(job.address, 8, "WriteValueJob.address")?;
        let value = if job.control.value() == WriteValueType::Zero {
            self.tiler.zeroed(job.address);
            0
        } else {
            // The model has one clock. It starts at one, so that no time reads as zero.
            let now = self.context.meter.read();
            self.start_cycle + now.cycles + 1
        };
        self.context.memory.write(job.address.0, value)
    }
}
