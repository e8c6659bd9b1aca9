//! A case's images: making them, giving them their first contents, and reading every sample back.

use std::sync::LazyLock;

use ash::vk::{self, ImageAspectFlags as Aspect, ImageUsageFlags as Usage};
use embla_tests::{
    Access, Buffer, BufferUsage, Commands, Gpu, Image, ImageDesc, Pipeline, Resource, shader,
};

use crate::draws::case::{BACKGROUND, Case, DEPTH, Frame, SLOTS, STENCIL};
use crate::draws::format::{Format, Numeric};
use crate::draws::outcome::{Found, noise_seed};

const LAYOUT: vk::ImageLayout = vk::ImageLayout::GENERAL;

/// One aspect of an image, and the buffer that it is copied or fetched to.
struct Plane<'gpu> {
    slot: usize,
    is_resolved: bool,
    format: Format,
    image: Image,
    buffer: Buffer<'gpu>,
}

pub(super) struct Images<'a> {
    gpu: &'a Gpu,
    frame: &'a Frame,
    planes: Vec<Plane<'a>>,
}

/// Copies each sample of a float, an unsigned or a signed image to a buffer.
pub(super) fn readers(gpu: &Gpu) -> [Pipeline; 3] {
    static MODULES: LazyLock<[Vec<u32>; 3]> = LazyLock::new(|| {
        ["", "u", "i"].map(|prefix| {
            let source = format!(
                "#version 450
                layout(local_size_x = 4) in;
                layout(binding = 0) uniform {prefix}sampler2DMSArray image;
                layout(binding = 1) writeonly buffer Samples {{ {prefix}vec4 samples[]; }};
                void main() {{
                    uvec3 id = gl_GlobalInvocationID;
                    samples[(id.z * gl_NumWorkGroups.y + id.y) * gl_NumWorkGroups.x * 4 + id.x] =
                        texelFetch(image, ivec3(gl_WorkGroupID), int(gl_LocalInvocationID.x));
                }}"
            );
            shader::glsl("comp", &source)
        })
    });
    // Only the layout of these counts: each case binds its own.
    let desc = ImageDesc::plain(vk::Format::R8G8B8A8_UNORM, 1, 1);
    let image = gpu.image(desc.with(Usage::SAMPLED));
    let texture = Resource::Texture(image.view, gpu.sampler(&Default::default()));
    let buffer = gpu.storage_buffer(&[0_u32]);
    let bindings = gpu.bindings(&[texture, Resource::Storage(buffer)]);
    MODULES.each_ref().map(|spirv| gpu.compute_pipeline(spirv, bindings))
}

pub(super) fn clear_value(format: &Format, fractions: [f32; 4]) -> vk::ClearValue {
    let value = format.clear_value(fractions);
    let (depth, stencil) = (value[0].min(1.0) as f32, value[0] as u32);
    let depth_stencil = vk::ClearDepthStencilValue { depth, stencil };
    let uint32 = value.map(|it| match format.is_integer() {
        true => it as i64 as u32,
        false => (it as f32).to_bits(),
    });
    match format.aspect {
        Aspect::COLOR => vk::ClearValue { color: vk::ClearColorValue { uint32 } },
        _ => vk::ClearValue { depth_stencil },
    }
}

impl<'a> Images<'a> {
    pub(super) fn new(gpu: &'a Gpu, case: &'a Case) -> Self {
        let mut images = Self { gpu, frame: &case.frame, planes: Vec::new() };
        for (slot, format) in case.frame.formats().into_iter().enumerate() {
            let Some(format) = format else { continue };
            images.add(slot, false, format);
            if case.resolves(slot) {
                images.add(slot, true, format);
            }
        }
        images
    }

    fn add(&mut self, slot: usize, is_resolved: bool, format: Format) {
        let frame = self.frame;
        let samples = if is_resolved { 1 } else { frame.samples };
        let (name, attachment) = match slot {
            DEPTH..SLOTS => (frame.depth_stencil, Usage::DEPTH_STENCIL_ATTACHMENT),
            _ => (frame.colors[slot], Usage::COLOR_ATTACHMENT),
        };
        let [width, height] = frame.size.map(i32::cast_unsigned);
        let reading = if samples > 1 { Usage::SAMPLED } else { Usage::TRANSFER_SRC };
        let desc = ImageDesc {
            samples: vk::SampleCountFlags::from_raw(samples as u32),
            tiling: vk::ImageTiling::from_raw((frame.linear_tiling && slot < DEPTH).into()),
            layers: frame.layers,
            view_type: match frame.layers {
                1 => vk::ImageViewType::TYPE_2D,
                _ => vk::ImageViewType::TYPE_2D_ARRAY,
            },
            usage: attachment | reading | Usage::TRANSFER_DST,
            ..ImageDesc::plain(name.expect("the slot has a format"), width, height)
        };
        let shared = self.find(DEPTH, is_resolved).filter(|_| slot == STENCIL);
        let image = shared.unwrap_or_else(|| self.gpu.undefined_image(desc));
        let buffer = match samples {
            1 => self.gpu.buffer(
                BufferUsage::TRANSFER_SRC | BufferUsage::TRANSFER_DST,
                &format.noise(noise_seed(slot), frame.pixel_count()),
            ),
            _ => self.gpu.buffer(
                BufferUsage::STORAGE_BUFFER,
                &vec![[0_u32; 4]; samples * frame.pixel_count()],
            ),
        };
        self.planes.push(Plane { slot, is_resolved, format, image, buffer });
    }

    pub(super) fn find(&self, slot: usize, is_resolved: bool) -> Option<Image> {
        let mut planes = self.planes.iter();
        Some(planes.find(|it| (it.slot, it.is_resolved) == (slot, is_resolved))?.image)
    }

    pub(super) fn prepare(&self, commands: &Commands<'_>) {
        let (device, raw) = (commands.device, commands.raw);
        for plane in self.planes.iter().filter(|plane| plane.slot != STENCIL) {
            commands.discard_to_general(
                plane.image.raw,
                plane.image.desc.range(),
                Access::TRANSFER_WRITE,
            );
        }
        for plane in &self.planes {
            let (image, range) = (plane.image.raw, [plane.range()]);
            let value = clear_value(&plane.format, BACKGROUND);
            if plane.slot == STENCIL {
                // Both aspects may lie in the same words.
                commands.barrier(Access::TRANSFER_WRITE, Access::TRANSFER_WRITE);
            }
            unsafe {
                if !plane.is_multisampled() {
                    let from = plane.buffer.raw;
                    device.cmd_copy_buffer_to_image(raw, from, image, LAYOUT, &[plane.region()]);
                } else if plane.slot < DEPTH {
                    device.cmd_clear_color_image(raw, image, LAYOUT, &value.color, &range);
                } else {
                    let value = &value.depth_stencil;
                    device.cmd_clear_depth_stencil_image(raw, image, LAYOUT, value, &range);
                }
            }
        }
        commands.barrier(Access::TRANSFER_WRITE, Access::ATTACHMENTS);
    }

    pub(super) fn save(&self, commands: &Commands<'_>, readers: &[Pipeline; 3]) {
        let (gpu, [width, height]) = (self.gpu, self.frame.size.map(i32::cast_unsigned));
        let readers_too = Access::TRANSFER_READ | Access::TRANSFER_WRITE | Access::COMPUTE_READ;
        commands.barrier(Access::TRANSFER_WRITE | Access::ATTACHMENTS, readers_too);
        for plane in &self.planes {
            let Plane { image, buffer, .. } = *plane;
            if !plane.is_multisampled() {
                let (device, raw, region) = (commands.device, commands.raw, [plane.region()]);
                unsafe {
                    device.cmd_copy_image_to_buffer(raw, image.raw, LAYOUT, buffer.raw, &region)
                };
                continue;
            }
            let view = vk::ImageViewCreateInfo::default().image(image.raw);
            let view = view.view_type(vk::ImageViewType::TYPE_2D_ARRAY).format(image.desc.format);
            let view = gpu.view(&view.subresource_range(plane.range()));
            let texture = Resource::Texture(view, gpu.sampler(&Default::default()));
            let reader = match plane.format.numeric {
                Numeric::Uint => readers[1],
                Numeric::Sint => readers[2],
                _ => readers[0],
            };
            let bindings = gpu.bindings(&[texture, Resource::Storage(buffer)]);
            commands.bind(&Pipeline { bindings, ..reader });
            commands.dispatch([width, height, self.frame.layers]);
        }
    }

    /// Once the commands of [`Self::save`] have run.
    pub(super) fn found(&self) -> Found {
        let mut found = Found::default();
        for plane @ Plane { format, buffer, .. } in &self.planes {
            let images = if plane.is_resolved { &mut found.resolved } else { &mut found.images };
            images[plane.slot] = match plane.is_multisampled() {
                true => buffer.read().into_iter().map(|it| format.decode_fetched(it)).collect(),
                false => buffer.read().chunks(format.bytes).map(|it| format.decode(it)).collect(),
            };
        }
        found
    }
}

impl Plane<'_> {
    fn is_multisampled(&self) -> bool {
        self.image.desc.samples != vk::SampleCountFlags::TYPE_1
    }

    fn range(&self) -> vk::ImageSubresourceRange {
        self.image.desc.range().aspect_mask(self.format.aspect)
    }

    fn region(&self) -> vk::BufferImageCopy {
        let mut region = self.image.desc.copy_region(0);
        region.image_subresource.aspect_mask = self.format.aspect;
        region
    }
}
