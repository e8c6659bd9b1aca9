//! Counts of the work done, and the time that they add up to.

use std::fs::File;
use std::io::Write;
use std::ops::AddAssign;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::chip::Chip;
use crate::fault::{Fault, Result};
use crate::shader::Counts;

/// The kernel resets the GPU when a chain has run for this long.
const TIME_LIMIT_MS: u64 = 500;

/// Work that the model has done. The counts do not depend on the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub chains: u64,
    pub jobs: u64,
    pub vertices: u64,
    /// As assembled, before culling.
    pub primitives: u64,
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
    /// Fetched by the texture unit, before any cache.
    pub texture_bytes: u64,
    /// Written from the tile buffer to memory.
    pub writeback_bytes: u64,
    /// An estimate: for each chain, the bundles of its busiest pipe spread over all cores.
    pub cycles: u64,
}

impl Counters {
    /// Appends a line of `NAME=COUNT` to the file that `EMBLA_SIM_COUNTERS` names, if any.
    pub(crate) fn save(&self) {
        static PATH: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
            std::env::var_os("EMBLA_SIM_COUNTERS").filter(|path| !path.is_empty()).map(Into::into)
        });
        let Some(path) = &*PATH else { return };
        let line = self.named().map(|(name, count)| format!("{name}={count}")).join(" ") + "\n";
        let file = File::options().create(true).append(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
            log::error!("cannot write to {path:?}: {error}");
        }
    }

    fn named(&self) -> [(&'static str, u64); 13] {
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
        ]
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        self.chains += other.chains;
        self.jobs += other.jobs;
        self.vertices += other.vertices;
        self.primitives += other.primitives;
        self.fragments += other.fragments;
        self.vertex_bundles += other.vertex_bundles;
        self.fragment_bundles += other.fragment_bundles;
        self.compute_bundles += other.compute_bundles;
        self.attribute_bytes += other.attribute_bytes;
        self.varying_bytes += other.varying_bytes;
        self.texture_bytes += other.texture_bytes;
        self.writeback_bytes += other.writeback_bytes;
        self.cycles += other.cycles;
    }
}

/// The counters of the chain that is running.
pub(crate) struct Meter {
    chip: Chip,
    counters: Mutex<Counters>,
}

impl Meter {
    pub(crate) fn new(chip: Chip) -> Self {
        Self { chip, counters: Mutex::new(Counters { chains: 1, ..Counters::default() }) }
    }

    /// Adds work, and stops the chain once it has used up its time.
    pub(crate) fn charge(&self, work: Counters) -> Result<()> {
        let mut counters = self.counters.lock().unwrap_or_else(PoisonError::into_inner);
        *counters += work;
        let mut bundles = counters.vertex_bundles;
        bundles += counters.fragment_bundles;
        bundles += counters.compute_bundles;
        // The one tiler takes at most a primitive a cycle.
        let shading = bundles.cycles(self.chip.gpu).div_ceil(self.chip.cores().into());
        counters.cycles = shading.max(counters.primitives);
        if counters.cycles > u64::from(self.chip.megahertz) * 1000 * TIME_LIMIT_MS {
            return Err(Fault::timeout(format!(
                "the chain needs over {TIME_LIMIT_MS} ms (rule 21)"
            )));
        }
        Ok(())
    }

    pub(crate) fn read(&self) -> Counters {
        *self.counters.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
