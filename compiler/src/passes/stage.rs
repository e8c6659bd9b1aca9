//! The steps that note what the driver, the linker or a later pass must know of a stage.
//!
//! Each has the form of a pass, so that it can stand in [the list](super::order).

use std::mem::take;

use super::accesses::gather_accesses;
use super::emit::contains;
use super::lower::anisotropy::may_be_anisotropic;
use super::lower::clip::{DistanceTest, output_distances};
use super::lower::feedback::capture_outputs;
use super::lower::fragment_inputs::Rate;
use super::lower::front::relay::{Relay, build_relay, read_relayed_values};
use super::lower::front::{Link, count_invocations, lower_front};
use super::lower::helpers::writes_memory;
use super::lower::link::FragmentTable;
use super::lower::outputs::{Outputs, take_outputs};
use super::lower::preload::{apply_preload, choose_preload};
use super::lower::tables::Tables;
use super::lower::unnamed::needs_named_vertices;
use super::lower::vertex::store_position;
use super::lower::writeout::{Epilogue, shading_rate, write_outputs};
use crate::abi::{GraphicsKey, Options, Preload, Uniforms, Varying, Workgroup};
use crate::ir::{Shader, Stage};

/// What has been found or decided so far. A field that a stage has no use for stays empty.
#[derive(Clone, Default)]
pub(super) struct Findings {
    pub(super) writes_memory: bool,
    pub(super) uniforms: Uniforms,
    pub(super) preload: Preload,

    pub(super) workgroup: Workgroup,

    /// What a front stage is linked to.
    pub(super) link: Option<Link>,
    /// The vertex shader of a pipeline that has front stages.
    pub(super) relay: Option<Relay>,
    pub(super) needs_named_vertices: bool,
    pub(super) outputs: Outputs,
    pub(super) varyings: Vec<Varying>,
    /// The clip and cull distances that the vertex shader leaves for the fragment shader to test.
    pub(super) distance_tests: Vec<DistanceTest>,

    pub(super) rate: Rate,
    pub(super) epilogue: Epilogue,
    pub(super) fragment_table: FragmentTable,
}

pub(super) fn note_accesses(
    shader: &mut Shader,
    tables: &mut Tables,
    found: &mut Findings,
) -> bool {
    found.writes_memory = contains(shader, writes_memory);
    tables.accesses = gather_accesses(shader, tables.options);
    false
}

pub(super) fn use_relay(
    shader: &mut Shader,
    tables: &mut Tables,
    key: &GraphicsKey,
    found: &Findings,
) -> bool {
    found.relay.as_ref().is_some_and(|relay| match shader.stage {
        Stage::Vertex => build_relay(shader, tables, key, relay),
        _ => read_relayed_values(shader, relay),
    })
}

pub(super) fn run_in_front(
    shader: &mut Shader,
    tables: &mut Tables,
    key: &GraphicsKey,
    found: &mut Findings,
) -> bool {
    found.writes_memory = true;
    found.link.as_ref().is_some_and(|link| lower_front(shader, tables, key, link))
}

pub(super) fn capture_vertex(
    shader: &mut Shader,
    tables: &mut Tables,
    found: &mut Findings,
) -> bool {
    found.writes_memory = true;
    capture_outputs(shader, tables)
}

pub(super) fn count_fragments(
    shader: &mut Shader,
    tables: &mut Tables,
    found: &mut Findings,
) -> bool {
    found.writes_memory = true;
    count_invocations(shader, tables)
}

pub(super) fn note_anisotropy(shader: &mut Shader, tables: &mut Tables) -> bool {
    tables.may_be_anisotropic = contains(shader, may_be_anisotropic);
    false
}

pub(super) fn note_vertex_needs(
    shader: &mut Shader,
    options: &Options,
    found: &mut Findings,
) -> bool {
    found.needs_named_vertices = needs_named_vertices(shader, options);
    false
}

pub(super) fn end_vertex(
    shader: &mut Shader,
    tables: &mut Tables,
    key: &GraphicsKey,
    found: &mut Findings,
) -> bool {
    found.outputs = take_outputs(shader);
    found.distance_tests = output_distances(shader, &mut found.outputs, key);
    found.varyings = store_position(shader, &found.outputs, tables, key);
    true
}

pub(super) fn choose_rate(
    shader: &mut Shader,
    options: &Options,
    key: &GraphicsKey,
    found: &mut Findings,
) -> bool {
    found.rate = shading_rate(shader, options, key, !found.distance_tests.is_empty());
    false
}

pub(super) fn end_fragment(
    shader: &mut Shader,
    tables: &mut Tables,
    key: &GraphicsKey,
    found: &mut Findings,
) -> bool {
    let colors = take_outputs(shader);
    found.epilogue = write_outputs(shader, &colors, tables, (key, found.rate));
    true
}

pub(super) fn pack_uniforms(
    shader: &mut Shader,
    tables: &mut Tables,
    found: &mut Findings,
) -> bool {
    let (preamble, constants) = (take(&mut tables.preamble), take(&mut tables.constants));
    found.uniforms = Uniforms { preamble, constants, ..tables.uniforms.pack(shader) };
    true
}

pub(super) fn preload_uniforms(shader: &mut Shader, found: &mut Findings) -> bool {
    found.preload = choose_preload(shader);
    apply_preload(shader, found.preload)
}
