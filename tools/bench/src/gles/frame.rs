//! A frame in OpenGL ES, by the route that costs a tiler least: `EXT_multisampled_render_to_texture`
//! resolves in the tile buffer, and depth is invalidated.

use std::mem::transmute;

use anyhow::{Context, Error, Result};
use embla_tests::Picture;
use embla_tests::corpus::{SIZE, Workload};
use glow::HasContext;

use super::Gles;
use crate::measure::Counters;

type AttachTexture = unsafe extern "system" fn(u32, u32, u32, u32, i32, i32);

/// As [`crate::vulkan::frame::draw`].
pub(crate) fn draw(gl: &Gles, workload: &Workload, samples: u32) -> Result<(Counters, Picture)> {
    let prepared = gl.prepare(workload, &workload.spirv())?;
    let attach = gl.egl.get_proc_address("glFramebufferTexture2DMultisampleEXT");
    let attach = attach.context("EXT_multisampled_render_to_texture is missing")?;
    let (samples, side) = (if samples > 1 { samples as i32 } else { 0 }, SIZE as i32);
    let (target, depth) = (glow::FRAMEBUFFER, glow::DEPTH_STENCIL_ATTACHMENT);
    unsafe {
        let attach = transmute::<extern "system" fn(), AttachTexture>(attach);
        let color = prepared.target.0.get();
        attach(target, glow::COLOR_ATTACHMENT0, glow::TEXTURE_2D, color, 0, samples);
        let (kind, buffer) = (glow::RENDERBUFFER, gl.create_renderbuffer().map_err(Error::msg)?);
        gl.bind_renderbuffer(kind, Some(buffer));
        gl.renderbuffer_storage_multisample(kind, samples, glow::DEPTH24_STENCIL8, side, side);
        gl.framebuffer_renderbuffer(target, depth, kind, Some(buffer));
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
