//! Many draws in OpenGL ES.

use anyhow::Result;
use bytemuck::cast_slice;
use glow::HasContext;

use super::Gles;
use crate::draws::{self, Change, DRAWS_IN_A_FRAME, INDEX_COUNT, SIDE};

pub(crate) fn run(gl: &Gles) -> Result<()> {
    gl.draw_on(gl.blank_texture(SIDE)?, SIDE)?;
    let textures = [gl.blank_texture(SIDE)?, gl.blank_texture(SIDE)?];
    let mut programs = Vec::new();
    for fragment in draws::fragment_shaders() {
        let stages = [("vert", draws::VERTEX_SHADER.into()), ("frag", fragment)];
        programs.push(gl.link(gl.compile(&stages)?)?);
    }
    gl.buffer(glow::ARRAY_BUFFER, cast_slice(&draws::vertices()))?;
    gl.buffer(glow::ELEMENT_ARRAY_BUFFER, cast_slice(&draws::indices()))?;
    unsafe {
        gl.enable_vertex_attrib_array(0);
        gl.vertex_attrib_pointer_f32(0, 2, glow::FLOAT, false, 0, 0);
        gl.use_program(Some(programs[1]));
    }
    let tint = glow::NativeUniformLocation(0);
    let draw = |change, nth: u32| unsafe {
        match change {
            Change::Nothing => {}
            Change::Constant => gl.uniform_4_f32_slice(Some(&tint), &draws::constant(nth)),
            Change::Texture => gl.bind_texture(glow::TEXTURE_2D, Some(textures[nth as usize % 2])),
            Change::Program => gl.use_program(Some(programs[nth as usize % 2])),
            Change::Indexed => {
                let count = INDEX_COUNT as i32;
                return gl.draw_elements(glow::TRIANGLES, count, glow::UNSIGNED_SHORT, 0);
            }
        }
        gl.draw_arrays(glow::TRIANGLES, 0, 3);
    };
    draws::measure(|change| unsafe {
        gl.clear(glow::COLOR_BUFFER_BIT);
        (0..DRAWS_IN_A_FRAME).for_each(|nth| draw(change, nth));
        gl.flush();
    });
    gl.check()
}
