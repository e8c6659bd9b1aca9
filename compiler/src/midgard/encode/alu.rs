//! Arithmetic instructions as words: lanes become masks and swizzles, as in Mesa's emitter.

use embla_hw::isa::{
    AluBundle, AluRegs, Expand, RegMode, ScalarAlu, ScalarInst, ScalarSrc, Shrink, Swizzle, Unit,
    VectorAlu, VectorInst, VectorSrc, reg,
};

use crate::midgard::bundle::{Bundle, Pool};
use crate::midgard::mir::{Alu, Source};
use crate::midgard::view::{Reg, View, Width};

/// The bundle without its branch.
pub(super) fn alu_bundle(bundle: &Bundle) -> AluBundle {
    let mut out = AluBundle { constants: bundle.pool.bytes(), ..AluBundle::default() };
    let select = bundle.insts().find(|inst| inst.as_alu().is_some_and(|a| a.op.selects_per_lane()));
    for issued in &bundle.issued {
        let (Some(unit), Some(mut dest), Some(alu)) =
            (issued.unit, issued.inst.dest, issued.inst.as_alu())
        else {
            continue;
        };
        // Each condition goes in the lane that the select came to be allocated.
        if let (Reg::CONDITION, Some(selected)) = (dest.reg, select.and_then(|inst| inst.dest)) {
            dest.lanes = selected.lanes.iter().map(|lane| lane % 4).collect();
        }
        let operands = Operands::of(alu, bundle.pool);
        match unit {
            Unit::VMul => out.vmul = Some(vector(dest, alu, operands)),
            Unit::SAdd => out.sadd = Some(scalar(dest, alu, operands)),
            Unit::VAdd => out.vadd = Some(vector(dest, alu, operands)),
            Unit::SMul => out.smul = Some(scalar(dest, alu, operands)),
            Unit::VLut => out.vlut = Some(vector(dest, alu, operands)),
        }
    }
    out
}

/// The sources in the hardware's two places, each with its modifier.
#[derive(Clone, Copy)]
struct Operands {
    sources: [Option<(View, u8)>; 2],
    inline: Option<u16>,
}

impl Operands {
    fn of(alu: &Alu, pool: Pool) -> Self {
        let inline = if alu.op.is_unary() { Some(0) } else { alu.inline_constant() };
        let [first, second] = match alu.op.is_move() {
            true => [None, Some(alu.first)],
            false => [Some(alu.first), alu.second],
        };
        let sources = [first, second.filter(|_| inline.is_none())].map(|source| match source? {
            Source::Reg(view, modifier) => Some((view, modifier)),
            Source::Const(lanes) => Some((pool.find(lanes, alu.mode), 0)),
        });
        Self { sources, inline }
    }

    fn regs(self, dest: View) -> AluRegs {
        let [first, second] =
            self.sources.map(|s| s.map_or(reg::UNUSED, |(view, _)| view.reg.0 as u8));
        AluRegs::new().with_src1(first).with_src2(second).with_dest(dest.reg.0 as u8)
    }
}

fn scalar(dest: View, alu: &Alu, operands: Operands) -> ScalarInst {
    let component = |view: View| view.lanes[0] * view.width.units();
    let [first, second] = operands.sources.map(|source| match source {
        Some((view, modifier)) => ScalarSrc::new()
            .with_modifier(modifier)
            .with_full(view.width == Width::B32)
            .with_component(component(view)),
        None => ScalarSrc::new().with_full(true),
    });
    let word = ScalarAlu::new()
        .with_opcode(alu.op as u8)
        .with_src1(first)
        .with_src2(second)
        .with_outmod(alu.outmod)
        .with_dest_full(dest.width == Width::B32)
        .with_dest_component(component(dest));
    let inst = ScalarInst { regs: operands.regs(dest), word };
    operands.inline.map_or(inst, |bits| inst.with_inline(bits))
}

fn vector(dest: View, alu: &Alu, operands: Operands) -> VectorInst {
    let mode = match alu.mode {
        Width::B64 => RegMode::B64,
        Width::B32 => RegMode::B32,
        _ => RegMode::B16,
    };
    let count = mode.lanes() as u8;
    let width = if dest.width == Width::Twin { Width::Twin } else { alu.mode };
    let shrink = match dest.lanes[0] {
        _ if dest.width == width => Shrink::None,
        lane if lane < count => Shrink::Lower,
        _ => Shrink::Upper,
    };
    let computed = View { width, lanes: dest.lanes.iter().map(|l| l % count).collect(), ..dest };
    let [first, second] = operands.sources.map(|source| {
        let Some((view, modifier)) = source else { return VectorSrc::new() };
        let lanes = match alu.op.reduced_lanes() {
            Some(_) => &[0, 1, 2, 3][..],
            None => &computed.lanes,
        };
        vector_source(view, alu.mode, lanes).with_modifier(modifier)
    });
    let word = VectorAlu::new()
        .with_opcode(alu.op as u8)
        .with_mode(mode)
        .with_src1(first)
        .with_src2(second)
        .with_shrink(shrink)
        .with_outmod(alu.outmod)
        .with_mask(computed.units());
    let inst = VectorInst { regs: operands.regs(dest), word };
    operands.inline.map_or(inst, |bits| inst.with_inline(bits))
}

/// The source that brings `view`'s lanes to the lanes `computed` of an operation of width `mode`.
fn vector_source(view: View, mode: Width, computed: &[u8]) -> VectorSrc {
    let first = view.lanes[0];
    let in_upper_half = first * view.width.bytes() >= 8;
    // Each half of a result has its own word of bytes.
    let swaps = view.width.bytes() == 1 && first / 4 % 2 != computed[0] / 4;
    let expand = match (view.width.bytes() < mode.bytes(), in_upper_half) {
        _ if view.width == Width::Twin => Expand::Pass,
        (true, false) if swaps => Expand::LowSwap,
        (true, true) if swaps => Expand::HighSwap,
        (true, false) => Expand::Low,
        (true, true) => Expand::High,
        (false, false) if mode == Width::B16 => Expand::RepeatLow,
        (false, true) if mode == Width::B16 => Expand::RepeatHigh,
        (false, _) => Expand::Pass,
    };
    // Idle lanes repeat a real one: Mesa saw faults otherwise, when widening and narrowing at once.
    let mut selectors = [first; 4];
    if mode == Width::B64 {
        selectors = [0, 1, 0, 1].map(|word| 2 * (first % 2) + word);
    } else {
        computed
            .iter()
            .zip(&*view.lanes)
            .for_each(|(&to, &from)| selectors[usize::from(to % 4)] = from);
    }
    VectorSrc::new().with_expand(expand).with_swizzle(Swizzle::new(selectors))
}
