//! A small assembler and a stand-in for the units around the core, for the tests beside it.

mod arithmetic;
mod rules;
mod threads;

use embla_hw::gpu::Gpu;
use embla_hw::isa::*;

use super::{
    Declaration, Images, Io, LANES, Launch, Mask, ProgramCache, Quads, Row, Slot, Stage,
    TextureRequest, Vec4, Writeout, lanes_of,
};
use crate::fault::{Fault, Result};
use crate::memory::Memory;

const X: u8 = 0x03;
const Y: u8 = 0x0c;
const W: u8 = 0xc0;
const XYZW: u8 = 0xff;

fn outmod(op: AluOp) -> u8 {
    if op.writes_int() { IntOutMod::KeepLow as u8 } else { 0 }
}

/// A 32-bit vector operation without swizzles.
fn vector(op: AluOp, dest: u8, mask: u8, src1: u8, src2: u8) -> VectorInst {
    let source = VectorSrc::new().with_swizzle(Swizzle::IDENTITY);
    let word = VectorAlu::new()
        .with_opcode(op as u8)
        .with_mode(RegMode::B32)
        .with_src1(source)
        .with_src2(source);
    let src1 = if op.is_move() { reg::UNUSED } else { src1 };
    let inst = VectorInst {
        regs: AluRegs::new().with_dest(dest).with_src1(src1).with_src2(src2),
        word: word.with_shrink(Shrink::None).with_outmod(outmod(op)).with_mask(mask),
    };
    if op.is_unary() { inst.with_inline(0) } else { inst }
}

fn mov(dest: u8, source: u8) -> VectorInst {
    vector(AluOp::IMov, dest, XYZW, reg::UNUSED, source)
}

/// A 32-bit scalar operation on a register's component and an inline constant.
fn scalar(op: AluOp, dest: (u8, u8), source: (u8, u8), constant: u16) -> ScalarInst {
    let word = ScalarAlu::new().with_opcode(op as u8).with_outmod(outmod(op));
    let word = word.with_src1(ScalarSrc::new().with_full(true).with_component(2 * source.1));
    let inst = ScalarInst {
        regs: AluRegs::new().with_dest(dest.0).with_src1(source.0),
        word: word.with_dest_full(true).with_dest_component(2 * dest.1),
    };
    inst.with_inline(constant)
}

/// An arithmetic bundle from the fields that it sets.
macro_rules! alu {
    ($($field:ident: $value:expr),*) => {{
        let mut bundle = AluBundle::default();
        $(bundle.$field = Some($value);)*
        Body::Alu(bundle)
    }};
}
use alu;

fn access(op: LdStOp, register: u8) -> LdStWord {
    let word = LdStWord::of(op).with_reg(register).with_mask(0xf).with_swizzle(Swizzle::IDENTITY);
    word.with_arg_reg(LdStReg::Zero).with_index_reg(LdStReg::Zero)
}

fn alone(word: LdStWord) -> Body {
    Body::LoadStore([word, LdStWord::NOP])
}

/// Loads the bench's `slot`th input.
fn input(register: u8, slot: u8) -> Body {
    alone(access(LdStOp::LdAttrU32, register).with_slot(slot))
}

/// Stores r26 as the bench's output.
fn output() -> Body {
    alone(access(LdStOp::StVaryU32, 0))
}

/// A branch to the bundle with this index; `assemble` fills in the offset and the tag.
fn branch(op: BranchOp, condition: Condition, target: i32) -> Branch {
    Branch::extended(op, condition, Tag::Invalid, target)
}

/// Writes out `source`, retrying at the bundle with this index.
fn writeout(source: u8, retry: i32) -> AluBundle {
    let link = vector(AluOp::IAdd, 1, W, reg::CONDITION, 0).with_inline(0);
    let link = VectorInst { word: link.word.with_src1(VectorSrc::new()), ..link };
    let branch = branch(BranchOp::Writeout, Condition::Always, retry);
    AluBundle {
        vmul: Some(mov(0, source)),
        vadd: Some(link),
        branch: Some(branch),
        ..AluBundle::default()
    }
}

fn texture(op: TexOp, mode: u8) -> TexWord {
    let word = TexWord::new()
        .with_op(op)
        .with_mode(mode)
        .with_dim(TexDim::D2)
        .with_helpers(HelperMode::Execute);
    let word = word.with_coord_full(true).with_coord_swizzle(Swizzle::IDENTITY);
    let word = word.with_dest_full(true).with_sampler_type(SamplerType::Float);
    word.with_mask(0xf).with_swizzle(Swizzle::IDENTITY)
}

/// Gives each bundle the tags that a T860 wants, and each branch its offset.
fn assemble(stage: Stage, bodies: &[Body]) -> Vec<Bundle> {
    let tag = |index: usize| match bodies.get(index) {
        None => Tag::End,
        Some(Body::Alu(alu)) => Tag::alu(alu.quadwords(), alu.touches_tile()),
        Some(Body::LoadStore(_)) => Tag::LoadStore,
        Some(Body::Texture(word)) if word.op() == TexOp::Barrier => Tag::Barrier,
        Some(Body::Texture(_)) if stage == Stage::Fragment => Tag::Texture,
        Some(Body::Texture(_)) => Tag::TextureAlone,
    };
    let start = |index: usize| (0..index).map(|before| tag(before).quadwords() as i32).sum::<i32>();
    let link = |(index, mut body): (usize, Body)| {
        if let Body::Alu(AluBundle { branch: Some(Branch::Extended(word)), .. }) = &mut body {
            let target = word.offset() as usize;
            *word = match word.op() {
                BranchOp::Discard => word.with_offset(2),
                _ => {
                    word.with_target_tag(tag(target)).with_offset(start(target) - start(index + 1))
                }
            };
        }
        Bundle { tag: tag(index), next: tag(index + 1), body }
    };
    bodies.iter().copied().enumerate().map(link).collect()
}

/// Attribute n is `inputs[n]`; a varying store or a writeout lands in `output`; a texel is its
/// coordinates.
struct Units {
    inputs: Vec<Vec4>,
    output: Vec4,
    /// How often each lane has written `output`.
    writes: [u32; LANES],
}

/// A texture's texel is its coordinates, and there are no storage images.
impl Images for Units {
    fn sample(&self, request: &TextureRequest<'_>, _: Mask, out: &mut Vec4) -> Result<()> {
        *out = request.coords.map(|row| *row);
        Ok(())
    }

    fn load(&self, _: Slot, _: &[Row; 3], _: Mask, _: &mut Vec4) -> Result<()> {
        Err(Fault::unknown("an image load"))
    }

    fn store(&self, _: Slot, _: &[Row; 3], _: Mask, _: &Vec4) -> Result<()> {
        Err(Fault::unknown("an image store"))
    }

    fn address(&self, _: Slot, _: &[Row; 3], _: Mask, _: &mut Vec4) -> Result<()> {
        Err(Fault::unknown("an image address"))
    }
}

impl Io for Units {
    fn images(&self) -> &dyn Images {
        self
    }

    fn load_attribute(&mut self, slot: Slot, _: Mask, out: &mut Vec4) -> Result<()> {
        *out = self.inputs[slot.index as usize];
        Ok(())
    }

    fn store_varying(&mut self, _: Slot, lanes: Mask, value: &Vec4) -> Result<()> {
        for lane in lanes_of(lanes) {
            self.output
                .iter_mut()
                .zip(value)
                .for_each(|(output, value)| output[lane] = value[lane]);
            self.writes[lane] += 1;
        }
        Ok(())
    }

    fn writeout(&mut self, writeout: &Writeout<'_>, lanes: Mask) -> Result<()> {
        let slot = Slot {
            table: super::Table::Varyings,
            index: 0,
            ty: super::ValueType::Auto,
            components: 0xf,
        };
        self.store_varying(slot, lanes, writeout.colour)
    }
}

/// Everything that running a shader needs.
struct Bench {
    memory: Memory,
    cache: ProgramCache,
    declared: Declaration,
    quads: Quads,
    workgroup: [u32; 3],
    workgroups: Vec<[u32; 3]>,
    units: Units,
}

impl Bench {
    /// Input 0 is the lane's number in every component.
    fn new(stage: Stage) -> Self {
        let numbers = [std::array::from_fn(|lane| lane as u32); 4];
        Self {
            memory: Memory::new(),
            cache: ProgramCache::default(),
            declared: Declaration {
                gpu: Gpu::T860,
                stage,
                pointer: 0,
                work_registers: 8,
                uniform_registers: 1,
            },
            quads: Quads { covered: Mask::MAX, helpers: true, contended: false },
            workgroup: [1; 3],
            workgroups: vec![[0; 3]],
            units: Units { inputs: vec![numbers], output: [[0; LANES]; 4], writes: [0; LANES] },
        }
    }

    fn load(&mut self, bundles: &[Bundle]) {
        let mut code = Vec::new();
        bundles.iter().for_each(|bundle| bundle.encode(&mut code));
        self.declared.pointer = self.memory.add_buffer(&code) | bundles[0].tag as u64;
    }

    /// Runs what was last loaded.
    fn launch(&mut self) -> Result<super::Counts> {
        let program = self.cache.get(&self.memory, self.declared)?;
        let launch = Launch {
            program: &program,
            memory: &self.memory,
            uniforms: &[[10, 20, 30, 40]],
            uniforms_at: 0,
            uniform_buffers: &[],
            stale: super::Stale::NONE,
            stack_bytes: 32,
            shared_bytes: 512,
        };
        let units = &mut self.units;
        match self.declared.stage {
            Stage::Vertex => launch.run_vertices(units, Mask::MAX),
            Stage::Fragment => Ok(launch.run_fragments(units, self.quads)?.counts),
            Stage::Blend => launch.run_blend(units, Mask::MAX, &[[1; LANES]; 4], &[[2; LANES]; 4]),
            Stage::Compute => launch.run_workgroups(units, self.workgroup, &self.workgroups),
        }
    }

    fn run(&mut self, bodies: &[Body]) -> Result<super::Counts> {
        self.load(&assemble(self.declared.stage, bodies));
        self.launch()
    }

    fn output(&self, lane: usize) -> [u32; 4] {
        self.units.output.map(|row| row[lane])
    }
}
