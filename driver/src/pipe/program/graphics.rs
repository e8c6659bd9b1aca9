//! Graphics programs: a pipeline's shaders and fixed state, and the variants that rare draws need.

use std::sync::{Arc, OnceLock};

use ash::vk;
use embla_compiler::abi::{GraphicsKey, Options, PerIndexFetch, Vertices};
use embla_compiler::{Source, compile_graphics, ir};
use embla_hw::format::PixelFormat;

use super::{
    GraphicsState, Linked, Lookup, MachineCode, Multisample, OwnedSource, ShaderSource,
    VertexAttribute, application_options, blend, internal_options,
};
use crate::pipe::format::FormatInfo;
use crate::pipe::{Device, Error, Result, SetLayout, limits};

pub struct GraphicsDesc<'a> {
    pub sets: &'a [Arc<SetLayout>],
    pub vertex: ShaderSource<'a>,
    pub fragment: Option<ShaderSource<'a>>,
    pub state: GraphicsState,
}

pub struct GraphicsProgram {
    pub(in crate::pipe) state: GraphicsState,
    /// By location.
    pub(in crate::pipe) fetches: [Option<Fetch>; limits::VERTEX_ATTRIBUTES],
    usual: Linked,
    /// Absent from the driver's own programs, which never need a variant.
    sources: Option<Sources>,
}

/// How one vertex input is read.
#[derive(Clone, Copy)]
pub(in crate::pipe) struct Fetch {
    pub(in crate::pipe) binding: usize,
    pub(in crate::pipe) format: PixelFormat,
    pub(in crate::pipe) bytes: u32,
    pub(in crate::pipe) offset: u32,
    pub(in crate::pipe) divisor: Option<u32>,
}

/// What only a draw knows, yet shaders are compiled for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::pipe) struct Variant {
    pub(in crate::pipe) shaded: Shaded,
    /// The viewport has no depth, so the hardware cannot clip against it.
    pub(in crate::pipe) flat_depth: bool,
    /// Leaves the fragment shader out, and only clips and tests.
    pub(in crate::pipe) tests_only: bool,
}

/// Which vertices a draw shades: see the compiler's [`Vertices`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::pipe) enum Shaded {
    #[default]
    Range,
    Named,
    PerIndex {
        bytes: u8,
        restart: bool,
    },
}

impl Variant {
    const COUNT: usize = 32;

    fn number(self) -> usize {
        let shaded = match self.shaded {
            Shaded::Range => 0,
            Shaded::Named => 1,
            Shaded::PerIndex { bytes, restart } => {
                2 + 2 * bytes.ilog2() as usize + usize::from(restart)
            }
        };
        4 * shaded + 2 * usize::from(self.flat_depth) + usize::from(self.tests_only)
    }
}

struct Sources {
    vertex: OwnedSource,
    fragment: Option<OwnedSource>,
    sets: Vec<Arc<SetLayout>>,
    options: Options,
    variants: [OnceLock<Box<Linked>>; Variant::COUNT],
}

impl Sources {
    fn link(
        &self,
        device: &Device,
        state: &GraphicsState,
        variant: Variant,
        lookup: &mut Lookup,
    ) -> Result<Linked> {
        let Self { vertex, fragment, options, .. } = self;
        let (key, fragment) =
            (key(state, variant)?, fragment.as_ref().filter(|_| !variant.tests_only));
        let compiled = lookup.or_compile(&(vertex, fragment, options, &key), || {
            compile_graphics(vertex.borrow(), fragment.map(OwnedSource::borrow), options, &key)
        })?;
        Linked::new(device, &self.sets, state, &compiled)
    }
}

impl GraphicsProgram {
    pub fn new(
        device: &Arc<Device>,
        desc: &GraphicsDesc,
        lookup: &mut Lookup,
    ) -> Result<Arc<Self>> {
        let sources = Sources {
            vertex: OwnedSource::new(desc.vertex),
            fragment: desc.fragment.map(OwnedSource::new),
            sets: desc.sets.to_vec(),
            options: application_options(device, desc.sets),
            variants: Default::default(),
        };
        let usual = sources.link(device, &desc.state, Variant::default(), lookup)?;
        let fetches = fetches(&desc.state.attributes)?;
        Ok(Arc::new(Self { state: desc.state.clone(), fetches, usual, sources: Some(sources) }))
    }

    /// One of the driver's own, which have no vertex inputs.
    pub(crate) fn internal(
        device: &Device,
        sets: &[Arc<SetLayout>],
        vertex: &ir::Shader,
        fragment: Option<&ir::Shader>,
        state: GraphicsState,
    ) -> Result<Arc<Self>> {
        let (options, key) = (internal_options(device), key(&state, Variant::default())?);
        let compiled =
            compile_graphics(Source::Ir(vertex), fragment.map(Source::Ir), &options, &key)?;
        let usual = Linked::new(device, sets, &state, &compiled)?;
        Ok(Arc::new(Self { state, fetches: Default::default(), usual, sources: None }))
    }

    /// Of the vertex shader, and of the fragment shader if it has any effect.
    pub fn code(&self) -> (&MachineCode, Option<&MachineCode>) {
        (&self.usual.vertex.code, self.usual.fragment.as_ref().map(|stage| &stage.code))
    }

    pub(in crate::pipe) fn usual(&self) -> &Linked {
        &self.usual
    }

    /// Compiles the variant when it is first asked for.
    #[inline]
    pub(in crate::pipe) fn variant(&self, device: &Device, variant: Variant) -> Result<&Linked> {
        match &self.sources {
            Some(sources) if variant != Variant::default() => self.rare(device, sources, variant),
            _ => Ok(&self.usual),
        }
    }

    #[cold]
    fn rare<'a>(
        &self,
        device: &Device,
        sources: &'a Sources,
        variant: Variant,
    ) -> Result<&'a Linked> {
        let cell = &sources.variants[variant.number()];
        if let Some(linked) = cell.get() {
            return Ok(linked);
        }
        let linked = sources.link(device, &self.state, variant, &mut Lookup::default())?;
        Ok(cell.get_or_init(|| Box::new(linked)))
    }
}

fn fetches(attributes: &[VertexAttribute]) -> Result<[Option<Fetch>; limits::VERTEX_ATTRIBUTES]> {
    let mut fetches = [None; limits::VERTEX_ATTRIBUTES];
    for &VertexAttribute { location, binding, format, offset, divisor } in attributes {
        let (info, binding) = (FormatInfo::of(format)?, binding as usize);
        let fetch = fetches.get_mut(location as usize).filter(|_| binding < limits::VERTEX_BUFFERS);
        let beyond =
            || Error::Unsupported(format!("vertex input {location} from binding {binding}"));
        *fetch.ok_or_else(beyond)? =
            Some(Fetch { binding, format: info.pixel, bytes: info.bytes, offset, divisor });
    }
    Ok(fetches)
}

fn key(state: &GraphicsState, variant: Variant) -> Result<GraphicsKey> {
    let Multisample { samples, min_shading, alpha_to_coverage, alpha_to_one, .. } =
        state.multisample;
    let per_instance = state.attributes.iter().filter(|attribute| attribute.divisor.is_some());
    let per_instance_locations =
        per_instance.fold(0, |mask, attribute| mask | 1u32.unbounded_shl(attribute.location));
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
