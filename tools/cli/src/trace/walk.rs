//! Follows a chain's pointers to every descriptor, shader and buffer that its jobs use.
//!
//! It trusts nothing: a pointer that leads nowhere becomes a part that says so.

use std::collections::HashSet;

use embla_hw::afbc::{Layout, Mode};
use embla_hw::desc::{
    AfbcTarget, Attribute, AttributeType, Blend, BlendMode, BlockFormat, BufferRecord,
    CacheFlushJob, ComputeJob, Descriptor, Draw, FragmentJob, Framebuffer, FramebufferExtent,
    FramebufferParameters, FramebufferPointer, ImageContinuation, JobHeader, JobType, LocalStorage,
    LocalStorageSizes, NpotContinuation, Packed, RenderTarget, RendererState, Sampler,
    SingleFramebuffer, Surface, TargetBuffer, Texture, TextureDimension, TilerContext, TilerJob,
    UniformBuffer, Viewport, WriteValueJob, WriteValueType, ZsExtension,
};
use embla_hw::gpu::Arch;
use embla_hw::{Gpu, GpuVa, crc, isa};

use super::memory::Memory;
use super::parts::{self, Part, Role};
use super::playback::Origin;

/// The surfaces that are listed for a texture, which may have thousands.
const MOST_SURFACES: u64 = 16;

/// Each part once, under the first job that leads to it.
pub(super) fn chain(memory: &Memory, origin: &Origin, first_job: GpuVa) -> Vec<Part> {
    let mut walk = Walk {
        memory,
        is_v4: origin.gpu.arch() == Arch::V4,
        core_ids: (origin.core_mask.ilog2() + 1).into(),
        parts: Vec::new(),
        seen: HashSet::new(),
        job: 0,
        depth: 0,
    };
    let mut next = Some(first_job);
    while let Some(job) = next.filter(|job| !job.is_null()) {
        walk.job += 1;
        next = walk.job(job);
    }
    walk.parts
}

struct Walk<'m> {
    memory: &'m Memory,
    is_v4: bool,
    core_ids: u64,
    parts: Vec<Part>,
    seen: HashSet<(GpuVa, String)>,
    job: usize,
    depth: usize,
}

impl Walk<'_> {
    /// Gives the part if it is new.
    fn add(&mut self, name: &str, start: GpuVa, len: u64, role: Role) -> Option<&mut Part> {
        if start.is_null() || !self.seen.insert((start, name.into())) {
            return None;
        }
        let room = self.memory.room_at(start);
        let lines = Vec::from_iter((room == 0).then(|| "no buffer is there".into()));
        let (depth, job, range) = (self.depth, self.job, start.0..start.0 + len.min(room));
        self.parts.push(Part { depth, job, name: name.into(), range, role, lines });
        self.parts.last_mut()
    }

    /// Adds a descriptor, and then what it leads to, unless that has been done.
    fn visit<T: Descriptor>(&mut self, name: &str, at: GpuVa, follow: impl FnOnce(&mut Self, T)) {
        let descriptor = self.memory.read::<T>(at);
        let part = self.add(name, at, T::SIZE as u64, Role::Data);
        if let Some((part, descriptor)) = part.zip(descriptor) {
            part.lines = parts::fields(&descriptor);
            self.depth += 1;
            follow(self, descriptor);
            self.depth -= 1;
        }
    }

    fn table<T: Descriptor>(
        &mut self,
        name: &str,
        table: GpuVa,
        count: u64,
        mut follow: impl FnMut(&mut Self, T),
    ) {
        // One entry past the buffer's end is enough to show that.
        let count = count.min(self.memory.room_at(table) / T::SIZE as u64 + 1);
        for index in (0..count).filter(|_| !table.is_null()) {
            self.visit(&format!("{name} {index}"), table + index * T::SIZE as u64, &mut follow);
        }
    }

    /// Gives the next job, unless this one was met before.
    fn job(&mut self, at: GpuVa) -> Option<GpuVa> {
        let Some(header) = self.memory.read::<JobHeader>(at) else {
            self.add("job", at, 0, Role::Data);
            return None;
        };
        let (kind, parts_before) = (header.control.job_type(), self.parts.len());
        let name = &format!("{} job", kind.name());
        match kind {
            JobType::Compute => self.visit(name, at, |walk, job: ComputeJob| {
                walk.stage(&job.draw, 0);
                walk.visit("local storage", job.draw.thread_storage, Self::local_storage);
            }),
            JobType::Vertex => self.visit(name, at, |walk, job: ComputeJob| {
                walk.stage(&job.draw, 0);
                walk.framebuffer(FramebufferPointer::from_bits(job.draw.thread_storage.0), false);
            }),
            JobType::Tiler => self.visit(name, at, |walk, job: TilerJob| walk.primitives(&job)),
            JobType::Fragment => self.visit(name, at, |walk, job: FragmentJob| {
                walk.framebuffer(job.framebuffer, true);
            }),
            JobType::WriteValue => self.visit(name, at, |walk, job: WriteValueJob| {
                let is_zero = job.control.value() == WriteValueType::Zero;
                walk.add("value", job.address, 8, if is_zero { Role::Data } else { Role::Varies });
            }),
            JobType::CacheFlush => self.visit(name, at, |_, _: CacheFlushJob| ()),
            _ => self.visit(name, at, |_, _: JobHeader| ()),
        }
        let is_new = self.parts.len() > parts_before;
        // The GPU leaves its progress beside the status, and the model does not.
        self.depth += 1;
        self.add("progress", at + 4, 12, Role::Varies);
        self.depth -= 1;
        is_new.then_some(header.next)
    }

    fn primitives(&mut self, job: &TilerJob) {
        let Draw { viewport, position, occlusion, thread_storage, .. } = job.draw;
        let pointer = FramebufferPointer::from_bits(thread_storage.0);
        let framebuffer = self.memory.read::<Framebuffer>(pointer.pointer());
        let targets = framebuffer.map_or(0, |it| it.parameters.layout.render_target_count());
        self.stage(&job.draw, if self.is_v4 { 0 } else { targets });
        self.visit("viewport", viewport, |_, _: Viewport| ());
        self.add("indices", job.primitive.indices, 0, Role::Data);
        // Only the vertex job's record of this buffer gives its size.
        let buffer = self.parts.iter_mut().rev().find(|part| part.range.start == position.0);
        buffer.into_iter().for_each(|part| part.role = Role::Positions);
        self.add("occlusion counters", occlusion, 8 * self.core_ids, Role::Varies);
        self.framebuffer(pointer, false);
    }

    fn stage(&mut self, draw: &Draw, blend_records: u32) {
        self.visit("renderer state", draw.state, |walk, state: RendererState| {
            walk.shader("shader", state.shader);
            let table = draw.state + RendererState::SIZE as u64;
            walk.table("blend", table, blend_records.into(), |walk, blend: Blend| {
                if let BlendMode::Shader(code) = blend.mode {
                    walk.shader("blend shader", code);
                }
            });
        });
        let Some(state) = self.memory.read::<RendererState>(draw.state) else { return };
        let bytes = 16 * state.properties.uniform_count() as usize;
        let pushed = self.memory.bytes(draw.push_uniforms, bytes);
        if let Some(part) = self.add("uniforms", draw.push_uniforms, bytes as u64, Role::Data) {
            part.lines.extend(parts::uniforms(&pushed.unwrap_or_default()));
        }
        let count = state.properties.uniform_buffer_count().into();
        self.table("uniform buffer", draw.uniform_buffers, count, |_, _: UniformBuffer| ());
        self.textures(draw.textures, state.texture_count);
        self.table("sampler", draw.samplers, state.sampler_count.into(), |_, _: Sampler| ());
        self.streams("attribute", draw.attributes, state.attribute_count, draw.attribute_buffers);
        self.streams("varying", draw.varyings, state.varying_count, draw.varying_buffers);
    }

    fn shader(&mut self, name: &str, pointer: GpuVa) {
        let (memory, start) = (self.memory, pointer.align_down(isa::QUADWORD as u64));
        if let Some(part) = self.add(name, start, 0, Role::Data) {
            let code = parts::shader(memory, start);
            part.range.end += code.len() as u64;
            part.lines.extend(isa::disassemble(&code).lines().map(String::from));
        }
    }

    fn textures(&mut self, table: GpuVa, count: u16) {
        for index in 0..u64::from(count) {
            let Some(at) = self.memory.read::<GpuVa>(table + 8 * index) else { break };
            self.visit(&format!("texture {index}"), at, |walk, texture: Texture| {
                let (extent, storage) = (texture.extent, texture.storage);
                let per_level = match storage.dimension() {
                    TextureDimension::Cube => 6,
                    TextureDimension::D3 => 1,
                    _ => extent.depth(),
                };
                let counts = [extent.array_size(), storage.levels(), per_level].map(u64::from);
                let count = MOST_SURFACES.min(counts.iter().product());
                walk.table("surface", at + Texture::SIZE as u64, count, |_, _: Surface| ());
            });
        }
    }

    /// Attributes, images or varyings, and the buffers that they name.
    fn streams(&mut self, kind: &str, records: GpuVa, count: u16, buffers: GpuVa) {
        self.table(kind, records, count.into(), |walk, record: Attribute| {
            let index = record.source.buffer_index();
            let at = buffers + u64::from(index) * BufferRecord::SIZE as u64;
            let name = format!("{kind} buffer {index}");
            walk.visit(&name, at, |walk, record: BufferRecord| {
                let BufferRecord::Memory(buffer) = record else { return };
                let next = at + BufferRecord::SIZE as u64;
                match buffer.addressing.kind() {
                    AttributeType::NpotDivisor => {
                        walk.visit("divisor", next, |_, _: NpotContinuation| ());
                    }
                    AttributeType::Linear3d | AttributeType::Interleaved3d => {
                        walk.visit("image", next, |_, _: ImageContinuation| ());
                    }
                    _ => {}
                }
                let (start, size) = (buffer.addressing.pointer(), buffer.size.into());
                walk.add(&format!("contents of {name}"), start, size, Role::Data);
            });
        });
    }

    fn local_storage(&mut self, storage: LocalStorage) {
        let sizes = storage.sizes;
        let stacks = u64::from(Gpu::MAX_THREADS) * self.core_ids;
        self.add("stacks", storage.stack, stacks << (4 + sizes.stack_shift()), Role::Private);
        if sizes.shared_instances_log2() != LocalStorageSizes::NO_SHARED_MEMORY {
            let shift = sizes.shared_instances_log2() + sizes.shared_size_scale().saturating_sub(1);
            let bytes = self.core_ids.saturating_mul(1 << shift);
            self.add("shared memory", storage.shared, bytes, Role::Private);
        }
    }

    fn tiler(&mut self, at: GpuVa, tiler: &TilerContext) {
        self.add("tiler context", at, TilerContext::SIZE as u64, Role::Private);
        let header = tiler.polygon_list_body - tiler.polygon_list;
        let bytes = header.saturating_add(tiler.polygon_list_size.into());
        self.add("polygon list", tiler.polygon_list, bytes, Role::Private);
    }

    fn framebuffer(&mut self, pointer: FramebufferPointer, with_targets: bool) {
        let at = pointer.pointer();
        if self.is_v4 {
            return self.visit("framebuffer", at, |walk, single: SingleFramebuffer| {
                walk.local_storage(single.local_storage);
                walk.tiler(at + SingleFramebuffer::TILER_OFFSET as u64, &single.tiler);
                let rows = u32::from(single.bound_max[1]) + 1;
                walk.pixels("colour", single.color_buffer, single.color.block_format(), rows);
                walk.pixels("depth", single.zs_buffer, single.zs.zs_block_format(), rows);
            });
        }
        self.visit("framebuffer", at, |walk, framebuffer: Framebuffer| {
            walk.local_storage(framebuffer.local_storage);
            let context = at + (LocalStorage::SIZE + FramebufferParameters::SIZE) as u64;
            walk.tiler(context, &framebuffer.tiler);
            if with_targets {
                walk.targets(at + Framebuffer::SIZE as u64, &framebuffer.parameters);
            }
        });
    }

    fn targets(&mut self, mut at: GpuVa, parameters: &FramebufferParameters) {
        let (extent, rows) = (parameters.extent, parameters.extent.height());
        if parameters.zs.has_zs_extension() {
            self.visit("depth and stencil", at, |walk, zs: ZsExtension| {
                if parameters.zs.crc_read() || parameters.zs.crc_write() {
                    let bytes = u64::from(zs.crc_row_stride) * u64::from(rows.div_ceil(crc::TILE));
                    walk.add("checksums", zs.crc_base, bytes, Role::Private);
                }
                if zs.writeback.zs_block_format() == BlockFormat::Afbc {
                    let mode = Mode::of_depth(zs.writeback.zs_format());
                    return walk.superblocks("depth", zs.afbc(), mode, extent);
                }
                walk.pixels("depth", zs.zs, zs.writeback.zs_block_format(), rows);
                walk.pixels("stencil", zs.stencil, zs.writeback.stencil_block_format(), rows);
            });
            at += ZsExtension::SIZE as u64;
        }
        let count = parameters.layout.render_target_count().into();
        self.table("target", at, count, |walk, target: RenderTarget| {
            if target.writeback.block_format() == BlockFormat::Afbc {
                let mode = Mode::of_target(target.writeback.format());
                return walk.superblocks("colour", target.afbc(), mode, extent);
            }
            walk.pixels("colour", target.buffer, target.writeback.block_format(), rows);
        });
    }

    /// A compressed attachment, whose bytes on a chip are not the model's.
    fn superblocks(
        &mut self,
        name: &str,
        afbc: AfbcTarget,
        mode: Option<Mode>,
        extent: FramebufferExtent,
    ) {
        let layout = mode.map(|mode| Layout::new(mode, extent.width(), extent.height()));
        let [headers, body] = layout.map_or([0; 2], |it| [it.header_bytes(), it.body_bytes()]);
        let name = |part| format!("AFBC {part} of the {name} attachment");
        if let Some(part) = self.add(&name("headers"), afbc.header, headers, Role::Private) {
            part.lines.extend(parts::fields(&afbc));
        }
        self.add(&name("body"), afbc.body, body, Role::Private);
    }

    /// The first sample of an attachment.
    fn pixels(&mut self, name: &str, buffer: TargetBuffer, layout: BlockFormat, rows: u32) {
        let rows = if layout == BlockFormat::Linear { rows } else { rows.div_ceil(16) };
        let bytes = u64::from(buffer.row_stride) * u64::from(rows);
        self.add(&format!("{name} attachment"), buffer.base, bytes, Role::Data);
    }
}
