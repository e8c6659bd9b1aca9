//! What every unit may reach while a chain runs.

use crate::chip::Chip;
use crate::counters::Meter;
use crate::memory::Memory;
use crate::shader::{ProgramCache, Stale};

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) chip: Chip,
    pub(crate) memory: &'a Memory,
    pub(crate) programs: &'a ProgramCache,
    pub(crate) meter: &'a Meter,
    /// What earlier jobs of the chain wrote among the running job's uniforms.
    pub(crate) stale: &'a Stale,
}
