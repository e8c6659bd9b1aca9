//! What an optimised shader reads, writes and relies on.

use std::collections::BTreeSet;
use std::fmt;

use crate::abi::Descriptor;
use crate::ir::{Modes, Slot, Stage, SystemValue};

/// Facts about one shader, gathered after optimisation, so dead code counts for nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct ShaderInfo {
    pub stage: Stage,
    /// What it declares: workgroup size, derivative group, float controls, fragment origin and pixel
    /// centre, window-space position, untyped colour outputs, tessellation and geometry modes.
    pub modes: Modes,
    pub per_vertex: Interface,
    pub per_patch: Interface,
    /// Inputs of a tessellation control shader that it reads for another invocation's vertex.
    pub cross_invocation_inputs: Locations,
    /// The same for its outputs.
    pub cross_invocation_outputs: Locations,
    pub system_values: BTreeSet<SystemValue>,

    /// Every texture that an instruction may name.
    pub textures_used: BTreeSet<Descriptor>,
    /// Those that a texel fetch may name.
    pub textures_used_by_txf: BTreeSet<Descriptor>,
    pub samplers_used: BTreeSet<Descriptor>,
    pub images_used: BTreeSet<Descriptor>,

    pub shared_bytes: u32,
    /// It stores to buffers or images.
    pub writes_memory: bool,
    pub uses_barrier: bool,
    pub uses_subgroups: bool,
    /// It takes derivatives, for which a fragment shader needs helper invocations.
    pub uses_derivatives: bool,
    pub uses_discard: bool,
    pub uses_demote: bool,
    pub uses_clock: bool,
    pub uses_sparse_residency: bool,
}

/// How a shader uses its inputs and outputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    pub inputs_read: Locations,
    /// Those that a run-time index may reach.
    pub inputs_indirect: Locations,
    pub outputs_written: Locations,
    pub outputs_read: Locations,
    pub outputs_indirect: Locations,
}

/// A set of inputs or outputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Locations {
    pub generic: BTreeSet<u32>,
    pub builtins: BTreeSet<Slot>,
}

impl ShaderInfo {
    /// The facts of a shader that does nothing.
    pub fn new(stage: Stage, modes: Modes) -> Self {
        Self {
            stage,
            modes,
            per_vertex: Interface::default(),
            per_patch: Interface::default(),
            cross_invocation_inputs: Locations::default(),
            cross_invocation_outputs: Locations::default(),
            system_values: BTreeSet::new(),
            textures_used: BTreeSet::new(),
            textures_used_by_txf: BTreeSet::new(),
            samplers_used: BTreeSet::new(),
            images_used: BTreeSet::new(),
            shared_bytes: 0,
            writes_memory: false,
            uses_barrier: false,
            uses_subgroups: false,
            uses_derivatives: false,
            uses_discard: false,
            uses_demote: false,
            uses_clock: false,
            uses_sparse_residency: false,
        }
    }

    fn flags(&self) -> [(&'static str, bool); 17] {
        let modes = &self.modes;
        [
            ("kernel", modes.kernel),
            (
                "workgroup_size_variable",
                self.stage == Stage::Compute && modes.workgroup_size.is_none(),
            ),
            ("window_space_position", modes.window_space_position),
            ("untyped_color_outputs", modes.untyped_color_outputs),
            ("origin_upper_left", self.stage == Stage::Fragment && !modes.origin_lower_left),
            ("pixel_center_integer", modes.pixel_center_integer),
            ("early_fragment_tests", modes.early_fragment_tests),
            ("sample_shading", modes.sample_shading),
            ("point_mode", modes.tessellation.point_mode),
            ("writes_memory", self.writes_memory),
            ("uses_barrier", self.uses_barrier),
            ("uses_subgroups", self.uses_subgroups),
            ("uses_derivatives", self.uses_derivatives),
            ("uses_discard", self.uses_discard),
            ("uses_demote", self.uses_demote),
            ("uses_clock", self.uses_clock),
            ("uses_sparse_residency", self.uses_sparse_residency),
        ]
    }
}

/// Writes `name: words...`, unless there are none.
fn line<T: ToString>(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    words: impl IntoIterator<Item = T>,
) -> fmt::Result {
    let words: Vec<_> = words.into_iter().map(|word| word.to_string()).collect();
    if words.is_empty() { Ok(()) } else { writeln!(f, "{name}: {}", words.join(" ")) }
}

impl Locations {
    fn words(&self) -> impl Iterator<Item = String> {
        let builtins = self.builtins.iter().map(|slot| slot.name().to_owned());
        builtins.chain(self.generic.iter().map(u32::to_string))
    }
}

/// A line for each fact that holds. Descriptors are `set.binding[element]`.
impl fmt::Display for ShaderInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Modes { tessellation, geometry, .. } = self.modes;
        line(f, "stage", [self.stage.name()])?;
        for (prefix, io) in [("", &self.per_vertex), ("patch_", &self.per_patch)] {
            line(f, &format!("{prefix}inputs_read"), io.inputs_read.words())?;
            line(f, &format!("{prefix}inputs_read_indirectly"), io.inputs_indirect.words())?;
            line(f, &format!("{prefix}outputs_written"), io.outputs_written.words())?;
            line(f, &format!("{prefix}outputs_read"), io.outputs_read.words())?;
            line(f, &format!("{prefix}outputs_accessed_indirectly"), io.outputs_indirect.words())?;
        }
        line(f, "cross_invocation_inputs_read", self.cross_invocation_inputs.words())?;
        line(f, "cross_invocation_outputs_read", self.cross_invocation_outputs.words())?;
        line(f, "system_values", self.system_values.iter().map(|value| value.name()))?;
        for (name, descriptors) in [
            ("textures_used", &self.textures_used),
            ("textures_used_by_txf", &self.textures_used_by_txf),
            ("samplers_used", &self.samplers_used),
            ("images_used", &self.images_used),
        ] {
            line(
                f,
                name,
                descriptors.iter().map(|d| format!("{}.{}[{}]", d.set, d.binding, d.element)),
            )?;
        }

        line(f, "workgroup_size", self.modes.workgroup_size.into_iter().flatten())?;
        line(f, "shared_bytes", (self.shared_bytes > 0).then_some(self.shared_bytes))?;
        line(f, "derivative_group", self.modes.derivative_group.map(|group| group.name()))?;
        for (bits, controls) in [16, 32, 64].into_iter().zip(self.modes.float_controls) {
            let words = [
                controls.rounding.map(|rounding| rounding.name()),
                controls.flush_denormals.then_some("flush_denormals"),
                controls.preserve_specials.then_some("preserve_signed_zero_inf_nan"),
            ];
            line(f, &format!("float_controls_{bits}"), words.into_iter().flatten())?;
        }
        line(f, "depth_layout", self.modes.depth_layout.map(|layout| layout.name()))?;
        line(f, "input_primitive", geometry.input.map(|primitive| primitive.name()))?;
        line(f, "output_primitive", tessellation.primitive.or(geometry.output).map(|p| p.name()))?;
        line(f, "output_vertices", tessellation.output_vertices.or(geometry.output_vertices))?;
        line(f, "invocations", geometry.invocations)?;
        line(f, "spacing", tessellation.spacing.map(|spacing| spacing.name()))?;
        line(f, "clockwise", tessellation.clockwise)?;
        line(f, "flags", self.flags().into_iter().filter_map(|(name, set)| set.then_some(name)))
    }
}
