//! One shader stage of a job: its program, and the tables that the job binds to it.
//!
//! Sources: Mesa's `pan_cmdstream.c`, `pan_shader.h` and `pan_scratch.c`.

mod grid;
mod stream;
mod uniforms;

use std::sync::{Arc, OnceLock};

use embla_hw::GpuVa;
use embla_hw::desc::{Draw, LocalStorage, LocalStorageSizes, RendererState};
use embla_hw::gpu::Gpu;

pub(crate) use self::grid::{Grid, VertexIds};
pub(crate) use self::stream::{Source, Stream};
pub(crate) use self::uniforms::Uniforms;
use crate::context::Context;
use crate::descriptor::{self, require_aligned, unmodelled};
use crate::fault::{Fault, Result, known, require};
use crate::memory::{Memory, PAGE_SIZE};
use crate::planted::{self, Defect};
use crate::profile::CodeName;
use crate::shader::{
    Behaviour, Declaration, Images, Launch, Mask, Program, Row, Slot, Stage, Stale, Table,
    TextureRequest, Vec4,
};
use crate::texture::Textures;
use crate::usage;
use crate::workers::Order;

const MIN_SHARED_BYTES: u64 = 128;
/// The records for Mesa's 16 inputs, with the two ids or the special varyings.
const USUAL_ATTRIBUTES: u16 = 18;
const USUAL_VARYINGS: u16 = 20;

pub(crate) struct Shader<'m> {
    pub(crate) textures: Textures<'m>,
    memory: &'m Memory,
    program: Arc<Program>,
    uniforms: Uniforms,
    stale: &'m Stale,
    attributes: StreamTable<'m>,
    varyings: StreamTable<'m>,
    stack_bytes: u32,
    shared_bytes: u32,
}

/// Attribute records, each decoded on first use: those that no instruction names may hold anything.
struct StreamTable<'m> {
    records: GpuVa,
    buffers: GpuVa,
    first_index: u32,
    streams: Vec<OnceLock<Box<Result<Stream<'m>>>>>,
}

impl StreamTable<'_> {
    fn new(records: GpuVa, buffers: GpuVa, count: u16, first_index: u32) -> Self {
        let streams = (0..count).map(|_| OnceLock::new()).collect();
        Self { records, buffers, first_index, streams }
    }
}

impl<'m> Shader<'m> {
    pub(crate) fn new(
        context: Context<'m>,
        stage: Stage,
        draw: &Draw,
        state: &RendererState,
    ) -> Result<Self> {
        let (memory, flags, properties) = (context.memory, draw.flags, state.properties);
        unmodelled!(flags: four_components_per_vertex, draw_is_64_bit, texture_is_64_bit);
        unmodelled!(properties: fp_mode, forward_pixel_kill);
        let program = Self::program(context, stage, state.shader, state)?;

        let does = program.behaviour;
        let flag = |field| move |fault: Fault| fault.field(field).at(draw.state.0);
        declared(does.writes_memory, properties.has_side_effects(), "writes memory")
            .map_err(flag("has_side_effects"))?;
        declared(does.has_barrier, properties.contains_barrier(), "has a barrier")
            .map_err(flag("contains_barrier"))?;

        let (mut stack_bytes, mut shared_bytes) = (0, 0);
        if does.uses_stack || does.uses_shared {
            // A draw's pointer is a framebuffer's, with tags in its low bits.
            let tagged = draw.thread_storage;
            let address = if stage == Stage::Compute { tagged } else { tagged.align_down(64) };
            let storage: LocalStorage = descriptor::read(memory, address)?;
            let name = |fault: Fault| fault.at(address.0);
            if does.uses_stack {
                stack_bytes = stack_size(context, &storage).map_err(name)?;
            }
            if does.uses_shared {
                shared_bytes = shared_size(context, &storage).map_err(name)?;
            }
        }

        let uniforms = Uniforms::read(memory, draw, state)?;
        uniforms.check_table(context.stale)?;
        let (attributes, varyings) = (state.attribute_count, state.varying_count);
        if stage != Stage::Compute && attributes > USUAL_ATTRIBUTES {
            usage::note_text("stage.attributes", format_args!("over {USUAL_ATTRIBUTES}"));
        }
        if varyings > USUAL_VARYINGS {
            usage::note_text("stage.varyings", format_args!("over {USUAL_VARYINGS}"));
        }
        Ok(Self {
            textures: Textures::new(context.chip, memory, draw, state),
            memory,
            program,
            uniforms,
            stale: context.stale,
            attributes: StreamTable::new(
                draw.attributes,
                draw.attribute_buffers,
                attributes,
                draw.offset_start,
            ),
            varyings: StreamTable::new(draw.varyings, draw.varying_buffers, varyings, 0),
            stack_bytes,
            shared_bytes,
        })
    }

    /// The code at `pointer`, with the registers that `state` declares.
    pub(crate) fn program(
        context: Context<'_>,
        stage: Stage,
        pointer: GpuVa,
        state: &RendererState,
    ) -> Result<Arc<Program>> {
        let declaration = Declaration {
            gpu: context.chip.gpu,
            stage,
            pointer: pointer.0,
            work_registers: state.properties.work_register_count() as u8,
            uniform_registers: state.properties.uniform_count() as u8,
        };
        context.programs.get(context.memory, declaration)
    }

    pub(crate) fn name(&self) -> CodeName {
        self.program.name
    }

    pub(crate) fn behaviour(&self) -> Behaviour {
        self.program.behaviour
    }

    /// What atomics return, and which of two stores lasts, depend on the order of threads, which
    /// has to be the same in every run.
    pub(crate) fn order(&self) -> Order {
        if self.behaviour().writes_memory { Order::Fixed } else { Order::Free }
    }

    pub(crate) fn launch(&self) -> Launch<'_> {
        Launch {
            program: &self.program,
            memory: self.memory,
            uniforms: &self.uniforms.registers,
            uniforms_at: self.uniforms.registers_at,
            uniform_buffers: &self.uniforms.buffers,
            stale: self.stale,
            stack_bytes: self.stack_bytes,
            shared_bytes: self.shared_bytes,
        }
    }

    pub(crate) fn stream(&self, slot: Slot) -> Result<&Stream<'m>> {
        let table = match slot.table {
            Table::Attributes => &self.attributes,
            Table::Varyings => &self.varyings,
        };
        let Some(entry) = table.streams.get(slot.index as usize) else {
            let (index, count) = (slot.index, table.streams.len());
            let message =
                format!("the shader uses slot {index} of {count} declared {:?}", slot.table);
            return Err(Fault::rule(20, message));
        };
        let decoded = entry.get_or_init(|| {
            let wraps = slot.index >= 20 && planted::is(Defect::InputsWrap);
            let index = if wraps { slot.index - 16 } else { slot.index };
            Box::new(Stream::read(self.memory, table, Slot { index, ..slot }))
        });
        Result::as_ref(decoded).map_err(Fault::clone)
    }
}

impl Images for Shader<'_> {
    fn sample(&self, request: &TextureRequest<'_>, lanes: Mask, out: &mut Vec4) -> Result<()> {
        self.textures.sample(request, lanes, out)
    }

    fn load(&self, slot: Slot, at: &[Row; 3], lanes: Mask, out: &mut Vec4) -> Result<()> {
        self.stream(slot)?.load_texels(slot.ty, at, lanes, out)
    }

    fn store(&self, slot: Slot, at: &[Row; 3], lanes: Mask, value: &Vec4) -> Result<()> {
        self.stream(slot)?.store_texels(slot.ty, at, lanes, value)
    }

    fn address(&self, slot: Slot, at: &[Row; 3], lanes: Mask, out: &mut Vec4) -> Result<()> {
        self.stream(slot)?.texel_addresses(at, lanes, out)
    }
}

/// Holds a flag of the renderer state against what the shader does.
pub(crate) fn declared(does: bool, flag: bool, what: &str) -> Result<()> {
    require!(flag || !does, 20, "the shader {what}, but its renderer state does not say so");
    Ok(())
}

/// Memory for every core id must exist, whether or not that core does.
fn require_per_core(context: Context<'_>, base: GpuVa, per_core: u64, what: &str) -> Result<()> {
    let ids = context.chip.core_id_range();
    let there = context.memory.rest_of_buffer(base.0).map_or(0, |span| span.len() as u64);
    require!(
        per_core.saturating_mul(ids.into()) <= there,
        21,
        "{what} needs {per_core} bytes for each of {ids} core ids, but {base:?} has {there}"
    );
    Ok(())
}

fn stack_size(context: Context<'_>, storage: &LocalStorage) -> Result<u32> {
    let sizes = storage.sizes;
    unmodelled!(sizes: initial_stack_offset);
    let bytes = 16u64 << sizes.stack_shift();
    require_per_core(context, storage.stack, bytes * u64::from(Gpu::MAX_THREADS), "the stack")?;
    Ok(bytes as u32)
}

fn shared_size(context: Context<'_>, storage: &LocalStorage) -> Result<u32> {
    let sizes = storage.sizes;
    unmodelled!(sizes: shared_size_base);
    let instances_log2 = sizes.shared_instances_log2();
    let has_shared = instances_log2 != LocalStorageSizes::NO_SHARED_MEMORY;
    declared(true, has_shared, "uses shared memory")?;
    let bytes = (1u64 << sizes.shared_size_scale()) / 2;
    known!(bytes >= MIN_SHARED_BYTES, "{bytes} bytes of shared memory for a workgroup");
    require_aligned(storage.shared, PAGE_SIZE, "LocalStorage.shared")?;
    require_per_core(context, storage.shared, bytes << instances_log2, "shared memory")?;
    Ok(bytes as u32)
}
