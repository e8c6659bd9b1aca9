//! A frame in OpenGL ES, by the route that costs a tiler least: `EXT_multisampled_render_to_texture`
//! resolves in the tile buffer, and depth is invalidated.

use anyhow::Result;
use embla_tests::Picture;
use embla_tests::corpus::{SIZE, Workload};
use glow::HasContext;

use super::Gles;
use crate::measure::Counters;

/// As [`crate::vulkan::frame::draw`].
pub(crate) fn draw(gl: &Gles, workload: &Workload, samples: u32) -> Result<(Counters, Picture)> {
    let prepared = gl.prepare(workload, &workload.spirv())?;
    gl.attach(glow::COLOR_ATTACHMENT0, prepared.target, samples)?;
    let buffer = gl.depth_buffer([SIZE; 2], samples)?;
    let (target, depth) = (glow::FRAMEBUFFER, glow::DEPTH_STENCIL_ATTACHMENT);
    unsafe {
        gl.framebuffer_renderbuffer(target, depth, glow::RENDERBUFFER, Some(buffer));
        gl.enable(glow::DEPTH_TEST);
    }
    let counters = Counters::of(|| unsafe {
        gl.clear(glow::COLOR_BUFFER_BIT | glow::DEPTH_BUFFER_BIT | glow::STENCIL_BUFFER_BIT);
        (0..2).for_each(|_| prepared.launch());
        gl.invalidate_framebuffer(target, &[depth]);
        gl.finish();
    })?;
    Ok((counters, gl.picture(prepared.target, [SIZE; 2])?))
}
