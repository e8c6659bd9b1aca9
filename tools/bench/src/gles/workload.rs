//! A corpus program in OpenGL ES.

use std::collections::HashMap;

use anyhow::{Context, Error, Result, bail};
use bytemuck::cast_slice;
use embla_tests::corpus::{Data, Filter, Input, Launch, Outcome, SIZE, Sheet, Workload};
use glow::HasContext;

use super::Gles;
use crate::push;

/// A workload that is bound, until something else is.
pub(crate) struct Prepared<'a> {
    gl: &'a Gles,
    workload: &'a Workload,
    pub(super) target: glow::Texture,
    stores: Vec<Store>,
}

enum Store {
    Buffer(glow::Buffer, usize),
    Image(glow::Texture, [u32; 2]),
}

impl Gles {
    /// `spirv` tells where each plain uniform lies among the push constants.
    pub(crate) fn prepare<'a>(
        &'a self,
        workload: &'a Workload,
        spirv: &[Vec<u32>],
    ) -> Result<Prepared<'a>> {
        let stages: Vec<_> = workload.stages().iter().copied().zip(workload.glsl()).collect();
        let program = self.link(self.compile(&stages)?)?;
        unsafe { self.use_program(Some(program)) };
        let offsets = spirv.iter().flat_map(|module| push::offsets(module)).collect();
        self.set_uniforms(program, &offsets, &workload.push)?;

        let target = self.blank_texture(SIZE)?;
        self.draw_on(target, SIZE)?;
        let mut stores = Vec::new();
        for (data, binding) in workload.data.iter().zip(0..) {
            stores.extend(self.bind(data, binding)?);
        }
        if let Launch::Draw(sheet) = workload.launch {
            self.bind_sheet(sheet)?;
        }
        // Uploads are not part of what is measured.
        unsafe { self.finish() };
        self.check()?;
        Ok(Prepared { gl: self, workload, target, stores })
    }

    fn set_uniforms(
        &self,
        program: glow::Program,
        offsets: &HashMap<String, usize>,
        push: &[u32],
    ) -> Result<()> {
        for index in 0..unsafe { self.get_active_uniforms(program) } {
            let uniform =
                unsafe { self.get_active_uniform(program, index) }.context("no uniform")?;
            let Some(offset) = offsets.get(uniform.name.trim_end_matches("[0]")) else { continue };
            // Packs vectors of `lanes` from their places in the block.
            let packed = |lanes: usize, vectors: usize| -> Vec<u32> {
                let all = push[offset / 4..].chunks(lanes.next_power_of_two());
                all.take(vectors * uniform.size as usize)
                    .flat_map(|v| &v[..lanes])
                    .copied()
                    .collect()
            };
            unsafe {
                let at = self.get_uniform_location(program, &uniform.name);
                let at = at.as_ref();
                match uniform.utype {
                    glow::FLOAT => self.uniform_1_f32_slice(at, cast_slice(&packed(1, 1))),
                    glow::FLOAT_VEC2 => self.uniform_2_f32_slice(at, cast_slice(&packed(2, 1))),
                    glow::FLOAT_VEC3 => self.uniform_3_f32_slice(at, cast_slice(&packed(3, 1))),
                    glow::FLOAT_VEC4 => self.uniform_4_f32_slice(at, cast_slice(&packed(4, 1))),
                    glow::INT => self.uniform_1_i32_slice(at, cast_slice(&packed(1, 1))),
                    glow::INT_VEC2 => self.uniform_2_i32_slice(at, cast_slice(&packed(2, 1))),
                    glow::UNSIGNED_INT => self.uniform_1_u32_slice(at, &packed(1, 1)),
                    glow::UNSIGNED_INT_VEC2 => self.uniform_2_u32_slice(at, &packed(2, 1)),
                    glow::FLOAT_MAT3 => {
                        self.uniform_matrix_3_f32_slice(at, false, cast_slice(&packed(3, 3)));
                    }
                    glow::FLOAT_MAT4 => {
                        self.uniform_matrix_4_f32_slice(at, false, cast_slice(&packed(4, 4)));
                    }
                    other => bail!("cannot set {}, of type {other:#x}", uniform.name),
                }
            }
        }
        Ok(())
    }

    fn bind(&self, data: &Data, binding: u32) -> Result<Option<Store>> {
        let buffer = |target, words: &[u32]| {
            let buffer = self.buffer(target, cast_slice(words))?;
            unsafe { self.bind_buffer_base(target, binding, Some(buffer)) };
            anyhow::Ok(buffer)
        };
        unsafe { self.active_texture(glow::TEXTURE0 + binding) };
        Ok(match data {
            Data::Uniform(words) => buffer(glow::UNIFORM_BUFFER, words).map(|_| None)?,
            Data::Texture(texture, filter) => self.texture(texture, *filter).map(|_| None)?,
            Data::Storage(words) => {
                Some(Store::Buffer(buffer(glow::SHADER_STORAGE_BUFFER, words)?, words.len()))
            }
            Data::Image(texture) => {
                let (name, access) = (self.texture(texture, Filter::Nearest)?, glow::READ_WRITE);
                unsafe {
                    self.bind_image_texture(binding, Some(name), 0, false, 0, access, glow::RGBA8);
                }
                let [width, height, _] = texture.desc.size;
                Some(Store::Image(name, [width, height]))
            }
        })
    }

    fn bind_sheet(&self, sheet: Sheet) -> Result<()> {
        unsafe { self.bind_vertex_array(Some(self.create_vertex_array().map_err(Error::msg)?)) };
        self.buffer(glow::ARRAY_BUFFER, cast_slice(&sheet.vertices()))?;
        let stride = 16 * sheet.inputs.len() as i32;
        for (input, location) in sheet.inputs.iter().zip(0..) {
            let offset = 16 * location as i32;
            unsafe {
                self.enable_vertex_attrib_array(location);
                match input {
                    Input::Floats(_) => {
                        self.vertex_attrib_pointer_f32(
                            location,
                            4,
                            glow::FLOAT,
                            false,
                            stride,
                            offset,
                        );
                    }
                    Input::Words(_) => {
                        self.vertex_attrib_pointer_i32(
                            location,
                            4,
                            glow::UNSIGNED_INT,
                            stride,
                            offset,
                        );
                    }
                }
            }
        }
        Ok(())
    }
}

impl Prepared<'_> {
    /// Clears and draws, or dispatches, and waits.
    pub(crate) fn run(&self) {
        if matches!(self.workload.launch, Launch::Draw(_)) {
            unsafe { self.gl.clear(glow::COLOR_BUFFER_BIT) };
        }
        self.launch();
        unsafe { self.gl.finish() };
    }

    pub(super) fn launch(&self) {
        match self.workload.launch {
            Launch::Draw(sheet) => unsafe {
                self.gl.draw_arrays(glow::TRIANGLES, 0, sheet.vertex_count() as i32);
            },
            Launch::Dispatch { groups: [x, y, z], .. } => unsafe {
                self.gl.dispatch_compute(x, y, z);
                self.gl.memory_barrier(glow::ALL_BARRIER_BITS);
            },
        }
    }

    pub(crate) fn outcome(&self) -> Result<Outcome> {
        let gl = self.gl;
        let read = |store: &Store| match *store {
            Store::Image(texture, size) => {
                Ok(gl.picture(texture, size)?.pixels.into_iter().map(u32::from_ne_bytes).collect())
            }
            Store::Buffer(buffer, words) => unsafe {
                let target = glow::COPY_READ_BUFFER;
                gl.bind_buffer(target, Some(buffer));
                let mapping = gl.map_buffer_range(target, 0, 4 * words as i32, glow::MAP_READ_BIT);
                gl.check()?;
                let contents = std::slice::from_raw_parts(mapping.cast::<u32>(), words).to_vec();
                gl.unmap_buffer(target);
                Ok(contents)
            },
        };
        Ok(match self.workload.launch {
            Launch::Draw(_) => Outcome::Picture(gl.picture(self.target, [SIZE; 2])?),
            _ => Outcome::Storage(self.stores.iter().map(read).collect::<Result<_>>()?),
        })
    }
}
