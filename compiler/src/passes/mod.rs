//! Lowers and optimises the IR, from what the front end emits to what the back end selects from.
//!
//! [`order`] lists the passes. Each pass's own file says what it needs and leaves.

mod accesses;
mod bounds;
mod copier;
mod emit;
mod flow;
mod gather;
mod lower;
mod opt;
mod order;
mod pressure;
mod runner;
mod size;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod trips;

use gather::gather_info;
use lower::fragment_inputs::Rate;
use lower::helpers::needs_helpers;
use lower::link::link_varyings;
use lower::supported::check_descriptors;
use lower::tables::{Tables, flatten_descriptors};
use lower::workgroup::mappings;
use lower::writeout::Epilogue;
use order::{FragmentIo, StageIo, Threads, VertexIo, finish, lower};
use runner::{Runner, pass};

use crate::Error;
use crate::abi::{
    Accesses, ComputeKey, GraphicsKey, Options, Preload, Resources, Uniforms, VaryingLayout,
    Workgroup,
};
use crate::formula::FormulaBuilder;
use crate::info::ShaderInfo;
use crate::ir::{Shader, Stage};

pub(crate) use lower::supported::{check_declarations, check_stage};
pub(crate) use lower::workgroup::register_limit;
pub(crate) use order::optimize_source;

/// A shader that is ready for the back end, and what it expects of the driver.
pub(crate) struct LoweredShader {
    pub(crate) shader: Shader,
    pub(crate) resources: Resources,
    pub(crate) uniforms: Uniforms,
    pub(crate) preload: Preload,
    pub(crate) info: ShaderInfo,
    pub(crate) accesses: Accesses,
    pub(crate) formula: FormulaBuilder,
}

pub(crate) struct LoweredVertex {
    pub(crate) lowered: LoweredShader,
    pub(crate) needs_named_vertices: bool,
}

pub(crate) struct LoweredFragment {
    pub(crate) lowered: LoweredShader,
    pub(crate) epilogue: Epilogue,
    pub(crate) per_sample: bool,
    pub(crate) needs_helpers: bool,
    pub(crate) clips: bool,
}

/// A compute shader, lowered as far as can be without choosing how its workgroups run.
pub(crate) struct Compute<'a> {
    lowering: Lowering<'a>,
    /// The ways to run its workgroups, best first.
    pub(crate) mappings: Vec<Workgroup>,
}

/// One stage being lowered.
#[derive(Clone)]
struct Lowering<'a> {
    runner: Runner,
    tables: Tables<'a>,
    info: ShaderInfo,
}

/// The facts of an optimised shader of any stage, even one that cannot be lowered.
pub(crate) fn analyze(shader: Shader, options: &Options) -> Result<ShaderInfo, Error> {
    check_descriptors(&shader, options)?;
    let (mut r, mut tables) = (Runner::new(shader, options.debug), Tables::new(options));
    pass!(r, flatten_descriptors, &mut tables);
    Ok(gather_info(&r.shader, &tables))
}

impl<'a> Compute<'a> {
    /// Needs an optimised shader.
    pub(crate) fn new(
        shader: Shader,
        options: &'a Options,
        key: &ComputeKey,
    ) -> Result<Self, Error> {
        let lowering = lower(shader, options, StageIo::Compute)?;
        let mut mappings = mappings(&lowering.runner.shader, &lowering.info, key);
        if options.debug.small_groups {
            mappings.drain(..mappings.len() - 1);
        }
        Ok(Self { mappings, lowering })
    }

    pub(crate) fn lower(&self, workgroup: &Workgroup) -> Result<LoweredShader, Error> {
        finish(self.lowering.clone(), Threads::Workgroup(workgroup))
    }
}

/// Lowers and links an optimised vertex shader and its fragment shader.
pub(crate) fn lower_graphics(
    vertex: Shader,
    fragment: Option<Shader>,
    options: &Options,
    key: &GraphicsKey,
) -> Result<(LoweredVertex, Option<LoweredFragment>, VaryingLayout), Error> {
    let mut vertex_io = VertexIo::default();
    let mut vertex = lower(vertex, options, StageIo::Vertex(key, &mut vertex_io))?;
    let VertexIo { needs_named_vertices, outputs, distance_tests, varyings } = vertex_io;
    let finish_vertex = |vertex| {
        let lowered = finish(vertex, Threads::Vertices(key.vertices))?;
        Ok::<_, Error>(LoweredVertex { lowered, needs_named_vertices })
    };
    let clips = !distance_tests.is_empty();
    let Some(fragment) = fragment.or_else(|| clips.then(|| Shader::new(Stage::Fragment))) else {
        let layout = VaryingLayout { vertex: varyings, ..VaryingLayout::default() };
        return Ok((finish_vertex(vertex)?, None, layout));
    };

    let mut io = FragmentIo::default();
    let mut fragment = lower(fragment, options, StageIo::Fragment(key, &distance_tests, &mut io))?;
    let layout = link_varyings(
        (&mut vertex.runner.shader, &outputs, varyings),
        (&mut fragment.runner.shader, io.varyings),
    );
    vertex.runner.check("linking")?;
    fragment.runner.check("linking")?;

    let lowered = finish(fragment, Threads::Fragments)?;
    let (per_sample, needs_helpers) = (io.rate != Rate::Pixel, needs_helpers(&lowered.shader));
    let fragment =
        LoweredFragment { lowered, epilogue: io.epilogue, per_sample, needs_helpers, clips };
    Ok((finish_vertex(vertex)?, Some(fragment), layout))
}
