//! An engine's draws in OpenGL ES. Each mesh has a vertex array.

use std::ops::Range;

use anyhow::Result;
use bytemuck::cast_slice;
use embla_tests::Picture;
use embla_tests::corpus::Filter;
use glow::HasContext;

use super::Gles;
use crate::draws::SIDE;
use crate::frames::uniforms::{Near, Object, SCENE_BYTES, object_offset};
use crate::frames::{Geometry, kinds};
use crate::objects::{self, Change, TURNS};

pub(crate) struct Painter<'a> {
    gl: &'a Gles,
    target: glow::Texture,
    textures: Vec<glow::Texture>,
    /// The scene's block and every object's.
    uniforms: glow::Buffer,
    /// One object's block each.
    blocks: Vec<glow::Buffer>,
    /// Each with the number of its indices.
    meshes: Vec<(glow::VertexArray, u32)>,
    /// All meshes, and the indices of each.
    shared: glow::VertexArray,
    ranges: Vec<Range<u32>>,
}

impl<'a> Painter<'a> {
    pub(crate) fn new(gl: &'a Gles) -> Result<Self> {
        let target = gl.blank_texture(SIDE)?;
        gl.draw_on(target, SIDE)?;
        let [vertex, fragment] = objects::shaders();
        let program = gl.link(gl.compile(&[("vert", vertex), ("frag", fragment)])?)?;
        let uniforms = gl.buffer(glow::UNIFORM_BUFFER, &objects::uniforms(Near::MinusOne))?;
        unsafe {
            gl.use_program(Some(program));
            gl.bind_buffer_range(glow::UNIFORM_BUFFER, 0, Some(uniforms), 0, SCENE_BYTES as i32);
        }
        let textures = kinds::patterns().map(|it| gl.texture(&it, Filter::Trilinear));
        let block = |nth| gl.buffer(glow::UNIFORM_BUFFER, cast_slice(&objects::object(nth)));
        let mesh = |it: Geometry| Ok((gl.vertex_array(&it)?, it.indices.len() as u32));
        let mut all = Geometry::default();
        let ranges = (0..TURNS).map(|nth| objects::add_mesh(&mut all, nth)).collect();
        Ok(Self {
            gl,
            target,
            textures: textures.into_iter().collect::<Result<_>>()?,
            uniforms,
            blocks: (0..TURNS).map(block).collect::<Result<_>>()?,
            meshes: (0..TURNS).map(objects::mesh).map(mesh).collect::<Result<_>>()?,
            shared: gl.vertex_array(&all)?,
            ranges,
        })
    }

    fn bind_object(&self, nth: usize) {
        let (offset, bytes) = (object_offset(nth) as i32, size_of::<Object>() as i32);
        let buffer = Some(self.uniforms);
        unsafe { self.gl.bind_buffer_range(glow::UNIFORM_BUFFER, 1, buffer, offset, bytes) };
    }

    fn bind_texture(&self, nth: usize) {
        unsafe { self.gl.bind_texture(glow::TEXTURE_2D, Some(self.textures[nth % 2])) };
    }

    /// Gives its indices.
    fn bind_mesh(&self, nth: usize) -> Range<u32> {
        let (array, count) = self.meshes[nth % TURNS];
        unsafe { self.gl.bind_vertex_array(Some(array)) };
        0..count
    }
}

impl objects::Painter for Painter<'_> {
    fn frame(&self, change: Change, draws: usize) -> Result<()> {
        let gl = self.gl;
        unsafe { gl.clear(glow::COLOR_BUFFER_BIT) };
        self.bind_object(0);
        self.bind_texture(0);
        unsafe { gl.bind_vertex_array(Some(self.shared)) };
        let mut indices = self.ranges[0].clone();
        for nth in 0..draws {
            match change {
                Change::UniformBuffer => unsafe {
                    gl.bind_buffer_base(glow::UNIFORM_BUFFER, 1, Some(self.blocks[nth % TURNS]));
                },
                Change::Offset => self.bind_object(nth),
                Change::Mesh | Change::MappedMesh => indices = self.bind_mesh(nth),
                Change::Range => indices = self.ranges[nth % TURNS].clone(),
                Change::Object => {
                    self.bind_object(nth);
                    self.bind_texture(nth);
                    indices = self.bind_mesh(nth);
                }
            }
            let (count, offset) = (indices.len() as i32, 2 * indices.start as i32);
            unsafe { gl.draw_elements(glow::TRIANGLES, count, glow::UNSIGNED_SHORT, offset) };
        }
        unsafe { gl.flush() };
        Ok(())
    }

    fn picture(&self) -> Result<Picture> {
        self.gl.picture(self.target, [SIDE; 2])
    }
}
