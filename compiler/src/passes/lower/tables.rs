//! Flattens descriptors into the hardware's tables.
//!
//! A handle becomes a position in the list of its kind. Ranges that are indexed at run time, or
//! whose handles pass through selects or parameters, come first and whole, so such a handle is a
//! sum. Other descriptors are listed only if the shader names them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::uniforms::UniformPool;
use crate::Error;
use crate::abi::{
    Accesses, Attribute, Descriptor, Options, Preamble, Resources, SamplerSlot, SystemValue,
    UniformBuffer, Uniforms,
};
use crate::formula::FormulaBuilder;
use crate::ir::{
    Alu, Builder, Dim, ImageShape, NumClass, Op, Resource, ResourceKind, Rewrite, Scalar, Shader,
    Src,
};

/// Entries that an instruction's slot field, or a table's count field, can name.
const MAX_SLOTS: u32 = 255;
const MAX_TEXTURES: u32 = 0xffff;
/// The size of a uniform buffer.
const MAX_UNIFORM_WORDS: u32 = 16384;

/// The lists that handles point into.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Buffer,
    Texture,
    Sampler,
    Image,
}

impl From<ResourceKind> for Kind {
    fn from(kind: ResourceKind) -> Self {
        match kind {
            ResourceKind::UniformBuffer | ResourceKind::StorageBuffer => Self::Buffer,
            ResourceKind::Texture => Self::Texture,
            ResourceKind::Sampler => Self::Sampler,
            ResourceKind::Image => Self::Image,
        }
    }
}

#[derive(Clone, Default)]
struct List {
    descriptors: Vec<Descriptor>,
    positions: FxHashMap<Descriptor, u32>,
    /// How many of the first a run-time handle may name.
    indexed: u32,
}

impl List {
    fn push(&mut self, descriptor: Descriptor) {
        self.positions.entry(descriptor).or_insert(self.descriptors.len() as u32);
        self.descriptors.push(descriptor);
    }

    fn position(&mut self, descriptor: Descriptor) -> u32 {
        if !self.positions.contains_key(&descriptor) {
            self.push(descriptor);
        }
        self.positions[&descriptor]
    }
}

/// Everything that one stage asks of the driver.
#[derive(Clone)]
pub(crate) struct Tables<'a> {
    pub(crate) options: &'a Options,
    pub(crate) uniforms: UniformPool,
    pub(crate) accesses: Accesses,
    /// The expressions that loops name as their [`Trips`](crate::ir::Trips).
    pub(crate) formula: FormulaBuilder,
    pub(crate) preamble: Preamble,
    /// The bytes of the constant tables.
    pub(crate) constants: Vec<u8>,
    lists: [List; 4],
    uniform_buffers: List,
    least_sizes: BTreeMap<Descriptor, u32>,
    /// The attributes that follow the images.
    attributes: Vec<Attribute>,
    texture_shapes: FxHashMap<(u32, u32), ImageShape>,
    chroma_planes: Vec<(u32, u8)>,
    needs_fetch_sampler: bool,
    needs_point_samplers: bool,
    pub(crate) may_be_anisotropic: bool,
}

impl<'a> Tables<'a> {
    pub(crate) fn new(options: &'a Options) -> Self {
        Self {
            options,
            uniforms: UniformPool::default(),
            accesses: Accesses::default(),
            formula: FormulaBuilder::default(),
            preamble: Preamble::default(),
            constants: Vec::new(),
            lists: Default::default(),
            uniform_buffers: List::default(),
            least_sizes: BTreeMap::new(),
            attributes: Vec::new(),
            texture_shapes: FxHashMap::default(),
            chroma_planes: Vec::new(),
            needs_fetch_sampler: false,
            needs_point_samplers: false,
            may_be_anisotropic: false,
        }
    }

    /// The descriptor that a handle names, if that is known.
    pub(super) fn descriptor(
        &self,
        shader: &Shader,
        kind: Kind,
        handle: Src,
    ) -> Option<Descriptor> {
        let descriptors = &self.lists[kind as usize].descriptors;
        descriptors.get(shader.splat_constant(handle)? as usize).copied()
    }

    /// The descriptors that a handle may name.
    pub(crate) fn reachable(&self, shader: &Shader, kind: Kind, handle: Src) -> &[Descriptor] {
        let list = &self.lists[kind as usize];
        let known = shader.splat_constant(handle).map(|position| position as usize);
        let range = known.map_or(0..list.indexed as usize, |position| position..position + 1);
        list.descriptors.get(range).unwrap_or_default()
    }

    /// A handle as a table slot and what to add to it at run time.
    pub(super) fn slot(&self, b: &mut Builder, kind: Kind, handle: Src) -> (u32, Option<Src>) {
        if let Some(position) = b.shader.splat_constant(handle) {
            return (position as u32, None);
        }
        let last = self.lists[kind as usize].indexed.saturating_sub(1);
        (0, Some(b.alu_imm(Alu::UMin, handle, last.into())))
    }

    /// A system value of the descriptor that a handle names.
    pub(super) fn query(
        &mut self,
        b: &mut Builder,
        (kind, handle): (Kind, Src),
        value: fn(Descriptor) -> SystemValue,
        scalar: Scalar,
    ) -> Src {
        if let Some(descriptor) = self.descriptor(&b.shader, kind, handle) {
            return self.uniforms.system(b, value(descriptor), scalar);
        }
        let values = self.reachable(&b.shader, kind, handle).iter().copied().map(value).collect();
        self.uniforms.indexed(b, values, handle, scalar)
    }

    /// A buffer's entry in the uniform buffer table, unless that is full.
    pub(super) fn uniform_buffer(&mut self, descriptor: Descriptor) -> Option<u8> {
        let list = &mut self.uniform_buffers;
        let has_room = list.descriptors.len() as u32 + 1 < MAX_SLOTS;
        (has_room || list.positions.contains_key(&descriptor))
            .then(|| 1 + list.position(descriptor) as u8)
    }

    /// Has the driver see to it that a uniform buffer has so many bytes. It can only for one that
    /// has an entry in the table.
    pub(super) fn need(&mut self, buffer: Descriptor, bytes: u32) -> bool {
        let has_entry = self.uniform_buffer(buffer).is_some();
        if has_entry {
            let least = self.least_sizes.entry(buffer).or_default();
            *least = bytes.max(*least);
        }
        has_entry
    }

    pub(super) fn attribute(&mut self, attribute: Attribute) -> u8 {
        let known = self.attributes.iter().position(|&other| other == attribute);
        let position = known.unwrap_or_else(|| {
            self.attributes.push(attribute);
            self.attributes.len() - 1
        });
        (self.lists[Kind::Image as usize].descriptors.len() + position) as u8
    }

    /// The handle of a later plane of a Y'CbCr image.
    pub(super) fn chroma_plane(&mut self, image: Descriptor, plane: u8) -> u32 {
        let list = &mut self.lists[Kind::Texture as usize];
        let mut listed = self.chroma_planes.iter().filter(|entry| entry.1 == plane);
        if let Some(entry) = listed.find(|entry| list.descriptors[entry.0 as usize] == image) {
            return entry.0;
        }
        let position = list.descriptors.len() as u32;
        list.push(image);
        self.chroma_planes.push((position, plane));
        position
    }

    pub(super) fn fetch_sampler(&mut self) -> u32 {
        self.needs_fetch_sampler = true;
        self.lists[Kind::Sampler as usize].descriptors.len() as u32
    }

    /// The [`Self::slot`] of a sampler's [`SamplerSlot::Point`]. Those follow the fetch sampler.
    pub(super) fn point_sampler(&mut self, b: &mut Builder, handle: Src) -> (u32, Option<Src>) {
        self.needs_point_samplers = true;
        let first = self.fetch_sampler() + 1;
        match self.slot(b, Kind::Sampler, handle) {
            (slot, None) => (first + slot, None),
            (slot, Some(index)) => (slot, Some(b.alu_imm(Alu::IAdd, index, first.into()))),
        }
    }

    /// The tables of a lowered shader.
    pub(crate) fn resources(&self, uniforms: &Uniforms) -> Result<Resources, Error> {
        let list = |kind: Kind| self.lists[kind as usize].descriptors.iter().copied();
        let reads_uniforms = uniforms.words > 0 || !self.uniform_buffers.descriptors.is_empty();
        let buffers =
            self.uniform_buffers.descriptors.iter().copied().map(UniformBuffer::Descriptor);
        let fetch = self.needs_fetch_sampler.then_some(SamplerSlot::Fetch);
        let samplers = list(Kind::Sampler).map(SamplerSlot::Descriptor).chain(fetch);
        let points = list(Kind::Sampler).filter(|_| self.needs_point_samplers);
        let shape = |Descriptor { set, binding, .. }| {
            self.texture_shapes
                .get(&(set, binding))
                .copied()
                .unwrap_or(ImageShape::new(Dim::D2, NumClass::Float))
        };
        let resources = Resources {
            uniform_buffers: match reads_uniforms {
                true => [UniformBuffer::Uniforms].into_iter().chain(buffers).collect(),
                false => Vec::new(),
            },
            least_sizes: self.least_sizes.clone().into_iter().collect(),
            textures: list(Kind::Texture).collect(),
            texture_shapes: list(Kind::Texture).map(shape).collect(),
            chroma_planes: self.chroma_planes.clone(),
            samplers: samplers.chain(points.map(SamplerSlot::Point)).collect(),
            may_be_anisotropic: self.may_be_anisotropic,
            attributes: list(Kind::Image)
                .map(Attribute::Image)
                .chain(self.attributes.clone())
                .collect(),
        };
        Error::check_limit("words of uniforms", uniforms.words, MAX_UNIFORM_WORDS)?;
        Error::check_limit("textures", resources.textures.len() as u32, MAX_TEXTURES)?;
        Error::check_limit("samplers", resources.samplers.len() as u32, MAX_TEXTURES)?;
        Error::check_limit("images and attributes", resources.attributes.len() as u32, MAX_SLOTS)?;
        Ok(resources)
    }
}

/// The number of descriptors in a range.
pub(crate) fn length(resource: &Resource, options: &Options) -> Option<u32> {
    let mut sizes = options.binding_sizes.iter();
    let bound = sizes.find(|size| (size.set, size.binding) == (resource.set, resource.binding));
    resource.count.or(bound.map(|size| size.count.saturating_sub(resource.first)))
}

/// Flags the resources that a run-time handle may point into.
pub(crate) fn indexed_resources(shader: &Shader) -> Vec<bool> {
    let mut indexed = vec![false; shader.resources.len()];
    for inst in &shader.insts {
        if let Op::Descriptor(resource) = inst.op {
            indexed[resource.index()] |= shader.constant(inst.srcs[0]).is_none();
        }
        let takes_handles = matches!(
            inst.op,
            Op::BufferSize
                | Op::Load(_)
                | Op::Store(_)
                | Op::Atomic(..)
                | Op::Tex(_)
                | Op::Image(_)
        );
        for (position, src) in inst.srcs.iter().enumerate() {
            let is_stored = matches!(inst.op, Op::Store(_)) && position + 1 == inst.srcs.len();
            if let Op::Descriptor(resource) = shader[src.value].op {
                indexed[resource.index()] |= !takes_handles || is_stored;
            }
        }
    }
    indexed
}

/// Replaces each `descriptor` with its position.
pub(crate) fn flatten_descriptors(shader: &mut Shader, tables: &mut Tables) -> bool {
    let mut starts = vec![None; shader.resources.len()];
    let resources = shader.resources.iter().zip(indexed_resources(shader)).zip(&mut starts);
    for ((resource, _), start) in resources.filter(|((_, indexed), _)| *indexed) {
        let list = &mut tables.lists[Kind::from(resource.kind) as usize];
        *start = Some(list.indexed);
        let length = length(resource, tables.options).unwrap_or(1).max(1);
        (0..length).for_each(|element| list.push(resource.descriptor(element)));
        list.indexed += length;
    }

    for inst in &shader.insts {
        if let Op::Tex(tex) = inst.op
            && let Op::Descriptor(id) = shader[inst.srcs[0].value].op
        {
            let Resource { set, binding, .. } = shader.resources[id.index()];
            tables.texture_shapes.insert((set, binding), tex.shape);
        }
    }
    let is_descriptor = |op: &Op| matches!(op, Op::Descriptor(_));
    shader.rewrite_if_any(is_descriptor, |b, _, inst| {
        let Op::Descriptor(id) = inst.op else { return Rewrite::Keep };
        let resource = b.shader.resources[id.index()];
        let last = length(&resource, tables.options).map_or(u32::MAX, |n| n.saturating_sub(1));
        let element = b.shader.splat_constant(inst.srcs[0]).map(|index| last.min(index as u32));
        Rewrite::Replace(match (starts[id.index()], element) {
            (Some(start), None) => b.alu_imm(Alu::IAdd, inst.srcs[0], start.into()),
            (Some(start), Some(element)) => b.u32(start.saturating_add(element)),
            (None, element) => {
                let list = &mut tables.lists[Kind::from(resource.kind) as usize];
                b.u32(list.position(resource.descriptor(element.unwrap_or(0))))
            }
        })
    })
}
