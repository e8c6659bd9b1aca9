//! The order of the passes, as three flat lists. Each ends where its result is shared or must wait:
//!
//! 1. [`optimize_source`] runs once for a shader, however many pipelines use it.
//! 2. [`lower`] runs until the stages are linked, or a workgroup is mapped onto threads.
//! 3. [`finish`] runs again if the back end asks for another mapping.

use std::mem::take;

use super::accesses::gather_accesses;
use super::emit::contains;
use super::gather::gather_info;
use super::lower::alu::{is_division, lower_alu, split_fused};
use super::lower::anisotropy::{emulate_anisotropy, may_be_anisotropic};
use super::lower::arrays::{Indices, lower_arrays};
use super::lower::bounds::bound_uniform_loads;
use super::lower::clip::{DistanceTest, output_distances, postpone_early_tests, test_distances};
use super::lower::clock::lower_clock;
use super::lower::constant_tables::lower_constant_tables;
use super::lower::denormals::flush_denormals;
use super::lower::float_division::expand_float_division;
use super::lower::fragment_inputs::{Rate, lower_fragment_values};
use super::lower::helpers::lower_helpers;
use super::lower::image::lower_images;
use super::lower::int8::lower_int8;
use super::lower::int64::{lower_int64, needs_splitting};
use super::lower::interpolation::lower_interpolation;
use super::lower::invocations::{is_worth_unrolling, weave_invocations};
use super::lower::kills::demote_kills;
use super::lower::link::FragmentTable;
use super::lower::memory::lower_memory;
use super::lower::outputs::{Outputs, gather_outputs, take_outputs};
use super::lower::preamble::precompute_uniforms;
use super::lower::preload::{apply_preload, choose_preload};
use super::lower::shared::bound_shared_offsets;
use super::lower::sparse::lower_sparse;
use super::lower::supported::{check_descriptors, check_instructions};
use super::lower::tables::{Tables, flatten_descriptors};
use super::lower::texture::{lower_textures, remove_implicit_lod};
use super::lower::tile_inputs::read_tile_inputs;
use super::lower::unchecked_loops::add_unchecked_loops;
use super::lower::unnamed::{needs_named_vertices, skip_unnamed_vertices};
use super::lower::vertex::{keep_invariance, lower_vertex_inputs, store_position};
use super::lower::workgroup::lower_ids;
use super::lower::writeout::{Epilogue, shading_rate, write_outputs};
use super::lower::ycbcr::convert_ycbcr;
use super::opt::addresses::{has_offsets, shape_addresses};
use super::opt::conditions::balance_conditions;
use super::opt::control_flow::simplify_control_flow;
use super::opt::dead_code::remove_dead_code;
use super::opt::dots::spread_dots;
use super::opt::if_convert::convert_ifs;
use super::opt::invariants::hoist_invariants;
use super::opt::precision::relax_precision;
use super::opt::ranges::use_ranges;
use super::opt::reassociate::reassociate;
use super::opt::rotate::rotate_loops;
use super::opt::simplify::simplify;
use super::opt::ssa::{can_promote, locals_to_ssa};
use super::opt::transfers::{merge_loads, merge_stores};
use super::opt::unroll::unroll_loops;
use super::opt::vectorize::vectorize;
use super::opt::widen::widen_gathers;
use super::runner::{Runner, pass, tune};
use super::size::check_size;
use super::trips::count_trips;
use super::{LoweredShader, Lowering};
use crate::Error;
use crate::abi::{DebugOptions, GraphicsKey, Options, Uniforms, Varying, Vertices, Workgroup};
use crate::ir::Shader;

/// A bound on rounds keeps compile time linear. Real shaders settle in three or four.
const MAX_ROUNDS: usize = 8;

/// The stage that [`lower`] works on: the state that it reads, and where it leaves what linking needs.
pub(super) enum StageIo<'a> {
    Compute,
    Vertex(&'a GraphicsKey, &'a mut VertexIo),
    Fragment(&'a GraphicsKey, &'a [DistanceTest], &'a mut FragmentIo),
}

#[derive(Default)]
pub(super) struct VertexIo {
    pub(super) needs_named_vertices: bool,
    pub(super) outputs: Outputs,
    /// The clip and cull distances that the fragment shader must test.
    pub(super) distance_tests: Vec<DistanceTest>,
    pub(super) varyings: Vec<Varying>,
}

#[derive(Default)]
pub(super) struct FragmentIo {
    pub(super) rate: Rate,
    pub(super) epilogue: Epilogue,
    pub(super) varyings: FragmentTable,
}

/// The threads that run the shader that [`finish`] works on.
#[derive(Clone, Copy)]
pub(super) enum Threads<'a> {
    Workgroup(&'a Workgroup),
    Vertices(Vertices),
    Fragments,
}

/// Puts what the front end emits in SSA form and optimises it.
pub(crate) fn optimize_source(shader: Shader, debug: DebugOptions) -> Result<Shader, Error> {
    let mut r = Runner::new(shader, debug);
    r.check("the front end")?;
    pass!(r, keep_invariance);
    optimize(&mut r, true)?;
    if tune!(r, use_ranges) {
        optimize(&mut r, true)?;
    }
    Ok(r.shader)
}

/// Lowers an optimised shader's inputs, outputs and resources.
pub(super) fn lower<'a>(
    shader: Shader,
    options: &'a Options,
    mut stage: StageIo,
) -> Result<Lowering<'a>, Error> {
    check_descriptors(&shader, options)?;
    check_instructions(&shader, options)?;
    check_size(&shader)?;
    let (mut r, mut tables) = (Runner::new(shader, options.debug), Tables::new(options));

    if let StageIo::Fragment(key, ..) = stage
        && pass!(r, read_tile_inputs, options, key)
    {
        pass!(r, remove_dead_code);
    }
    tables.accesses = gather_accesses(&r.shader, options);
    pass!(r, count_trips, &mut tables);
    pass!(r, flatten_descriptors, &mut tables);
    let info = gather_info(&r.shader, &tables);
    pass!(r, remove_implicit_lod);
    pass!(r, gather_outputs);
    pass!(r, lower_constant_tables, &mut tables);
    pass!(r, lower_arrays, Indices::Wild);
    pass!(r, locals_to_ssa);

    match &mut stage {
        StageIo::Compute => _ = pass!(r, bound_shared_offsets),
        StageIo::Vertex(key, io) => {
            io.needs_named_vertices = needs_named_vertices(&r.shader, options);
            pass!(r, lower_vertex_inputs, &mut tables, key);
        }
        StageIo::Fragment(key, tests, io) => {
            io.rate = shading_rate(&r.shader, options, key, !tests.is_empty());
            let per_sample = io.rate != Rate::Pixel;
            if !tests.is_empty() {
                pass!(r, postpone_early_tests, key);
            }
            pass!(r, test_distances, tests, per_sample);
            if pass!(r, lower_interpolation, key.samples, per_sample) {
                pass!(r, remove_dead_code);
            }
            pass!(r, demote_kills);
            pass!(r, lower_helpers);
            let colors = take_outputs(&mut r.shader);
            io.epilogue = write_outputs(&mut r.shader, &colors, &mut tables, (key, io.rate));
            pass!(r, remove_dead_code);
        }
    }

    pass!(r, lower_sparse, &mut tables);
    if !options.ycbcr_samplers.is_empty() {
        pass!(r, convert_ycbcr, &mut tables);
    }
    tables.may_be_anisotropic = contains(&r.shader, may_be_anisotropic);
    if options.anisotropy {
        pass!(r, emulate_anisotropy, &mut tables);
    }
    pass!(r, lower_textures, &mut tables);
    pass!(r, lower_images, &mut tables);
    if options.robust_buffers {
        pass!(r, bound_uniform_loads, &mut tables);
    }
    if has_offsets(&r.shader) {
        tune!(r, hoist_invariants);
        if tune!(r, shape_addresses, options.robust_buffers) && options.robust_buffers {
            pass!(r, simplify);
            tune!(r, add_unchecked_loops, &mut tables);
        }
    }
    pass!(r, lower_memory, &mut tables);

    match stage {
        StageIo::Compute => _ = pass!(r, locals_to_ssa),
        StageIo::Vertex(key, io) => {
            pass!(r, locals_to_ssa);
            io.outputs = take_outputs(&mut r.shader);
            io.distance_tests = output_distances(&mut r.shader, &mut io.outputs, key);
            io.varyings = store_position(&mut r.shader, &io.outputs, &mut tables, key);
        }
        StageIo::Fragment(key, _, io) => {
            pass!(r, lower_fragment_values, &mut tables, &mut io.varyings, (key, io.rate));
        }
    }
    Ok(Lowering { runner: r, tables, info })
}

/// Lowers the rest, and fits the code to the chip.
pub(super) fn finish(lowering: Lowering, threads: Threads) -> Result<LoweredShader, Error> {
    let Lowering { runner: mut r, mut tables, info } = lowering;
    match threads {
        Threads::Workgroup(workgroup @ Workgroup { invocations_per_thread: 1, .. }) => {
            pass!(r, lower_ids, &mut tables, workgroup);
        }
        Threads::Workgroup(&Workgroup { invocations_per_thread: per_thread, .. }) => {
            pass!(r, simplify);
            pass!(r, remove_dead_code);
            let unroll = is_worth_unrolling(&r.shader, per_thread);
            pass!(r, weave_invocations, &mut tables, per_thread);
            optimize(&mut r, unroll)?;
            pass!(r, lower_arrays, Indices::Invocations);
            pass!(r, lower_memory, &mut tables);
        }
        Threads::Vertices(vertices) => _ = pass!(r, skip_unnamed_vertices, &mut tables, vertices),
        Threads::Fragments => {}
    }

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

    // What these passes make suits the chip's units, but would hide patterns from the earlier ones.
    if tune!(r, rotate_loops) {
        // The guard either folds away, or becomes an `if` around the loop.
        pass!(r, simplify);
        _ = pass!(r, simplify_control_flow) && pass!(r, simplify_control_flow);
        clean(&mut r)?;
    }
    if tune!(r, balance_conditions) | tune!(r, merge_loads) | tune!(r, merge_stores) {
        clean(&mut r)?;
    }
    if tune!(r, reassociate) {
        pass!(r, remove_dead_code);
    }
    if tune!(r, widen_gathers) {
        clean(&mut r)?;
    }
    if tune!(r, vectorize) {
        clean(&mut r)?;
    }
    if tune!(r, precompute_uniforms, &mut tables) {
        pass!(r, remove_dead_code);
    }
    tune!(r, hoist_invariants);
    tune!(r, spread_dots);
    tune!(r, relax_precision);

    let (preamble, constants) = (take(&mut tables.preamble), take(&mut tables.constants));
    let uniforms = Uniforms { preamble, constants, ..tables.uniforms.pack(&mut r.shader) };
    r.check("packing uniforms")?;
    let preload = choose_preload(&r.shader);
    if pass!(r, apply_preload, preload) {
        pass!(r, merge_loads);
    }
    let resources = tables.resources(&uniforms)?;
    let Tables { accesses, formula, .. } = tables;
    Ok(LoweredShader { shader: r.shader, resources, uniforms, preload, info, accesses, formula })
}

fn clean(r: &mut Runner) -> Result<(), Error> {
    pass!(r, simplify);
    pass!(r, remove_dead_code);
    Ok(())
}

/// Repeats the general optimisations until control flow stops changing.
fn optimize(r: &mut Runner, unroll: bool) -> Result<(), Error> {
    for _ in 0..MAX_ROUNDS {
        pass!(r, locals_to_ssa);
        pass!(r, simplify);
        pass!(r, remove_dead_code);
        // Each of these opens the way for the next, so all run in one round.
        let reshaped = pass!(r, simplify_control_flow)
            | tune!(r, convert_ifs)
            | (unroll && tune!(r, unroll_loops));
        if !reshaped && !can_promote(&r.shader) {
            break;
        }
    }
    Ok(())
}
