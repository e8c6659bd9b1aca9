//! Lowers and optimises the IR, from what the front end emits to what the back end selects from.
//!
//! This file is the order of the passes. Each pass's own file says what it needs and leaves.

mod accesses;
mod copier;
mod emit;
mod flow;
mod gather;
mod lower;
mod opt;
mod runner;
mod size;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod trips;

use accesses::gather_accesses;
use emit::contains;
use gather::gather_info;
use lower::alu::{is_division, lower_alu, split_fused};
use lower::anisotropy::emulate_anisotropy;
use lower::arrays::{Indices, lower_arrays};
use lower::clip::{output_distances, postpone_early_tests, test_distances};
use lower::clock::lower_clock;
use lower::denormals::flush_denormals;
use lower::float_division::expand_float_division;
use lower::fragment_inputs::{Rate, lower_fragment_values};
use lower::helpers::{lower_helpers, needs_helpers};
use lower::image::lower_images;
use lower::int8::lower_int8;
use lower::int64::{lower_int64, needs_splitting};
use lower::interpolation::lower_interpolation;
use lower::invocations::weave_invocations;
use lower::kills::demote_kills;
use lower::link::{FragmentTable, link_varyings};
use lower::memory::lower_memory;
use lower::outputs::{gather_outputs, take_outputs};
use lower::preload::{apply_preload, choose_preload};
use lower::shared::bound_shared_offsets;
use lower::sparse::lower_sparse;
use lower::supported::{check_descriptors, check_instructions};
use lower::tables::{Tables, flatten_descriptors};
use lower::texture::{lower_textures, remove_implicit_lod};
use lower::unnamed::{needs_named_vertices, skip_unnamed_vertices};
use lower::vertex::{keep_invariance, lower_vertex_inputs, store_position};
use lower::workgroup::{has_subgroup_ops, lower_ids, mappings};
use lower::writeout::{shading_rate, write_outputs};
use lower::ycbcr::convert_ycbcr;
use opt::control_flow::simplify_control_flow;
use opt::dead_code::remove_dead_code;
use opt::if_convert::convert_ifs;
use opt::precision::relax_precision;
use opt::reassociate::reassociate;
use opt::rotate::rotate_loops;
use opt::simplify::simplify;
use opt::ssa::{can_promote, locals_to_ssa};
use opt::transfers::{merge_loads, merge_stores};
use opt::unroll::unroll_loops;
use opt::vectorize::vectorize;
use runner::{Runner, pass};
use size::check_size;
use trips::count_trips;

use crate::Error;
use crate::abi::{
    Accesses, ComputeKey, DebugOptions, GraphicsKey, Options, Preload, Resources, Uniforms,
    VaryingLayout, Workgroup,
};
use crate::formula::FormulaBuilder;
use crate::info::ShaderInfo;
use crate::ir::{Shader, Stage};

pub(crate) use lower::supported::{check_declarations, check_stage};
pub(crate) use lower::workgroup::register_limit;

/// A bound on rounds keeps compile time linear. Real shaders settle in three or four.
const MAX_ROUNDS: usize = 8;
/// The values of more invocations than this seldom fit a thread's registers.
const MAX_UNROLLED_INVOCATIONS: u32 = 4;

/// A shader that is ready for the back end, and what it expects of the driver.
pub(crate) struct Lowered {
    pub(crate) shader: Shader,
    pub(crate) resources: Resources,
    pub(crate) uniforms: Uniforms,
    pub(crate) preload: Preload,
    pub(crate) info: ShaderInfo,
    pub(crate) accesses: Accesses,
    pub(crate) formula: FormulaBuilder,
}

pub(crate) struct LoweredVertex {
    pub(crate) lowered: Lowered,
    pub(crate) needs_named_vertices: bool,
}

pub(crate) struct LoweredFragment {
    pub(crate) lowered: Lowered,
    /// A bit for each colour target that it writes.
    pub(crate) targets: u8,
    pub(crate) per_sample: bool,
    pub(crate) needs_helpers: bool,
    pub(crate) clips: bool,
}

/// A compute shader, lowered as far as can be without choosing how its workgroups run.
pub(crate) struct Compute<'a> {
    unit: Unit<'a>,
    /// The choices, best first.
    pub(crate) mappings: Vec<Workgroup>,
}

/// One stage being lowered.
#[derive(Clone)]
struct Unit<'a> {
    runner: Runner,
    tables: Tables<'a>,
    info: ShaderInfo,
}

/// Puts what the front end emits in SSA form and optimises it. Everything else here starts from that.
pub(crate) fn optimize_source(shader: Shader, debug: DebugOptions) -> Result<Shader, Error> {
    let mut r = Runner::new(shader, debug);
    r.check("the front end")?;
    pass!(r, keep_invariance);
    optimize(&mut r, true)?;
    Ok(r.shader)
}

/// The facts of a shader of any stage, even one that cannot be lowered.
pub(crate) fn analyze(shader: Shader, options: &Options) -> Result<ShaderInfo, Error> {
    Ok(Unit::analyzed(shader, options, |_| Ok(()))?.info)
}

fn optimize(r: &mut Runner, unroll: bool) -> Result<(), Error> {
    for _ in 0..MAX_ROUNDS {
        pass!(r, locals_to_ssa);
        pass!(r, simplify);
        pass!(r, remove_dead_code);
        if !reshape(r, unroll)? && !can_promote(&r.shader) {
            break;
        }
    }
    Ok(())
}

/// Changes control flow, all in one round where each change opens the way for the next.
fn reshape(r: &mut Runner, unroll: bool) -> Result<bool, Error> {
    let simplified = pass!(r, simplify_control_flow);
    if r.debug.no_optimize {
        return Ok(simplified);
    }
    Ok(simplified | pass!(r, convert_ifs) | (unroll && pass!(r, unroll_loops)))
}

/// Fits lowered code to the chip's units. What this makes would hide patterns from earlier passes.
fn tune(r: &mut Runner) -> Result<(), Error> {
    let rotated = pass!(r, rotate_loops);
    if rotated {
        // The guard either folds away, or becomes an `if` around the loop.
        pass!(r, simplify);
        _ = pass!(r, simplify_control_flow) && pass!(r, simplify_control_flow);
        pass!(r, remove_dead_code);
    }
    let reordered = pass!(r, merge_loads) | pass!(r, merge_stores) | pass!(r, reassociate);
    if reordered {
        pass!(r, remove_dead_code);
    }
    if pass!(r, vectorize) || rotated || reordered {
        pass!(r, simplify);
        pass!(r, remove_dead_code);
    }
    pass!(r, relax_precision);
    Ok(())
}

impl<'a> Unit<'a> {
    /// Gathers the facts of a shader. `check` may refuse it before its tables are made.
    fn analyzed(
        shader: Shader,
        options: &'a Options,
        check: impl FnOnce(&Shader) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let (mut r, mut tables) = (Runner::new(shader, options.debug), Tables::new(options));
        check_descriptors(&r.shader, options)?;
        check(&r.shader)?;
        tables.accesses = gather_accesses(&r.shader, options);
        pass!(r, count_trips, &mut tables);
        pass!(r, flatten_descriptors, &mut tables);
        Ok(Self { info: gather_info(&r.shader, &tables), runner: r, tables })
    }

    /// The steps that every stage starts with.
    fn new(shader: Shader, options: &'a Options) -> Result<Self, Error> {
        let mut unit =
            Self::analyzed(shader, options, |shader| check_instructions(shader, options))?;
        let r = &mut unit.runner;
        check_size(&r.shader)?;
        pass!(r, remove_implicit_lod);
        pass!(r, gather_outputs);
        pass!(r, lower_arrays, Indices::Wild);
        pass!(r, locals_to_ssa);
        Ok(unit)
    }

    fn lower_resources(&mut self) -> Result<(), Error> {
        let Self { runner: r, tables, .. } = self;
        pass!(r, lower_sparse, tables);
        if !tables.options.ycbcr_samplers.is_empty() {
            pass!(r, convert_ycbcr, tables);
        }
        if tables.options.anisotropy {
            pass!(r, emulate_anisotropy, tables);
        }
        pass!(r, lower_textures, tables);
        pass!(r, lower_images, tables);
        pass!(r, lower_memory, tables);
        Ok(())
    }

    /// The steps that every stage ends with.
    fn finish(self) -> Result<Lowered, Error> {
        let Self { runner: mut r, mut tables, info } = self;
        pass!(r, lower_clock);
        pass!(r, locals_to_ssa);
        pass!(r, split_fused);
        pass!(r, expand_float_division);
        // Divisors and shift counts must be seen to be constant before they are lowered.
        if contains(&r.shader, is_division) || needs_splitting(&r.shader) {
            pass!(r, simplify);
            pass!(r, remove_dead_code);
        }
        if pass!(r, lower_int64) | pass!(r, lower_int8) {
            pass!(r, simplify);
        }
        pass!(r, lower_alu);
        pass!(r, flush_denormals);
        optimize(&mut r, false)?;
        check_size(&r.shader)?;
        pass!(r, count_trips, &mut tables);
        if !r.debug.no_optimize {
            tune(&mut r)?;
        }

        let uniforms = tables.uniforms.pack(&mut r.shader);
        r.check("packing uniforms")?;
        let preload = choose_preload(&r.shader);
        if pass!(r, apply_preload, preload) {
            pass!(r, merge_loads);
        }
        let resources = tables.resources(&uniforms)?;
        let Tables { accesses, formula, .. } = tables;
        Ok(Lowered { shader: r.shader, resources, uniforms, preload, info, accesses, formula })
    }
}

impl<'a> Compute<'a> {
    pub(crate) fn new(
        shader: Shader,
        options: &'a Options,
        key: &ComputeKey,
    ) -> Result<Self, Error> {
        let mut unit = Unit::new(shader, options)?;
        pass!(unit.runner, bound_shared_offsets);
        unit.lower_resources()?;
        pass!(unit.runner, locals_to_ssa);
        let mut mappings = mappings(&unit.runner.shader, &unit.info, key);
        if options.debug.small_groups {
            mappings.drain(..mappings.len() - 1);
        }
        Ok(Self { mappings, unit })
    }

    pub(crate) fn lower(&self, workgroup: &Workgroup) -> Result<Lowered, Error> {
        let mut unit = self.unit.clone();
        let Unit { runner: r, tables, .. } = &mut unit;
        match workgroup.invocations_per_thread {
            1 => _ = pass!(r, lower_ids, tables, workgroup),
            per_thread => {
                pass!(r, simplify);
                pass!(r, remove_dead_code);
                // Subgroups meet so often that the stack would cost more than spilling does.
                let unroll = per_thread <= MAX_UNROLLED_INVOCATIONS || has_subgroup_ops(&r.shader);
                pass!(r, weave_invocations, tables, per_thread);
                optimize(r, unroll)?;
                pass!(r, lower_arrays, Indices::InRange);
                pass!(r, lower_memory, tables);
            }
        }
        unit.finish()
    }
}

/// Lowers and links a vertex shader and its fragment shader.
pub(crate) fn lower_graphics(
    vertex: Shader,
    fragment: Option<Shader>,
    options: &Options,
    key: &GraphicsKey,
) -> Result<(LoweredVertex, Option<LoweredFragment>, VaryingLayout), Error> {
    let mut vertex = Unit::new(vertex, options)?;
    let needs_named_vertices = needs_named_vertices(&vertex.runner.shader, options);
    let finish_vertex = |mut vertex: Unit| {
        pass!(vertex.runner, skip_unnamed_vertices, &mut vertex.tables, key.vertices);
        Ok::<_, Error>(LoweredVertex { lowered: vertex.finish()?, needs_named_vertices })
    };
    pass!(vertex.runner, lower_vertex_inputs, &mut vertex.tables, key);
    vertex.lower_resources()?;
    pass!(vertex.runner, locals_to_ssa);
    let shader = &mut vertex.runner.shader;
    let mut outputs = take_outputs(shader);
    let tests = output_distances(shader, &mut outputs, key);
    let vertex_table = store_position(shader, &outputs, &mut vertex.tables, key);

    if fragment.is_none() && tests.is_empty() {
        let varyings = VaryingLayout { vertex: vertex_table, ..VaryingLayout::default() };
        return Ok((finish_vertex(vertex)?, None, varyings));
    }
    let mut fragment = Unit::new(fragment.unwrap_or(Shader::new(Stage::Fragment)), options)?;
    let r = &mut fragment.runner;
    let clips = !tests.is_empty();
    let rate = shading_rate(&r.shader, key, clips);
    let per_sample = rate != Rate::Pixel;
    if clips {
        pass!(r, postpone_early_tests, key);
    }
    pass!(r, test_distances, &tests, per_sample);
    if pass!(r, lower_interpolation, key.samples, per_sample) {
        pass!(r, remove_dead_code);
    }
    pass!(r, demote_kills);
    pass!(r, lower_helpers);
    let colors = take_outputs(&mut r.shader);
    let targets = write_outputs(&mut r.shader, &colors, &mut fragment.tables, key);
    pass!(r, remove_dead_code);
    fragment.lower_resources()?;
    let (r, mut fragment_table) = (&mut fragment.runner, FragmentTable::default());
    pass!(r, lower_fragment_values, &mut fragment.tables, &mut fragment_table, (key, rate));

    let varyings = link_varyings(
        (&mut vertex.runner.shader, &outputs, vertex_table),
        (&mut r.shader, fragment_table),
    );
    vertex.runner.check("linking")?;
    r.check("linking")?;
    let lowered = fragment.finish()?;
    let needs_helpers = needs_helpers(&lowered.shader);
    Ok((
        finish_vertex(vertex)?,
        Some(LoweredFragment { lowered, targets, per_sample, needs_helpers, clips }),
        varyings,
    ))
}
