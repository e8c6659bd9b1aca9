//! Whole frames in Vulkan. Each is recorded anew, and waits on a semaphore for its screen image.

mod pass;

use std::collections::hash_map::{Entry, HashMap};

use anyhow::Result;
use bytemuck::cast_slice;
use embla_tests::corpus::Texture;
use embla_tests::vk::{AccessFlags as Mask, ImageLayout as Layout, PipelineStageFlags as Stage};
use embla_tests::{Access, BufferUsage, Commands, Gpu, Image, ImageUsage, Picture, vk};

use self::pass::{PassBuilder, ReadyPass, attached, is_depth};
use super::memory::Memory;
use super::sets::{Sets, sampler};
use crate::frames::uniforms::{Near, object_offset};
use crate::frames::{self, Bound, Draw, Frame, Habits, IN_FLIGHT, Pass, SCREEN};

const GRAPHICS: vk::PipelineBindPoint = vk::PipelineBindPoint::GRAPHICS;
/// Only a swapchain's images may have the layout for presenting. This one is as read-only.
const PRESENTED: Layout = Layout::TRANSFER_SRC_OPTIMAL;

pub(crate) struct Engine<'a> {
    gpu: &'a Gpu,
    frame: &'a Frame,
    sets: Sets<'a>,
    /// As [`Frame::images`], with the first slot's screen.
    images: Vec<Image>,
    /// Set 1, for each pair of images that a draw samples.
    textures: HashMap<[usize; 2], vk::DescriptorSet>,
    passes: Vec<ReadyPass>,
    vertices: vk::Buffer,
    indices: vk::Buffer,
    slots: Vec<Slot<'a>>,
}

/// What each frame in flight has for itself.
struct Slot<'a> {
    screen: Image,
    pool: vk::CommandPool,
    commands: Commands<'a>,
    fence: vk::Fence,
    /// A frame signals this for the next one that draws on the same screen, as a swapchain would.
    released: vk::Semaphore,
    mapping: &'a mut [u8],
    /// The mapped buffer and the one that shaders read, if they differ.
    copy: Option<[vk::Buffer; 2]>,
    uniforms: vk::DescriptorSet,
}

/// The stages that a barrier names for reads that only `exact` makes.
fn readers(habits: Habits, exact: Stage, mask: Mask) -> Access {
    let all = Stage::VERTEX_SHADER | Stage::FRAGMENT_SHADER | Stage::COMPUTE_SHADER;
    Access::new(if habits.coarse_barriers { all } else { exact }, mask)
}

fn samplers(habits: Habits) -> Access {
    readers(habits, Stage::FRAGMENT_SHADER, Mask::SHADER_READ)
}

impl<'a> Engine<'a> {
    pub(crate) fn new(gpu: &'a Gpu, frame: &'a Frame) -> Result<Self> {
        let (memory, sets) =
            (Memory::new(gpu)?, Sets::new(gpu, vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC));
        let slots: Vec<_> =
            (0..IN_FLIGHT).map(|_| Slot::new(gpu, frame, &memory, &sets)).collect::<Result<_>>()?;
        let screens: Vec<_> = slots.iter().map(|slot| slot.screen).collect();
        let image = |(nth, image): (usize, &Texture)| match nth {
            SCREEN => Ok(screens[0]),
            _ if image.levels.is_empty() => {
                memory.image(image.desc.with(attached(&image.desc).0 | ImageUsage::SAMPLED))
            }
            _ => memory.texture(image),
        };
        let images: Vec<_> = frame.images.iter().enumerate().map(image).collect::<Result<_>>()?;

        let geometry =
            if frame.habits.mapped_geometry { Memory::mapped_copy } else { Memory::device_copy };
        let vertices =
            geometry(&memory, BufferUsage::VERTEX_BUFFER, cast_slice(&frame.geometry.vertices))?;
        let indices =
            geometry(&memory, BufferUsage::INDEX_BUFFER, cast_slice(&frame.geometry.indices))?;

        let [trilinear, shadow] = [false, true].map(|compares| sampler(gpu, compares));
        let sampled = |nth: usize| {
            (images[nth].view, if is_depth(&images[nth].desc) { shadow } else { trilinear })
        };
        let mut textures = HashMap::new();
        for draw in
            frame.passes.iter().flat_map(|pass| &pass.batches).flat_map(|batch| &batch.draws)
        {
            if let Entry::Vacant(entry) = textures.entry(draw.textures) {
                entry.insert(sets.of_images(sets.textured, draw.textures.map(sampled))?);
            }
        }

        let (readers, stages) = (samplers(frame.habits), HashMap::new());
        let mut builder = PassBuilder { gpu, memory: &memory, sets: &sets, readers, stages };
        let build = |pass: &Pass| {
            builder.build(
                pass,
                if pass.target == SCREEN { &screens } else { &images[pass.target..][..1] },
            )
        };
        let passes = frame.passes.iter().map(build).collect::<Result<_>>()?;
        Ok(Self { gpu, frame, sets, images, textures, passes, vertices, indices, slots })
    }

    fn record(&self, nth: usize) {
        let (slot, habits) = (&self.slots[nth], self.frame.habits);
        let commands @ &Commands { device, raw } = &slot.commands;
        if let Some([from, to]) = slot.copy {
            let shaders =
                readers(habits, Stage::VERTEX_SHADER | Stage::FRAGMENT_SHADER, Mask::UNIFORM_READ);
            if habits.coarse_barriers {
                commands.barrier(shaders, Access::TRANSFER_WRITE);
            }
            let whole = [vk::BufferCopy::default().size(slot.mapping.len() as u64)];
            unsafe { device.cmd_copy_buffer(raw, from, to, &whole) };
            commands.barrier(Access::TRANSFER_WRITE, shaders);
        }
        unsafe {
            device.cmd_bind_vertex_buffers(raw, 0, &[self.vertices], &[0]);
            device.cmd_bind_index_buffer(raw, self.indices, 0, vk::IndexType::UINT16);
        }
        for (pass, ready) in self.frame.passes.iter().zip(&self.passes) {
            self.record_pass(slot, pass, ready, ready.framebuffers[nth % ready.framebuffers.len()]);
            let (target, next) = match pass.target {
                SCREEN => (slot.screen, (PRESENTED, Access::NONE)),
                other => (self.images[other], (Layout::SHADER_READ_ONLY_OPTIMAL, samplers(habits))),
            };
            let (_, layout, access) = attached(&target.desc);
            commands.change_layout(target.raw, target.desc.range(), (layout, access), next);
        }
    }

    fn record_pass(
        &self,
        slot: &Slot<'_>,
        pass: &Pass,
        ready: &ReadyPass,
        framebuffer: vk::Framebuffer,
    ) {
        let Commands { device, raw } = slot.commands;
        let [width, height, _] = self.images[pass.target].desc.size;
        let area = vk::Extent2D { width, height }.into();
        let viewport =
            vk::Viewport::default().width(width as f32).height(height as f32).max_depth(1.0);
        let info =
            vk::RenderPassBeginInfo::default().render_pass(ready.raw).framebuffer(framebuffer);
        let info = info.render_area(area).clear_values(&ready.clear_values);
        unsafe {
            device.cmd_begin_render_pass(raw, &info, vk::SubpassContents::INLINE);
            device.cmd_set_viewport(raw, 0, &[viewport]);
            device.cmd_set_scissor(raw, 0, &[area]);
            for (batch, &pipeline) in pass.batches.iter().zip(&ready.pipelines) {
                device.cmd_bind_pipeline(raw, GRAPHICS, pipeline);
                slot.record_draws(self.sets.textured.pipeline, &batch.draws, |it| {
                    self.textures[&it]
                });
            }
            if let Some((batch, (pipeline, inputs))) = pass.lighting.as_ref().zip(ready.lighting) {
                device.cmd_next_subpass(raw, vk::SubpassContents::INLINE);
                device.cmd_bind_pipeline(raw, GRAPHICS, pipeline);
                slot.record_draws(self.sets.with_inputs.pipeline, &batch.draws, |_| inputs);
            }
            device.cmd_end_render_pass(raw);
        }
    }
}

impl frames::Engine for Engine<'_> {
    fn draw(&mut self, number: usize) -> Result<()> {
        let (gpu, device, nth) = (self.gpu, &self.gpu.device, number % IN_FLIGHT);
        let Slot { pool, commands: Commands { raw, .. }, fence, released, .. } = self.slots[nth];
        gpu.wait(fence);
        self.frame.write_uniforms(number, Near::Zero, self.slots[nth].mapping);
        let once = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        let held = [if self.frame.habits.coarse_barriers {
            Stage::TOP_OF_PIPE
        } else {
            Stage::COLOR_ATTACHMENT_OUTPUT
        }];
        let (released, list) = ([released], [raw]);
        let submit =
            vk::SubmitInfo::default().wait_semaphores(&released).wait_dst_stage_mask(&held);
        unsafe {
            device.reset_fences(&[fence])?;
            device.reset_command_pool(pool, Default::default())?;
            device.begin_command_buffer(raw, &once)?;
            self.record(nth);
            device.end_command_buffer(raw)?;
            device.queue_submit(
                gpu.queue,
                &[submit.command_buffers(&list).signal_semaphores(&released)],
                fence,
            )?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.slots.iter().for_each(|slot| self.gpu.wait(slot.fence));
        Ok(())
    }

    fn picture(&self, number: usize) -> Result<Picture> {
        let screen = &self.slots[number % IN_FLIGHT].screen;
        let (drawn, read) =
            ((PRESENTED, Access::ANY_WRITE), (Layout::GENERAL, Access::TRANSFER_READ));
        self.gpu
            .run(|commands| commands.change_layout(screen.raw, screen.desc.range(), drawn, read));
        Ok(self.gpu.picture(screen))
    }
}

impl<'a> Slot<'a> {
    fn new(gpu: &'a Gpu, frame: &Frame, memory: &Memory<'a>, sets: &Sets<'_>) -> Result<Self> {
        let device = &gpu.device;
        let usage = ImageUsage::COLOR_ATTACHMENT | ImageUsage::TRANSFER_SRC;
        let screen = memory.image(frame.images[SCREEN].desc.with(usage))?;
        let pool = gpu.own(
            unsafe { device.create_command_pool(&Default::default(), None) },
            ash::Device::destroy_command_pool,
        );
        let info =
            vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let commands =
            Commands { device, raw: unsafe { device.allocate_command_buffers(&info) }?[0] };
        let released = gpu.semaphore();
        let fence = gpu.submit(vk::SubmitInfo::default().signal_semaphores(&[released]));

        let (bytes, is_copied) = (frame.uniform_bytes(), frame.habits.copied_uniforms);
        let usage = if is_copied { BufferUsage::TRANSFER_SRC } else { BufferUsage::UNIFORM_BUFFER };
        let (mapped, mapping) = memory.mapped_buffer(usage, bytes)?;
        let read = if is_copied {
            memory.device_buffer(BufferUsage::UNIFORM_BUFFER, bytes)?
        } else {
            mapped
        };
        let (copy, uniforms) = (is_copied.then_some([mapped, read]), sets.of_uniforms([read; 2])?);
        Ok(Self { screen, pool, commands, fence, released, mapping, copy, uniforms })
    }

    fn record_draws(
        &self,
        layout: vk::PipelineLayout,
        draws: &[Draw],
        set_of: impl Fn([usize; 2]) -> vk::DescriptorSet,
    ) {
        let Commands { device, raw } = self.commands;
        let (mut object, mut textures) = (Bound::UNKNOWN, Bound::UNKNOWN);
        for draw in draws {
            unsafe {
                if object.changes_to(draw.object) {
                    let offsets = [0, object_offset(draw.object) as u32];
                    device.cmd_bind_descriptor_sets(
                        raw,
                        GRAPHICS,
                        layout,
                        0,
                        &[self.uniforms],
                        &offsets,
                    );
                }
                if textures.changes_to(draw.textures) {
                    device.cmd_bind_descriptor_sets(
                        raw,
                        GRAPHICS,
                        layout,
                        1,
                        &[set_of(draw.textures)],
                        &[],
                    );
                }
                if let Some([left, top, width, height]) = draw.scissor {
                    let offset = vk::Offset2D { x: left as i32, y: top as i32 };
                    device.cmd_set_scissor(
                        raw,
                        0,
                        &[vk::Rect2D { offset, extent: vk::Extent2D { width, height } }],
                    );
                }
                device.cmd_draw_indexed(
                    raw,
                    draw.indices.len() as u32,
                    1,
                    draw.indices.start,
                    0,
                    0,
                );
            }
        }
    }
}
