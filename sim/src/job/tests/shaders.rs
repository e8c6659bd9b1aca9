//! Small shaders, and compute jobs that run them.

use embla_hw::isa::{
    AluBundle, AluOp, AluRegs, HelperMode, IntOutMod, LdStOp, LdStReg, LdStWord, RegMode, Shrink,
    Swizzle, TexOp, TexWord, VectorAlu, VectorInst, VectorSrc, reg,
};

use super::*;

/// One workgroup of `1 << size_log2` threads.
pub(super) fn dispatch(bench: &mut Bench, state: RendererState, size_log2: u32) -> ComputeJob {
    let shifts = InvocationShifts::new()
        .with_size_y(size_log2)
        .with_size_z(size_log2)
        .with_workgroups_x(size_log2);
    let shifts = shifts
        .with_workgroups_y(size_log2)
        .with_workgroups_z(size_log2)
        .with_thread_group_split(size_log2);
    let draw = Draw {
        state: bench.put(state.pack()),
        thread_storage: bench.put(LocalStorage::default().pack()),
        ..Default::default()
    };
    let invocation = Invocation { sizes: (1 << size_log2) - 1, shifts };
    ComputeJob { header: header(JobType::Compute, 1, 0), invocation, draw, ..Default::default() }
}

/// The same job with this many workgroups along x.
pub(super) fn with_groups(mut job: ComputeJob, count: u32) -> ComputeJob {
    let Invocation { sizes, shifts } = &mut job.invocation;
    *sizes |= (count - 1) << shifts.workgroups_x();
    *shifts = shifts.with_workgroups_y(32).with_workgroups_z(32);
    job
}

/// Moves the halves in `mask` from a register, in a bundle whose constants are `constant`.
pub(super) fn copy(dest: u8, source: u8, mask: u8, constant: u64) -> (Tag, Body) {
    let whole = VectorSrc::new().with_swizzle(Swizzle::IDENTITY);
    let word = VectorAlu::new()
        .with_opcode(AluOp::IMov as u8)
        .with_mode(RegMode::B32)
        .with_src1(whole)
        .with_src2(whole);
    let word = word.with_shrink(Shrink::None).with_outmod(IntOutMod::KeepLow as u8).with_mask(mask);
    let regs = AluRegs::new().with_dest(dest).with_src1(reg::UNUSED).with_src2(source);
    let constants = Some(u128::from(constant).to_le_bytes());
    let alu =
        AluBundle { vmul: Some(VectorInst { regs, word }), constants, ..AluBundle::default() };
    (Tag::alu(alu.quadwords(), false), Body::Alu(alu))
}

pub(super) fn access(op: LdStOp, register: u8) -> LdStWord {
    let word = LdStWord::of(op).with_reg(register).with_mask(0xf).with_swizzle(Swizzle::IDENTITY);
    word.with_arg_reg(LdStReg::Zero).with_index_reg(LdStReg::Zero)
}

/// Stores the first word of r26 or r27, at the address in r26.
pub(super) fn store(source: LdStReg) -> LdStWord {
    access(LdStOp::St32, source as u8).with_arg_reg(LdStReg::R26).with_wide(true)
}

pub(super) fn alone(word: LdStWord) -> (Tag, Body) {
    (Tag::LoadStore, Body::LoadStore([word, LdStWord::NOP]))
}

pub(super) fn state_of(bench: &mut Bench, bundles: &[(Tag, Body)]) -> RendererState {
    let properties =
        RendererProperties::new().with_work_register_count(1).with_has_side_effects(true);
    RendererState { shader: bench.shader(bundles), properties, ..Default::default() }
}

pub(super) fn barrier_state(bench: &mut Bench, registers: u32) -> RendererState {
    let barrier = TexWord::new().with_op(TexOp::Barrier).with_helpers(HelperMode::Execute);
    let mut state = state_of(bench, &[(Tag::Barrier, Body::Texture(barrier))]);
    state.properties =
        RendererProperties::new().with_work_register_count(registers).with_contains_barrier(true);
    state
}

/// A shader that stores its target's address at that address.
pub(super) fn storing_state(bench: &mut Bench, target: GpuVa) -> RendererState {
    state_of(bench, &[copy(26, reg::CONSTANT, 0xff, target.0), alone(store(LdStReg::R26))])
}
