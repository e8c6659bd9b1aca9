//! The configuration in which each GPU is modelled.

use embla_hw::gpu::Gpu;
use embla_winsys::Time;

use crate::planted::{self, Defect};

/// A GPU as one system-on-chip might build it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Chip {
    pub(crate) gpu: Gpu,
    /// Most have a hole, so that per-core arrays sized by the count of cores overflow.
    pub(crate) core_mask: u32,
    /// The clock that turns cycles into time.
    pub(crate) megahertz: u32,
    /// Picks the order of workgroups and tiles.
    pub(crate) seed: u64,
    pub(crate) waivers: Waivers,
}

/// Breaches that the model lets pass, in jobs that are known to have them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Waivers {
    /// Rule 13: a blend shader in another block than its fragment shader.
    pub far_blend_shaders: bool,
    /// Rule 15: stale bytes at the end of a T720's compute or vertex job.
    pub stale_job_padding: bool,
    /// Rule 19: fewer copies of shared memory than any Mesa gives.
    pub few_shared_copies: bool,
}

impl Waivers {
    /// What the driver did when it wrote traces of version 1.
    pub const TRACE_VERSION_1: Self =
        Self { far_blend_shaders: true, stale_job_padding: true, few_shared_copies: true };
}

impl Chip {
    /// The system's counter is the Arm timer's, which Rockchip drives from a 24 MHz crystal.
    pub(crate) const TIMESTAMP_HERTZ: u64 = 24_000_000;
    const DEFAULT_MEGAHERTZ: u32 = 600;
    const DEFAULT_SEED: u64 = 1;

    pub(crate) fn new(gpu: Gpu) -> Self {
        let core_mask = match gpu {
            Gpu::T720 => 0b11,
            Gpu::T830 => 0b101,
            Gpu::T820 => 0b1011,
            Gpu::T760 => 0b1111,
            Gpu::T860 | Gpu::T880 => 0b1_1011,
        };
        Self {
            gpu,
            core_mask,
            megahertz: Self::DEFAULT_MEGAHERTZ,
            seed: Self::DEFAULT_SEED,
            waivers: Waivers::default(),
        }
    }

    pub(crate) fn cycles_in(self, nanoseconds: u64) -> u64 {
        nanoseconds.wrapping_mul(self.megahertz.into()) / 1000
    }

    /// What the system's counter reads at a time.
    pub(crate) fn timestamp(time: Time) -> u64 {
        (u128::from(time.0) * u128::from(Self::TIMESTAMP_HERTZ) / 1_000_000_000) as u64
    }

    /// Anything but zero means that a v5 chip was made without AFBC.
    pub(crate) fn afbc_features(self) -> u64 {
        planted::is(Defect::NoAfbc).into()
    }

    pub(crate) fn has_afbc(self) -> bool {
        self.gpu.has_afbc(self.afbc_features())
    }

    pub(crate) fn cores(self) -> u32 {
        self.core_mask.count_ones()
    }

    /// The length of per-core arrays.
    pub(crate) fn core_id_range(self) -> u32 {
        self.core_mask.ilog2() + 1
    }

    /// The id of the `n`th core, counting round from the highest.
    pub(crate) fn core_id(self, n: usize) -> u32 {
        let present = (0..self.core_id_range()).rev().filter(|id| self.core_mask >> id & 1 != 0);
        present.cycle().nth(n % self.cores() as usize).unwrap_or_default()
    }
}
