//! An engine's draws in Vulkan. Each frame is recorded anew, submitted and waited for.

use std::ops::Range;

use anyhow::Result;
use bytemuck::cast_slice;
use embla_tests::vk::DescriptorType as Type;
use embla_tests::{
    Access, Bindings, BufferUsage, Commands, Gpu, GraphicsDesc, Image, ImageDesc, Load, Pass,
    Picture, shader, vk,
};

use super::memory::Memory;
use super::recorder::Recorder;
use super::sets::{Sets, sampler};
use super::vertices;
use crate::draws::SIDE;
use crate::frames::uniforms::{Near, object_offset};
use crate::frames::{Geometry, kinds};
use crate::objects::{self, Change, TURNS};

const GRAPHICS: vk::PipelineBindPoint = vk::PipelineBindPoint::GRAPHICS;

pub(crate) struct Painter<'a> {
    gpu: &'a Gpu,
    recorder: Recorder<'a>,
    target: Image,
    pass: Pass,
    /// Its one set of uniforms takes dynamic offsets.
    dynamic: Program,
    /// It has a set for each buffer.
    fixed: Program,
    meshes: Vec<Mesh>,
    mapped_meshes: Vec<Mesh>,
    /// All meshes, and the indices of each.
    shared: Mesh,
    ranges: Vec<Range<u32>>,
}

struct Program {
    pipeline: vk::Pipeline,
    layout: vk::PipelineLayout,
    uniforms: Vec<vk::DescriptorSet>,
    textures: [vk::DescriptorSet; 2],
}

struct Mesh {
    vertices: vk::Buffer,
    indices: vk::Buffer,
    count: u32,
}

impl Mesh {
    fn new<'a>(
        geometry: &Geometry,
        memory: &Memory<'a>,
        copy: fn(&Memory<'a>, BufferUsage, &[u8]) -> Result<vk::Buffer>,
    ) -> Result<Self> {
        Ok(Self {
            vertices: copy(memory, BufferUsage::VERTEX_BUFFER, cast_slice(&geometry.vertices))?,
            indices: copy(memory, BufferUsage::INDEX_BUFFER, cast_slice(&geometry.indices))?,
            count: geometry.indices.len() as u32,
        })
    }
}

impl<'a> Painter<'a> {
    pub(crate) fn new(gpu: &'a Gpu) -> Result<Self> {
        let memory = Memory::new(gpu)?;
        let target = gpu.image(ImageDesc::target(vk::Format::R8G8B8A8_UNORM, SIDE, SIDE));
        let pass = gpu.pass(&[(&target, Load::Color([0.0; 4]))]);
        let [first, second] = kinds::patterns().map(|it| memory.texture(&it));
        let trilinear = sampler(gpu, false);
        let [first, second] = [first?, second?].map(|image| (image.view, trilinear));

        let [vertex, fragment] = objects::shaders();
        let (vertex, fragment) = (shader::glsl("vert", &vertex), shader::glsl("frag", &fragment));
        let (vertex_buffers, attributes) = (&vertices::buffers(), &vertices::attributes());
        let desc =
            GraphicsDesc { vertex_buffers, attributes, ..GraphicsDesc::new(&vertex, &fragment) };
        let uniform_buffer = |bytes: &[u8]| memory.mapped_copy(BufferUsage::UNIFORM_BUFFER, bytes);
        let all_uniforms = uniform_buffer(&objects::uniforms(Near::Zero))?;
        let program = |kind, blocks: &[vk::Buffer]| {
            let sets = Sets::new(gpu, kind);
            let layout = sets.textured.pipeline;
            let bindings = Bindings { layout, set: vk::DescriptorSet::null() };
            let uniforms = blocks.iter().map(|&block| sets.of_uniforms([all_uniforms, block]));
            let textures = |image| sets.of_images(sets.textured, [image, first]);
            anyhow::Ok(Program {
                pipeline: gpu.graphics_pipeline(&pass, bindings, desc).raw,
                layout,
                uniforms: uniforms.collect::<Result<_>>()?,
                textures: [textures(first)?, textures(second)?],
            })
        };
        let block = |nth| uniform_buffer(cast_slice(&objects::object(nth)));
        let blocks: Vec<_> = (0..TURNS).map(block).collect::<Result<_>>()?;

        // A copy on the GPU would leave zeros, since no job runs while instructions are counted.
        let meshes = |copy| -> Result<Vec<_>> {
            (0..TURNS).map(|nth| Mesh::new(&objects::mesh(nth), &memory, copy)).collect()
        };
        let mut all = Geometry::default();
        let ranges = (0..TURNS).map(|nth| objects::add_mesh(&mut all, nth)).collect();
        Ok(Self {
            gpu,
            recorder: Recorder::new(gpu)?,
            target,
            dynamic: program(Type::UNIFORM_BUFFER_DYNAMIC, &[all_uniforms])?,
            fixed: program(Type::UNIFORM_BUFFER, &blocks)?,
            pass,
            meshes: meshes(Memory::unmapped_copy)?,
            mapped_meshes: meshes(Memory::mapped_copy)?,
            shared: Mesh::new(&all, &memory, Memory::unmapped_copy)?,
            ranges,
        })
    }

    /// Gives its indices.
    fn bind_mesh(&self, mesh: &Mesh) -> Range<u32> {
        let Commands { device, raw } = self.recorder.commands;
        unsafe {
            device.cmd_bind_vertex_buffers(raw, 0, &[mesh.vertices], &[0]);
            device.cmd_bind_index_buffer(raw, mesh.indices, 0, vk::IndexType::UINT16);
        }
        0..mesh.count
    }

    fn record(&self, change: Change, draws: usize) {
        let Commands { device, raw } = self.recorder.commands;
        let is_fixed = matches!(change, Change::UniformBuffer);
        let program = if is_fixed { &self.fixed } else { &self.dynamic };
        let bind = |number, set, offsets: &[u32]| unsafe {
            device.cmd_bind_descriptor_sets(raw, GRAPHICS, program.layout, number, &[set], offsets);
        };
        let bind_object = |nth: usize| match is_fixed {
            true => bind(0, program.uniforms[nth % TURNS], &[]),
            false => bind(0, program.uniforms[0], &[0, object_offset(nth) as u32]),
        };
        let bind_texture = |nth: usize| bind(1, program.textures[nth % 2], &[]);

        unsafe { device.cmd_bind_pipeline(raw, GRAPHICS, program.pipeline) };
        bind_object(0);
        bind_texture(0);
        self.bind_mesh(&self.shared);
        let mut indices = self.ranges[0].clone();
        for nth in 0..draws {
            match change {
                Change::UniformBuffer | Change::Offset => bind_object(nth),
                Change::Mesh => indices = self.bind_mesh(&self.meshes[nth % TURNS]),
                Change::MappedMesh => indices = self.bind_mesh(&self.mapped_meshes[nth % TURNS]),
                Change::Range => indices = self.ranges[nth % TURNS].clone(),
                Change::Object => {
                    bind_object(nth);
                    bind_texture(nth);
                    indices = self.bind_mesh(&self.meshes[nth % TURNS]);
                }
            }
            unsafe { device.cmd_draw_indexed(raw, indices.len() as u32, 1, indices.start, 0, 0) };
        }
    }
}

impl objects::Painter for Painter<'_> {
    fn frame(&self, change: Change, draws: usize) -> Result<()> {
        self.recorder.frame(&self.pass, || self.record(change, draws))
    }

    fn picture(&self) -> Result<Picture> {
        self.gpu.run(|commands| commands.barrier(Access::ANY_WRITE, Access::TRANSFER_READ));
        Ok(self.gpu.picture(&self.target))
    }
}
