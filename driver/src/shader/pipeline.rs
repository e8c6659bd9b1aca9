//! Graphics pipelines: shaders and state, and a program for each variant that draws have needed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use ash::vk;
use embla_compiler::abi::{GraphicsKey, Options, PerIndexFetch, Vertices};
use embla_compiler::{Source, compile_graphics, compile_translated_graphics, ir};

use super::blend;
use super::cache::{Lookup, ShaderCache};
use super::code::MachineCode;
use super::library::Library;
use super::module::{Role, Shader, ShaderSource};
use super::options::application_options;
use super::program::GraphicsProgram;
use super::save::save;
use super::state::{GraphicsState, Multisample};
use crate::error::Result;
use crate::lock;
use crate::resource::{Pools, SetLayout};

pub(crate) struct GraphicsDesc<'a> {
    pub(crate) sets: &'a [Arc<SetLayout>],
    pub(crate) vertex: ShaderSource<'a>,
    pub(crate) fragment: Option<ShaderSource<'a>>,
    pub(crate) state: GraphicsState,
}

pub struct GraphicsPipeline {
    pub(crate) state: GraphicsState,
    /// The program of the default variant, which nearly every draw runs.
    pub(crate) usual: Arc<GraphicsProgram>,
    /// Absent from the driver's own pipelines, which have no other variant.
    variants: Option<Variants>,
}

/// What only a draw knows, yet shaders are compiled for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub(crate) shaded: Shaded,
    /// The viewport has no depth, so the hardware cannot clip against it.
    pub(crate) flat_depth: bool,
    /// It leaves the fragment shader out, and only clips and tests.
    pub(crate) tests_only: bool,
}

/// Which vertices a draw shades: see the compiler's [`Vertices`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Shaded {
    #[default]
    Range,
    Named,
    PerIndex {
        bytes: u8,
        restart: bool,
    },
}

struct Variants {
    vertex: Arc<Shader>,
    fragment: Option<Arc<Shader>>,
    sets: Vec<Arc<SetLayout>>,
    options: Options,
    /// The cache that the pipeline was made with, while the application keeps it.
    cache: Weak<ShaderCache>,
    programs: Mutex<HashMap<Variant, Arc<GraphicsProgram>>>,
}

impl Variants {
    fn compile(
        &self,
        pools: &Pools,
        state: &GraphicsState,
        variant: Variant,
        lookup: &mut Lookup,
    ) -> Result<Arc<GraphicsProgram>> {
        let Self { vertex, options, sets, .. } = self;
        let key = key(state, variant)?;
        let fragment = self.fragment.as_ref().filter(|_| !variant.tests_only);
        let digests = (vertex.digest, fragment.map(|shader| shader.digest));
        let compiled = lookup.or_compile(&(digests, options, &key), || {
            let vertex = vertex.translated(options)?;
            let fragment = fragment.map(|shader| shader.translated(options)).transpose()?;
            Ok(compile_translated_graphics(&vertex, fragment.as_deref(), options, &key)?)
        })?;
        let code = compiled.fragment.as_ref().map(|fragment| &fragment.program.code);
        let stages = [(&**vertex, &compiled.vertex.code)].into_iter();
        let targets = key.targets.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        save(stages.chain(fragment.map(Arc::as_ref).zip(code)), options, &key, targets);
        GraphicsProgram::new(pools, options.gpu, sets, state, &compiled).map(Arc::new)
    }
}

impl GraphicsPipeline {
    pub(crate) fn new(
        library: &Library,
        GraphicsDesc { sets, vertex, fragment, state }: GraphicsDesc,
        lookup: &mut Lookup,
    ) -> Result<Arc<Self>> {
        let options = application_options(library.device(), sets);
        let variants = Variants {
            vertex: library.shader(vertex, Role::graphics(ir::Stage::Vertex)),
            fragment: fragment
                .map(|source| library.shader(source, Role::graphics(ir::Stage::Fragment))),
            sets: sets.to_vec(),
            options,
            cache: lookup.cache(),
            programs: Mutex::default(),
        };
        let usual =
            variants.compile(&library.device().pools, &state, Variant::default(), lookup)?;
        Ok(Arc::new(Self { state, usual, variants: Some(variants) }))
    }

    /// One of the driver's own.
    pub(super) fn from_ir(
        pools: &Pools,
        options: &Options,
        sets: &[Arc<SetLayout>],
        (vertex, fragment): (&ir::Shader, Option<&ir::Shader>),
        state: GraphicsState,
    ) -> Result<Arc<Self>> {
        let key = key(&state, Variant::default())?;
        let compiled =
            compile_graphics(Source::Ir(vertex), fragment.map(Source::Ir), options, &key)?;
        let usual = Arc::new(GraphicsProgram::new(pools, options.gpu, sets, &state, &compiled)?);
        Ok(Arc::new(Self { state, usual, variants: None }))
    }

    /// The code of the vertex shader, and of the fragment shader if it has any effect.
    pub(crate) fn code(&self) -> (&MachineCode, Option<&MachineCode>) {
        (&self.usual.vertex.code, self.usual.fragment.as_ref().map(|stage| &stage.code))
    }

    /// Compiles the variant when it is first asked for.
    pub(crate) fn program(&self, pools: &Pools, variant: Variant) -> Result<Arc<GraphicsProgram>> {
        let Some(variants) = self.variants.as_ref().filter(|_| variant != Variant::default())
        else {
            return Ok(Arc::clone(&self.usual));
        };
        let mut programs = lock(&variants.programs);
        if let Some(program) = programs.get(&variant) {
            return Ok(Arc::clone(program));
        }
        let cache = variants.cache.upgrade();
        let mut lookup = Lookup::new(cache.as_ref(), false);
        let program = variants.compile(pools, &self.state, variant, &mut lookup)?;
        Ok(Arc::clone(programs.entry(variant).or_insert(program)))
    }
}

fn key(state: &GraphicsState, variant: Variant) -> Result<GraphicsKey> {
    let Multisample { samples, min_shading, alpha_to_coverage, alpha_to_one, .. } =
        state.multisample;
    let per_instance = state.attributes.map(|it| it.is_some_and(|it| it.divisor.is_some()));
    let per_instance_locations =
        per_instance.iter().rfold(0, |mask, &is| mask << 1 | u32::from(is));
    let mut key = GraphicsKey {
        vertices: match variant.shaded {
            Shaded::Range => Vertices::Range,
            Shaded::Named => Vertices::Named,
            Shaded::PerIndex { bytes, restart } => Vertices::PerIndex(PerIndexFetch {
                index_bytes: bytes.into(),
                restart,
                per_instance_locations,
            }),
        },
        points: state.topology == vk::PrimitiveTopology::POINT_LIST,
        clip_depth_in_shader: variant.flat_depth,
        samples,
        sample_shading: min_shading.is_some_and(|fraction| fraction * samples as f32 > 1.0),
        alpha_to_coverage,
        alpha_to_one,
        multiview: state.view_mask != 0,
        ..Default::default()
    };
    for (target, desc) in key.targets.iter_mut().zip(&state.targets) {
        *target = blend::plan(desc, state.logic_op)?.map(|plan| plan.shader);
    }
    Ok(key)
}
