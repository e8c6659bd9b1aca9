//! The Midgard GPUs: their ids, names, errata and thread limits.
//!
//! Sources: Mesa's `pan_props.c`, `midgard_quirks.h` and `kmod/panfrost_kmod.c`.

use std::fmt;
use std::str::FromStr;

/// A Midgard GPU model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Gpu {
    T720,
    T760,
    T820,
    T830,
    #[default]
    T860,
    T880,
}

/// The generation of a GPU's descriptors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arch {
    /// One render target, described by the single-target framebuffer descriptor.
    V4,
    V5,
}

/// How a GPU departs from the T860.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Quirks {
    /// Texture operands share r26/r27 with loads and stores, and texture results share r0/r1.
    pub register_aliasing: bool,
    /// The tile buffer is read with the older opcodes.
    pub old_tile_loads: bool,
    /// Sampling at an explicit LOD ignores the sampler's bias and clamps.
    pub explicit_lod_ignores_sampler: bool,
    /// The ALU tags 0xC to 0xF fault.
    pub no_high_alu_tags: bool,
    /// Texture instructions must have an out-of-order count of zero.
    pub no_out_of_order_texturing: bool,
    /// Mesa's gathers fail on a real T760 (`panfrost-t760-fails.txt`), and never run on a T720.
    pub doubtful_gathers: bool,
    /// The tiler has one level of bins instead of a hierarchy.
    pub flat_tiler: bool,
}

/// A name that is no Midgard GPU's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown GPU {0:?}: expected one of {names}", names = Gpu::ALL.map(Gpu::name).join(", "))]
pub struct UnknownGpu(pub String);

impl Gpu {
    pub const ALL: [Self; 6] =
        [Self::T720, Self::T760, Self::T820, Self::T830, Self::T860, Self::T880];

    /// Threads on one core, and so in one workgroup, with the fewest registers.
    pub const MAX_THREADS: u32 = 256;
    /// The parts of jobs that a core works on at once.
    pub const TASKS_PER_CORE: u32 = 4;
    /// The 128-bit registers that a core's threads share.
    pub const REGISTERS_PER_CORE: u32 = 1024;
    pub const MAX_WORK_REGISTERS: u32 = 16;
    /// Work and uniform registers together.
    pub const MAX_REGISTERS: u32 = 24;

    /// The GPU with this `GPU_PROD_ID` parameter.
    pub fn from_id(id: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|gpu| gpu.id() == id)
    }

    pub const fn id(self) -> u32 {
        match self {
            Self::T720 => 0x720,
            Self::T760 => 0x750,
            Self::T820 => 0x820,
            Self::T830 => 0x830,
            Self::T860 => 0x860,
            Self::T880 => 0x880,
        }
    }

    /// The name on command lines, such as `t860`. `Display` gives `Mali-T860`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::T720 => "t720",
            Self::T760 => "t760",
            Self::T820 => "t820",
            Self::T830 => "t830",
            Self::T860 => "t860",
            Self::T880 => "t880",
        }
    }

    pub const fn arch(self) -> Arch {
        match self {
            Self::T720 => Arch::V4,
            _ => Arch::V5,
        }
    }

    pub const fn quirks(self) -> Quirks {
        let small = matches!(self, Self::T720 | Self::T820 | Self::T830);
        let oldest = matches!(self, Self::T720);
        Quirks {
            register_aliasing: small,
            old_tile_loads: oldest,
            explicit_lod_ignores_sampler: oldest,
            no_high_alu_tags: matches!(self, Self::T720 | Self::T760),
            no_out_of_order_texturing: oldest,
            doubtful_gathers: matches!(self, Self::T720 | Self::T760),
            flat_tiler: small,
        }
    }

    /// AFBC came with v5, and a chip made without it has a nonzero `AFBC_FEATURES` parameter.
    pub const fn has_afbc(self, afbc_features: u64) -> bool {
        matches!(self.arch(), Arch::V5) && afbc_features == 0
    }

    /// Arithmetic pipes in a core, beside its one load/store and one texture pipe.
    /// Source: Arm's Midgard shader core guide.
    pub const fn alu_pipes(self) -> u32 {
        match self {
            Self::T720 | Self::T820 => 1,
            Self::T760 | Self::T830 | Self::T860 => 2,
            Self::T880 => 3,
        }
    }

    /// Bytes of colour in the tile buffer. The T720's figure is from Mesa 26.1.
    pub const fn tile_buffer_bytes(self) -> u32 {
        match self.arch() {
            Arch::V4 => 4096,
            Arch::V5 => 8192,
        }
    }

    /// Threads that a core holds when each has this many work registers.
    pub const fn max_threads(self, work_registers: u32) -> u32 {
        let allocated = if work_registers < 4 { 4 } else { work_registers.next_power_of_two() };
        Self::REGISTERS_PER_CORE / allocated
    }

    /// The workgroups of this size that a core's tasks can hold, rounded up to a power of two. No
    /// more copies of shared memory are of use. Source: `pan_calc_wls_instances` in Mesa 26.
    pub const fn resident_groups(threads: u32) -> u32 {
        let per_task = (Self::MAX_THREADS / Self::TASKS_PER_CORE).div_ceil(threads);
        (per_task * Self::TASKS_PER_CORE).next_power_of_two()
    }
}

impl FromStr for Gpu {
    type Err = UnknownGpu;

    fn from_str(name: &str) -> Result<Self, UnknownGpu> {
        let known = Self::ALL.into_iter().find(|gpu| gpu.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| UnknownGpu(name.to_owned()))
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mali-{self:?}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_t760_does_not_carry_its_name_in_its_id() {
        assert_eq!(Gpu::from_id(0x750), Some(Gpu::T760));
        assert_eq!(Gpu::from_id(0x760), None);
    }

    #[test]
    fn an_unknown_name_lists_the_known_ones() {
        assert_eq!("T860".parse(), Ok(Gpu::T860));
        assert_eq!(
            "g52".parse::<Gpu>().unwrap_err().to_string(),
            "unknown GPU \"g52\": expected one of t720, t760, t820, t830, t860, t880"
        );
    }

    #[test]
    fn threads_halve_as_registers_double() {
        let threads = [0, 4, 5, 8, 9, 16].map(|registers| Gpu::T860.max_threads(registers));
        assert_eq!(threads, [256, 256, 128, 128, 64, 64]);
    }
}
