//! Counts of the work done, and the time that they add up to.

use std::fs::File;
use std::io::Write;
use std::ops::AddAssign;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, MutexGuard};

use embla_winsys::Time;

use crate::chip::Chip;
use crate::fault::{Fault, Result};
use crate::job::Slot;
use crate::shader::Counts;
use crate::{lock, profile, timing};

/// Work that the model has done. The counts do not depend on the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub chains: u64,
    pub jobs: u64,
    pub vertices: u64,
    /// As assembled, before culling.
    pub primitives: u64,
    /// Of 16x16 pixels, drawn to or not.
    pub tiles: u64,
    /// An attachment's tiles that went to memory, and those that their checksums spared that.
    pub tiles_written: u64,
    pub tiles_eliminated: u64,
    /// Fragment threads with coverage.
    pub fragments: u64,
    pub vertex_bundles: Counts,
    /// Blend shaders included.
    pub fragment_bundles: Counts,
    pub compute_bundles: Counts,
    /// Loaded from vertex buffers.
    pub attribute_bytes: u64,
    /// Stored by vertex shaders.
    pub varying_bytes: u64,
    /// Fetched by the texture unit, before any cache. AFBC counts at its estimated size.
    pub texture_bytes: u64,
    /// The same texels as the filter gets them, with AFBC decoded.
    pub filtered_bytes: u64,
    /// Written from the tile buffer to memory. AFBC counts at its estimated size.
    pub writeback_bytes: u64,
    /// Read and written for transaction elimination.
    pub checksum_bytes: u64,
    /// Tiles, checksums, varyings, and the distinct lines that each job's shaders store to.
    pub written_bytes: u64,
    /// An estimate of the bytes that go to and from memory, past the caches.
    pub traffic: u64,
    /// The time that chains held their slots.
    pub busy_ns: u64,
    /// The same in cycles.
    pub cycles: u64,
}

/// Where a chain lies on the timeline.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) slot: Slot,
    /// Its number in that slot, from 1.
    pub(crate) nth: u64,
    /// How many chains of the other slot it waits for, by itself or through earlier chains.
    pub(crate) after: u64,
    pub(crate) submitted: Time,
    pub(crate) start: Time,
    /// The thread that submitted it had itself waited for every earlier chain.
    pub(crate) waited: bool,
}

impl Counters {
    /// Of all stages.
    pub(crate) fn bundles(&self) -> Counts {
        let mut bundles = self.vertex_bundles;
        bundles += self.fragment_bundles;
        bundles += self.compute_bundles;
        bundles
    }

    /// Appends a line of `NAME=COUNT` to the file that `EMBLA_SIM_COUNTERS` names, if any.
    pub(crate) fn save(&self, place: Place) {
        profile::save();
        static PATH: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
            std::env::var_os("EMBLA_SIM_COUNTERS").filter(|path| !path.is_empty()).map(Into::into)
        });
        let Some(path) = &*PATH else { return };
        let fields = self.named(place).map(|(name, count)| format!("{name}={count}"));
        let line = fields.join(" ") + "\n";
        let file = File::options().create(true).append(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
            log::error!("cannot write to {path:?}: {error}");
        }
    }

    fn named(&self, place: Place) -> [(&'static str, u64); 27] {
        let stages = [self.vertex_bundles, self.fragment_bundles, self.compute_bundles];
        let [vert, frag, comp] = stages.map(|of| of.arithmetic + of.load_store + of.texture);
        [
            ("jobs", self.jobs),
            ("vertices", self.vertices),
            ("primitives", self.primitives),
            ("fragments", self.fragments),
            ("vert_bundles", vert),
            ("frag_bundles", frag),
            ("comp_bundles", comp),
            ("shader_bytes", stages.iter().map(|of| of.memory_bytes).sum()),
            ("attribute_bytes", self.attribute_bytes),
            ("varying_bytes", self.varying_bytes),
            ("texture_bytes", self.texture_bytes),
            ("writeback_bytes", self.writeback_bytes),
            ("cycles", self.cycles),
            ("tiles", self.tiles),
            ("tiles_written", self.tiles_written),
            ("tiles_eliminated", self.tiles_eliminated),
            ("checksum_bytes", self.checksum_bytes),
            ("written_bytes", self.written_bytes),
            ("traffic", self.traffic),
            ("slot", place.slot as u64),
            ("nth", place.nth),
            ("after", place.after),
            ("submitted_ns", place.submitted.0),
            ("start_ns", place.start.0),
            ("end_ns", place.start.0 + self.busy_ns),
            ("busy_ns", self.busy_ns),
            ("waited", place.waited.into()),
        ]
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        self.chains += other.chains;
        self.jobs += other.jobs;
        self.vertices += other.vertices;
        self.primitives += other.primitives;
        self.tiles += other.tiles;
        self.tiles_written += other.tiles_written;
        self.tiles_eliminated += other.tiles_eliminated;
        self.fragments += other.fragments;
        self.vertex_bundles += other.vertex_bundles;
        self.fragment_bundles += other.fragment_bundles;
        self.compute_bundles += other.compute_bundles;
        self.attribute_bytes += other.attribute_bytes;
        self.varying_bytes += other.varying_bytes;
        self.texture_bytes += other.texture_bytes;
        self.filtered_bytes += other.filtered_bytes;
        self.writeback_bytes += other.writeback_bytes;
        self.checksum_bytes += other.checksum_bytes;
        self.written_bytes += other.written_bytes;
        self.traffic += other.traffic;
        self.busy_ns += other.busy_ns;
        self.cycles += other.cycles;
    }
}

/// The counters of the chain that is running.
pub(crate) struct Meter {
    chip: Chip,
    tally: Mutex<Tally>,
}

struct Tally {
    /// Only these count towards the time of a chain that fails, since how far the failing job got
    /// depends on the host's threads.
    ended_jobs: Counters,
    running_job: Counters,
}

impl Meter {
    pub(crate) fn new(chip: Chip) -> Self {
        let ended_jobs = Counters { chains: 1, busy_ns: timing::CHAIN_NS, ..Counters::default() };
        Self { chip, tally: Mutex::new(Tally { ended_jobs, running_job: Counters::default() }) }
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        lock(&self.tally)
    }

    /// Adds to the running job's work, and stops the chain once it is sure to outlast its time.
    pub(crate) fn charge(&self, work: Counters) -> Result<()> {
        let mut tally = self.tally();
        tally.running_job += work;
        within_limit(tally.ended_jobs.busy_ns + timing::job_ns(self.chip, &tally.running_job, 0))
    }

    pub(crate) fn running_job(&self) -> Counters {
        self.tally().running_job
    }

    /// Ends a job whose busiest core took so many cycles.
    pub(crate) fn end_job(&self, busiest_core: u64) -> Result<()> {
        let mut tally = self.tally();
        let mut job = std::mem::take(&mut tally.running_job);
        let streamed = job.varying_bytes + job.writeback_bytes;
        job.written_bytes += streamed;
        job.traffic += streamed + job.attribute_bytes + job.checksum_bytes;
        job.busy_ns = timing::job_ns(self.chip, &job, busiest_core);
        tally.ended_jobs += job;
        within_limit(tally.ended_jobs.busy_ns)
    }

    /// The time from the chain's start to the end of its last finished job.
    pub(crate) fn elapsed_ns(&self) -> u64 {
        self.tally().ended_jobs.busy_ns
    }

    pub(crate) fn finish(self, timed_out: bool) -> Counters {
        let mut chain = self.tally().ended_jobs;
        if timed_out {
            chain.busy_ns = timing::LIMIT_NS;
        }
        Counters { cycles: self.chip.cycles_in(chain.busy_ns), ..chain }
    }
}

fn within_limit(nanoseconds: u64) -> Result<()> {
    if nanoseconds > timing::LIMIT_NS {
        let limit = timing::LIMIT_NS / 1_000_000;
        return Err(Fault::timeout(format!("the chain needs over {limit} ms (rule 21)")));
    }
    Ok(())
}
