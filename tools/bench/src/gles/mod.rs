//! An OpenGL ES 3.1 context without a surface, and the objects that every benchmark makes in it.
//!
//! Nothing is deleted: each run of this program is short.

pub(crate) mod draws;
pub(crate) mod engine;
pub(crate) mod frame;
pub(crate) mod objects;
mod texture;
mod workload;

use std::mem::transmute;
use std::ops::Deref;

use anyhow::{Context, Error, Result, ensure};
use bytemuck::cast_slice;
use embla_tests::Picture;
use glow::HasContext;
use khronos_egl as egl;

use crate::frames::{ATTRIBUTES, Geometry, Vertex};

const PLATFORM_SURFACELESS_MESA: egl::Enum = 0x31dd;
const CONTEXT_OPENGL_NO_ERROR_KHR: egl::Int = 0x31b3;

type AttachTexture = unsafe extern "system" fn(u32, u32, u32, u32, i32, i32);

pub(crate) struct Gles {
    gl: glow::Context,
    egl: egl::DynamicInstance<egl::EGL1_5>,
}

impl Deref for Gles {
    type Target = glow::Context;

    fn deref(&self) -> &glow::Context {
        &self.gl
    }
}

impl Gles {
    pub(crate) fn new() -> Result<Self> {
        Self::with_attributes(&[])
    }

    /// With `KHR_no_error`, Mesa validates as little as a Vulkan driver does.
    pub(crate) fn without_errors() -> Result<Self> {
        Self::with_attributes(&[CONTEXT_OPENGL_NO_ERROR_KHR, egl::TRUE as egl::Int])
    }

    fn with_attributes(attributes: &[egl::Int]) -> Result<Self> {
        let egl = unsafe { egl::DynamicInstance::<egl::EGL1_5>::load_required() }
            .context("cannot load libEGL")?;
        let (platform, none) = (PLATFORM_SURFACELESS_MESA, [egl::ATTRIB_NONE]);
        let display = unsafe { egl.get_platform_display(platform, egl::DEFAULT_DISPLAY, &none) }?;
        egl.initialize(display)?;
        let no_config = unsafe { egl::Config::from_ptr(std::ptr::null_mut()) };
        let version = [egl::CONTEXT_MAJOR_VERSION, 3, egl::CONTEXT_MINOR_VERSION, 1];
        let attributes = [&version, attributes, &[egl::NONE]].concat();
        let context = egl.create_context(display, no_config, None, &attributes)?;
        egl.make_current(display, None, None, Some(context))?;
        let find = |name: &str| egl.get_proc_address(name).map_or(std::ptr::null(), |at| at as _);
        let gl = unsafe { glow::Context::from_loader_function(find) };
        let renderer = unsafe { gl.get_parameter_string(glow::RENDERER) };
        ensure!(renderer.starts_with("Mali"), "OpenGL ES runs on {renderer}, not on Panfrost");
        // Vulkan does not dither.
        unsafe { gl.disable(glow::DITHER) };
        Ok(Self { gl, egl })
    }

    /// A program that has yet to be linked, from each stage's name and text.
    pub(crate) fn compile(&self, stages: &[(&str, String)]) -> Result<glow::Program> {
        let program = unsafe { self.create_program() }.map_err(Error::msg)?;
        for (stage, text) in stages {
            let kind = match *stage {
                "vert" => glow::VERTEX_SHADER,
                "frag" => glow::FRAGMENT_SHADER,
                _ => glow::COMPUTE_SHADER,
            };
            unsafe {
                let shader = self.create_shader(kind).map_err(Error::msg)?;
                self.shader_source(shader, text);
                self.compile_shader(shader);
                let compiled = self.get_shader_compile_status(shader);
                ensure!(compiled, "{stage}: {}", self.get_shader_info_log(shader));
                self.attach_shader(program, shader);
            }
        }
        Ok(program)
    }

    pub(crate) fn link(&self, program: glow::Program) -> Result<glow::Program> {
        unsafe {
            self.link_program(program);
            let linked = self.get_program_link_status(program);
            ensure!(linked, "{}", self.get_program_info_log(program));
        }
        Ok(program)
    }

    /// Leaves it bound to `target`.
    fn buffer(&self, target: u32, bytes: &[u8]) -> Result<glow::Buffer> {
        unsafe {
            let buffer = self.create_buffer().map_err(Error::msg)?;
            self.bind_buffer(target, Some(buffer));
            self.buffer_data_u8_slice(target, bytes, glow::STATIC_DRAW);
            Ok(buffer)
        }
    }

    /// Leaves it bound.
    fn vertex_array(&self, geometry: &Geometry) -> Result<glow::VertexArray> {
        let array = unsafe { self.create_vertex_array() }.map_err(Error::msg)?;
        unsafe { self.bind_vertex_array(Some(array)) };
        self.buffer(glow::ARRAY_BUFFER, cast_slice(&geometry.vertices))?;
        self.buffer(glow::ELEMENT_ARRAY_BUFFER, cast_slice(&geometry.indices))?;
        for ((floats, offset), location) in ATTRIBUTES.into_iter().zip(0..) {
            let [floats, stride, offset] =
                [floats, size_of::<Vertex>() as u32, offset].map(u32::cast_signed);
            unsafe {
                self.enable_vertex_attrib_array(location);
                self.vertex_attrib_pointer_f32(
                    location,
                    floats,
                    glow::FLOAT,
                    false,
                    stride,
                    offset,
                );
            }
        }
        Ok(array)
    }

    /// Binds a new framebuffer whose colours are `texture`, and sets the viewport.
    fn draw_on(&self, texture: glow::Texture, side: u32) -> Result<()> {
        let (target, color) = (glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0);
        unsafe {
            self.bind_framebuffer(target, Some(self.create_framebuffer().map_err(Error::msg)?));
            self.framebuffer_texture_2d(target, color, glow::TEXTURE_2D, Some(texture), 0);
            self.viewport(0, 0, side as i32, side as i32);
        }
        Ok(())
    }

    /// Attaches a texture to the bound framebuffer. Several samples stay in the tile buffer, and are
    /// resolved to the texture.
    fn attach(&self, attachment: u32, texture: glow::Texture, samples: u32) -> Result<()> {
        let attach = self.egl.get_proc_address("glFramebufferTexture2DMultisampleEXT");
        let attach = attach.context("EXT_multisampled_render_to_texture is missing")?;
        let (name, samples) = (texture.0.get(), sample_count(samples));
        unsafe {
            let attach = transmute::<extern "system" fn(), AttachTexture>(attach);
            attach(glow::FRAMEBUFFER, attachment, glow::TEXTURE_2D, name, 0, samples);
        }
        Ok(())
    }

    fn depth_buffer(&self, size: [u32; 2], samples: u32) -> Result<glow::Renderbuffer> {
        let (kind, format) = (glow::RENDERBUFFER, glow::DEPTH24_STENCIL8);
        let ([width, height], samples) = (size.map(u32::cast_signed), sample_count(samples));
        unsafe {
            let buffer = self.create_renderbuffer().map_err(Error::msg)?;
            self.bind_renderbuffer(kind, Some(buffer));
            self.renderbuffer_storage_multisample(kind, samples, format, width, height);
            Ok(buffer)
        }
    }

    fn picture(&self, texture: glow::Texture, [width, height]: [u32; 2]) -> Result<Picture> {
        self.draw_on(texture, width)?;
        let mut pixels = vec![[0; 4]; (width * height) as usize];
        let into = glow::PixelPackData::Slice(Some(pixels.as_flattened_mut()));
        let (format, ty) = (glow::RGBA, glow::UNSIGNED_BYTE);
        unsafe { self.read_pixels(0, 0, width as i32, height as i32, format, ty, into) };
        self.check()?;
        Ok(Picture { width, height, pixels })
    }

    /// Fails if any call has failed.
    fn check(&self) -> Result<()> {
        let error = unsafe { self.get_error() };
        ensure!(error == glow::NO_ERROR, "OpenGL error {error:#x}");
        Ok(())
    }
}

/// To OpenGL, a count of 1 asks for multisampling.
fn sample_count(samples: u32) -> i32 {
    if samples > 1 { samples as i32 } else { 0 }
}
