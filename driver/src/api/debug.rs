//! The switches of `EMBLA_DEBUG`.

use std::io::{self, Write};
use std::sync::Arc;

use embla_compiler::abi::DebugOptions;
use embla_winsys::Kernel;
use embla_winsys::trace::Tracer;

use crate::resource::Fallbacks;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DebugSwitches {
    pub compiler: DebugOptions,
    pub(super) fallbacks: Fallbacks,
    pub(super) synchronous: bool,
    pub single_target: bool,
    trace: bool,
}

type Switch = (&'static str, fn(&mut DebugSwitches), &'static str);

const SWITCHES: &[Switch] = &[
    ("atomics", |on| on.compiler.atomic_sharing = true, "load and store shared data with atomics"),
    (
        "coarsefilter",
        |on| on.fallbacks.coarse_filters = true,
        "offer Vulkan 1.3, with 4-bit filters",
    ),
    (
        "fencetimes",
        |on| on.fallbacks.fence_times = true,
        "take times from fences, not from the GPU",
    ),
    ("fewinputs", |on| on.fallbacks.few_inputs = true, "offer 16 vertex inputs and 16 varyings"),
    ("fewuniforms", |on| on.compiler.few_uniforms = true, "keep at most 8 uniforms in registers"),
    ("fourhalves", |on| on.compiler.four_halves = true, "compute at most 4 half floats at once"),
    ("ir", |on| on.compiler.print_ir = true, "print each shader's IR after every pass"),
    ("noafbc", |on| on.fallbacks.plain_images = true, "compress no image"),
    ("nocrc", |on| on.fallbacks.no_checksums = true, "write tiles even if they have not changed"),
    // The model reads this one itself.
    ("noexec", |_| (), "make the model end jobs without running them"),
    ("nogeometry", |on| on.fallbacks.no_geometry = true, "offer no geometry shaders"),
    ("nolazy", |on| on.fallbacks.eager_memory = true, "give lazy memory all its pages at once"),
    ("noopt", |on| on.compiler.no_optimize = true, "run only the passes that correctness needs"),
    (
        "persample",
        |on| on.compiler.merge_by_sample = true,
        "shade each sample that a shader blends",
    ),
    ("shiftbytes", |on| on.compiler.shift_bytes = true, "unpack bytes with shifts"),
    ("smallgroups", |on| on.compiler.small_groups = true, "give a workgroup at most 64 threads"),
    ("spill", |on| on.compiler.force_spill = true, "make nearly every shader spill"),
    (
        "splitchains",
        |on| on.fallbacks.split_chains = true,
        "end a chain at each dependent dispatch",
    ),
    ("storedepth", |on| on.fallbacks.stored_depth = true, "read depth inputs from memory"),
    ("storeinputs", |on| on.fallbacks.stored_inputs = true, "read colour inputs from memory"),
    ("storesamples", |on| on.fallbacks.stored_samples = true, "resolve in a pass of its own"),
    ("sync", |on| on.synchronous = true, "finish each submission before its call returns"),
    ("t720", |on| on.single_target = true, "offer the Mali-T720, which falls short of Vulkan"),
    ("trace", |on| on.trace = true, "save each chain and what the GPU wrote, for `embla replay`"),
    ("validate", |on| on.compiler.validate = true, "check the IR and the register allocation"),
    ("wholepass", |on| on.fallbacks.whole_passes = true, "never cut a pass into several jobs"),
    ("wholerange", |on| on.fallbacks.whole_ranges = true, "shade sparse draws' unused vertices"),
];

impl DebugSwitches {
    /// Reads the variable, answers `help`, and logs each word that names no switch.
    pub fn from_environment() -> Self {
        let list = std::env::var_os("EMBLA_DEBUG").unwrap_or_default();
        let list = list.to_string_lossy();
        let (switches, unknown) = Self::parse(&list);
        for word in unknown {
            if word == "help" {
                // A failure has nowhere to go.
                let _ = write!(io::stderr(), "EMBLA_DEBUG takes a list of:\n{}", Self::help());
            } else {
                log::error!("EMBLA_DEBUG has no switch {word:?}: EMBLA_DEBUG=help lists them");
            }
        }
        switches
    }

    /// The kernel that a new device should use.
    pub fn watch(&self, kernel: Arc<dyn Kernel>) -> io::Result<Arc<dyn Kernel>> {
        Ok(if self.trace { Arc::new(Tracer::new(kernel)?) } else { kernel })
    }

    /// Reads a list separated by commas or spaces. Also gives the words that name no switch.
    fn parse(list: &str) -> (Self, Vec<&str>) {
        let (mut switches, mut unknown) = (Self::default(), Vec::new());
        for word in list.split([',', ' ']).filter(|word| !word.is_empty()) {
            match SWITCHES.iter().find(|(name, ..)| *name == word) {
                Some((_, turn_on, _)) => turn_on(&mut switches),
                None => unknown.push(word),
            }
        }
        (switches, unknown)
    }

    /// The help text, which has a line for each switch.
    fn help() -> String {
        SWITCHES.iter().map(|(name, _, meaning)| format!("  {name:<14}{meaning}\n")).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_word_does_not_hide_the_rest() {
        let (switches, unknown) = DebugSwitches::parse("spill, spil,sync,");
        assert!(switches.compiler.force_spill && switches.synchronous);
        assert!(!switches.compiler.print_ir);
        assert_eq!(unknown, ["spil"]);
    }
}
