//! Whole frames in OpenGL ES, by the routes that cost a tiler least: a pass starts with a clear and
//! invalidates what it does not keep, samples are resolved by `EXT_multisampled_render_to_texture`,
//! and uniforms go in a ring that fences guard.

use std::slice;

use anyhow::{Error, Result, ensure};
use embla_tests::corpus::{Filter, Texture};
use embla_tests::{ImageDesc, Picture, vk};
use glow::HasContext;

use super::Gles;
use crate::frames::uniforms::{Near, Object, SCENE_BYTES, object_offset};
use crate::frames::{
    self, BLEND_CONSTANT, Batch, Blend, Bound, CLEAR_COLOR, Frame, G_BUFFER, IN_FLIGHT, Pass,
    SCREEN,
};

pub(crate) struct Engine<'a> {
    gl: &'a Gles,
    frame: &'a Frame,
    textures: Vec<glow::Texture>,
    screens: Vec<glow::Texture>,
    passes: Vec<ReadyPass>,
    uniforms: glow::Buffer,
    fences: [Option<glow::Fence>; IN_FLIGHT],
}

struct ReadyPass {
    /// One, or one for each screen.
    framebuffers: Vec<glow::Framebuffer>,
    discarded: Vec<u32>,
    /// One for each batch.
    programs: Vec<glow::Program>,
}

impl<'a> Engine<'a> {
    pub(crate) fn new(gl: &'a Gles, frame: &'a Frame) -> Result<Self> {
        let texture = |image: &Texture| {
            gl.texture(image, if is_depth(&image.desc) { Filter::Less } else { Filter::Trilinear })
        };
        let textures: Vec<_> = frame.images.iter().map(texture).collect::<Result<_>>()?;
        let screens: Vec<_> =
            (0..IN_FLIGHT).map(|_| texture(&frame.images[SCREEN])).collect::<Result<_>>()?;
        let prepare = |pass: &Pass| {
            let targets =
                if pass.target == SCREEN { &screens } else { &textures[pass.target..][..1] };
            ReadyPass::new(gl, pass, &frame.images[pass.target].desc, targets)
        };
        let passes = frame.passes.iter().map(prepare).collect::<Result<_>>()?;
        let uniforms = unsafe { gl.create_buffer() }.map_err(Error::msg)?;
        unsafe {
            gl.bind_buffer(glow::UNIFORM_BUFFER, Some(uniforms));
            let bytes = IN_FLIGHT * frame.uniform_bytes();
            gl.buffer_data_size(glow::UNIFORM_BUFFER, bytes as i32, glow::DYNAMIC_DRAW);
            gl.vertex_array(&frame.geometry)?;
            let [red, green, blue, alpha] = CLEAR_COLOR;
            gl.clear_color(red, green, blue, alpha);
            gl.blend_color(BLEND_CONSTANT, BLEND_CONSTANT, BLEND_CONSTANT, BLEND_CONSTANT);
            // The first row is the top one, as in Vulkan, so OpenGL sees the picture mirrored.
            gl.front_face(glow::CW);
            gl.finish();
        }
        gl.check()?;
        Ok(Self { gl, frame, textures, screens, passes, uniforms, fences: [None; IN_FLIGHT] })
    }

    fn wait(&mut self, slot: usize) -> Result<()> {
        let Some(fence) = self.fences[slot].take() else { return Ok(()) };
        loop {
            let outcome = unsafe { self.gl.client_wait_sync(fence, 0, i32::MAX) };
            ensure!(outcome != glow::WAIT_FAILED, "cannot wait for a frame");
            if outcome != glow::TIMEOUT_EXPIRED {
                unsafe { self.gl.delete_sync(fence) };
                return Ok(());
            }
        }
    }

    fn bind_uniforms(&self, binding: u32, offset: usize, bytes: usize) {
        let (target, buffer) = (glow::UNIFORM_BUFFER, Some(self.uniforms));
        unsafe { self.gl.bind_buffer_range(target, binding, buffer, offset as i32, bytes as i32) };
    }

    fn switch(&self, capability: u32, is_on: bool) {
        unsafe { if is_on { self.gl.enable(capability) } else { self.gl.disable(capability) } }
    }

    /// `uniforms` is the offset of the frame's uniforms in the ring.
    fn draw_batch(&self, batch: &Batch, program: glow::Program, uniforms: usize) {
        let gl = self.gl;
        self.switch(glow::CULL_FACE, batch.is_solid);
        self.switch(glow::DEPTH_TEST, batch.is_solid);
        self.switch(glow::BLEND, batch.blend != Blend::Opaque);
        self.switch(glow::SCISSOR_TEST, batch.draws[0].scissor.is_some());
        unsafe {
            gl.use_program(Some(program));
            gl.depth_mask(batch.blend == Blend::Opaque);
            match batch.blend {
                Blend::Opaque => {}
                Blend::Alpha => gl.blend_func(glow::SRC_ALPHA, glow::ONE_MINUS_SRC_ALPHA),
                Blend::Constant => {
                    gl.blend_func(glow::CONSTANT_ALPHA, glow::ONE_MINUS_CONSTANT_ALPHA)
                }
            }
        }
        let (mut object, mut units) = (Bound::UNKNOWN, [Bound::UNKNOWN; 2]);
        for draw in &batch.draws {
            if object.changes_to(draw.object) {
                self.bind_uniforms(1, uniforms + object_offset(draw.object), size_of::<Object>());
            }
            unsafe {
                for ((bound, image), unit) in
                    units.iter_mut().zip(draw.textures).zip(glow::TEXTURE0..)
                {
                    if bound.changes_to(image) {
                        gl.active_texture(unit);
                        gl.bind_texture(glow::TEXTURE_2D, Some(self.textures[image]));
                    }
                }
                if let Some([left, top, width, height]) =
                    draw.scissor.map(|it| it.map(u32::cast_signed))
                {
                    gl.scissor(left, top, width, height);
                }
                let (count, offset) = (draw.indices.len() as i32, 2 * draw.indices.start as i32);
                gl.draw_elements(glow::TRIANGLES, count, glow::UNSIGNED_SHORT, offset);
            }
        }
    }
}

impl frames::Engine for Engine<'_> {
    fn draw(&mut self, number: usize) -> Result<()> {
        let (gl, frame, slot) = (self.gl, self.frame, number % IN_FLIGHT);
        self.wait(slot)?;
        let (offset, bytes) = (slot * frame.uniform_bytes(), frame.uniform_bytes());
        unsafe {
            let access = glow::MAP_WRITE_BIT | glow::MAP_UNSYNCHRONIZED_BIT;
            let mapping =
                gl.map_buffer_range(glow::UNIFORM_BUFFER, offset as i32, bytes as i32, access);
            ensure!(!mapping.is_null(), "cannot map the uniforms");
            frame.write_uniforms(number, Near::MinusOne, slice::from_raw_parts_mut(mapping, bytes));
            gl.unmap_buffer(glow::UNIFORM_BUFFER);
        }
        self.bind_uniforms(0, offset, SCENE_BYTES);
        for (pass, ready) in frame.passes.iter().zip(&self.passes) {
            let [width, height, _] = frame.images[pass.target].desc.size;
            unsafe {
                let framebuffer = ready.framebuffers[slot % ready.framebuffers.len()];
                gl.bind_framebuffer(glow::FRAMEBUFFER, Some(framebuffer));
                gl.viewport(0, 0, width as i32, height as i32);
                gl.disable(glow::SCISSOR_TEST);
                gl.depth_mask(true);
                gl.clear(
                    glow::COLOR_BUFFER_BIT | glow::DEPTH_BUFFER_BIT | glow::STENCIL_BUFFER_BIT,
                );
            }
            for (batch, &program) in pass.batches.iter().chain(&pass.lighting).zip(&ready.programs)
            {
                self.draw_batch(batch, program, offset);
            }
            if !ready.discarded.is_empty() {
                unsafe { gl.invalidate_framebuffer(glow::FRAMEBUFFER, &ready.discarded) };
            }
        }
        let fence = unsafe { gl.fence_sync(glow::SYNC_GPU_COMMANDS_COMPLETE, 0) };
        self.fences[slot] = Some(fence.map_err(Error::msg)?);
        unsafe { gl.flush() };
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        (0..IN_FLIGHT).try_for_each(|slot| self.wait(slot))?;
        self.gl.check()
    }

    fn picture(&self, number: usize) -> Result<Picture> {
        let [width, height, _] = self.frame.images[SCREEN].desc.size;
        self.gl.picture(self.screens[number % IN_FLIGHT], [width, height])
    }
}

impl ReadyPass {
    fn new(gl: &Gles, pass: &Pass, desc: &ImageDesc, targets: &[glow::Texture]) -> Result<Self> {
        let [width, height, _] = desc.size;
        let g_buffer = G_BUFFER.iter().filter(|_| pass.lighting.is_some()).map(|&format| {
            let desc = ImageDesc::plain(format, width, height);
            gl.texture(&Texture { desc, levels: Vec::new() }, Filter::Nearest)
        });
        let g_buffer: Vec<_> = g_buffer.collect::<Result<_>>()?;
        let colors: Vec<_> = (glow::COLOR_ATTACHMENT0..).take(g_buffer.len() + 1).collect();
        let depth = pass
            .has_depth_buffer
            .then(|| gl.depth_buffer([width, height], pass.samples))
            .transpose()?;
        let framebuffer = |&target| unsafe {
            let (point, framebuffer) =
                (glow::FRAMEBUFFER, gl.create_framebuffer().map_err(Error::msg)?);
            gl.bind_framebuffer(point, Some(framebuffer));
            gl.framebuffer_renderbuffer(
                point,
                glow::DEPTH_STENCIL_ATTACHMENT,
                glow::RENDERBUFFER,
                depth,
            );
            if is_depth(desc) {
                gl.attach(glow::DEPTH_ATTACHMENT, target, pass.samples)?;
            } else {
                for (&texture, &color) in g_buffer.iter().chain([&target]).zip(&colors) {
                    gl.attach(color, texture, pass.samples)?;
                }
                gl.draw_buffers(&colors);
            }
            let status = gl.check_framebuffer_status(point);
            ensure!(status == glow::FRAMEBUFFER_COMPLETE, "a framebuffer has status {status:#x}");
            Ok(framebuffer)
        };
        let program = |batch: &Batch| {
            gl.link(
                gl.compile(&[("vert", batch.vertex.clone()), ("frag", batch.fragment.clone())])?,
            )
        };
        let mut discarded = colors[..g_buffer.len()].to_vec();
        discarded.extend(depth.map(|_| glow::DEPTH_STENCIL_ATTACHMENT));
        Ok(Self {
            framebuffers: targets.iter().map(framebuffer).collect::<Result<_>>()?,
            discarded,
            programs: pass
                .batches
                .iter()
                .chain(&pass.lighting)
                .map(program)
                .collect::<Result<_>>()?,
        })
    }
}

fn is_depth(desc: &ImageDesc) -> bool {
    desc.aspects() != vk::ImageAspectFlags::COLOR
}
