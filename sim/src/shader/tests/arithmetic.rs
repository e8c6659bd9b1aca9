//! Arithmetic at each width, against values worked out from the opcodes' definitions.

use half::f16;

use super::*;
use crate::fault::Cause;
use crate::shader::POISON;

/// The bytes that `op` on r0 and r1 leaves in a poisoned register.
fn compute(op: AluOp, edit: impl Fn(VectorAlu) -> VectorAlu, a: [u8; 16], b: [u8; 16]) -> [u8; 16] {
    let mut bench = Bench::new(Stage::Vertex);
    let splat = |bytes| bytemuck::cast::<_, [u32; 4]>(bytes).map(|word| [word; LANES]);
    bench.units.inputs = vec![splat(a), splat(b)];
    let inst = vector(op, 26, XYZW, 0, 1);
    let inst = VectorInst { word: edit(inst.word), ..inst };
    let body = match op {
        _ if op.runs_on(Unit::VAdd) => alu!(vadd: inst),
        _ => alu!(vmul: inst),
    };
    bench.run(&[input(0, 0), input(1, 1), body, output()]).unwrap();
    bytemuck::cast(bench.output(63))
}

fn bytes<T: bytemuck::Pod>(lanes: T) -> [u8; 16] {
    bytemuck::cast(lanes)
}

fn halves(lanes: [f32; 8]) -> [u8; 16] {
    bytes(lanes.map(|lane| f16::from_f32(lane).to_bits()))
}

fn widened(expand: Expand, modifier: IntSrcMod, swizzle: [u8; 4]) -> VectorSrc {
    VectorSrc::new()
        .with_expand(expand)
        .with_modifier(modifier as u8)
        .with_swizzle(Swizzle::new(swizzle))
}

#[test]
fn integer_opcodes_agree_with_exact_arithmetic_at_every_width() {
    /// The result from the signed and the unsigned value of each source, and the width in bits.
    type Exact = fn([i128; 2], [i128; 2], u32) -> i128;
    fn signed_clamp(x: i128, bits: u32) -> i128 {
        x.clamp(-1 << (bits - 1), (1 << (bits - 1)) - 1)
    }
    let cases: &[(AluOp, Exact)] = &[
        (AluOp::IAdd, |[a, b], _, _| a + b),
        (AluOp::IShlSub, |[a, b], _, _| 2 * a - b),
        (AluOp::IMul, |[a, b], _, _| a * b),
        (AluOp::IAddSat, |[a, b], _, bits| signed_clamp(a + b, bits)),
        (AluOp::ISubSat, |[a, b], _, bits| signed_clamp(a - b, bits)),
        (AluOp::UAddSat, |_, [a, b], bits| (a + b).min((1 << bits) - 1)),
        (AluOp::USubSat, |_, [a, b], _| (a - b).max(0)),
        (AluOp::IMin, |[a, b], _, _| a.min(b)),
        (AluOp::UMax, |_, [a, b], _| a.max(b)),
        (AluOp::IAvg, |[a, b], _, _| (a + b) >> 1),
        (AluOp::URAvg, |_, [a, b], _| (a + b + 1) >> 1),
        (AluOp::IAsr, |[a, _], [_, b], bits| a >> (b as u32 % bits)),
        (AluOp::ILsr, |_, [a, b], bits| a >> (b as u32 % bits)),
        (AluOp::IShl, |_, [a, b], bits| a << (b as u32 % bits)),
        (AluOp::IOrNot, |[a, b], _, _| a | !b),
        (AluOp::IClz, |_, [a, _], bits| (a.leading_zeros() + bits - 128).into()),
        (AluOp::IPopcnt, |_, [a, _], _| a.count_ones().into()),
        (AluOp::IAbsDiff, |[a, b], _, _| (a - b).abs()),
        (AluOp::ULt, |_, [a, b], _| -i128::from(a < b)),
        (AluOp::ILe, |[a, b], _, _| -i128::from(a <= b)),
    ];
    let a = 0x7fff_0100_8000_00ff_f0e1_d2c3_ffff_ff80_u128;
    let b = 0x7f01_0100_7fff_0003_8000_0021_0000_0081_u128;
    for mode in [RegMode::B8, RegMode::B16, RegMode::B32, RegMode::B64] {
        let bits = 8 * mode.lane_bytes() as u32;
        for &(op, exact) in cases {
            let expected = (0..128).step_by(bits as usize).fold(0, |all, at| {
                let top = [a, b].map(|source| source >> at << (128 - bits));
                let signed = top.map(|top| top as i128 >> (128 - bits));
                let unsigned = top.map(|top| (top >> (128 - bits)) as i128);
                all | (exact(signed, unsigned, bits) as u128 & ((1 << bits) - 1)) << at
            });
            let found = compute(op, |word| word.with_mode(mode), a.to_le_bytes(), b.to_le_bytes());
            assert_eq!(u128::from_le_bytes(found), expected, "{op:?} at {bits} bits");
        }
    }
}

#[test]
fn a_high_product_widens_its_sources_and_shrinks_its_result() {
    let (a, b) = (bytes([0, 0, 0xffff_fffeu32, 0x4000_0000]), bytes([3u32, 8, 0, 0]));
    for (extension, expected) in
        [(IntSrcMod::ZeroExtend, [2, 2]), (IntSrcMod::SignExtend, [u32::MAX, 2])]
    {
        let edit = |word: VectorAlu| {
            let word = word
                .with_mode(RegMode::B64)
                .with_shrink(Shrink::Upper)
                .with_outmod(IntOutMod::KeepHigh as u8);
            let source = |expand| widened(expand, extension, [0, 1, 2, 3]);
            word.with_src1(source(Expand::High)).with_src2(source(Expand::Low))
        };
        assert_eq!(
            compute(AluOp::IMul, edit, a, b),
            bytes([POISON, POISON, expected[0], expected[1]])
        );
    }
}

#[test]
fn fp16_fills_eight_lanes_with_modifiers_and_a_clamp() {
    let a = halves([0.25, -0.5, 3.0, f32::NAN, 0.125, 0.0, 1.0, -8.0]);
    let b = halves([0.0, 0.0, 0.0, 0.0, 0.5, -0.25, 1.0, 0.0]);
    let edit = |word: VectorAlu| {
        let second = word.src2().with_expand(Expand::RepeatHigh).with_modifier(SRC_NEG);
        let word = word.with_src1(word.src1().with_modifier(SRC_ABS)).with_src2(second);
        word.with_mode(RegMode::B16).with_outmod(FloatOutMod::SignedUnit as u8)
    };
    assert_eq!(
        compute(AluOp::FAdd, edit, a, b),
        halves([-0.25, 0.75, 1.0, -1.0, -0.375, 0.25, 0.0, 1.0])
    );
}

#[test]
fn conversions_round_as_their_opcodes_say() {
    let a = bytes([2.5f32, -2.5, 3.5, -1e20]);
    let modes = [
        (AluOp::F2I, [2, -2, 4, i32::MIN]),
        (AluOp::F2IRtz, [2, -2, 3, i32::MIN]),
        (AluOp::F2IRtn, [2, -3, 3, i32::MIN]),
        (AluOp::F2URtp, [3, 0, 4, 0]),
    ];
    for (op, expected) in modes {
        assert_eq!(compute(op, |word| word, a, a), bytes(expected), "{op:?}");
    }
    let b = bytes([2051f32, -2051.0, 1e9, 1.0]);
    let narrowed = compute(AluOp::FMovRtz, |word| word.with_shrink(Shrink::Lower), b, b);
    assert_eq!(narrowed[..8], halves([2050.0, -2050.0, 65504.0, 1.0, 0.0, 0.0, 0.0, 0.0])[..8]);
}

#[test]
fn reductions_reach_any_lane() {
    let (a, b) = (bytes([1f32, 2.0, 3.0, f32::NAN]), bytes([4f32, 5.0, 3.0, 0.0]));
    let into_y = |op| bytemuck::cast::<_, [u32; 4]>(compute(op, |word| word.with_mask(Y), a, b));
    assert_eq!(into_y(AluOp::FDot3), [POISON, 23f32.to_bits(), POISON, POISON]);
    assert_eq!(
        [AluOp::FAnyEq, AluOp::FAllLe, AluOp::IAllNe].map(|op| into_y(op)[1]),
        [u32::MAX, 0, 0]
    );
}

#[test]
fn the_units_of_a_stage_read_before_either_writes() {
    let mut bench = Bench::new(Stage::Vertex);
    let reverse = mov(0, 0);
    let reversed = reverse.word.src2().with_swizzle(Swizzle::new([3, 2, 1, 0]));
    let reverse = VectorInst { word: reverse.word.with_src2(reversed), ..reverse };
    let shader = [
        alu!(vmul: mov(0, 23)),
        alu!(vmul: reverse, sadd: scalar(AluOp::IAdd, (1, 0), (0, 0), 1), vadd: vector(AluOp::IAdd, 0, X, 0, 1)),
        alu!(vmul: mov(26, 0)),
        output(),
    ];
    bench.run(&shader).unwrap();
    assert_eq!(bench.output(0), [51, 30, 20, 10]);
}

#[test]
fn an_opcode_that_nobody_has_described_is_refused() {
    let outcome = Bench::new(Stage::Vertex).run(&[alu!(vlut: vector(AluOp::FPowPt1, 0, X, 1, 2))]);
    assert_eq!(outcome.unwrap_err().cause(), Cause::Unknown);
}

#[test]
fn an_unused_source_must_be_what_mesa_gives() {
    let (floor, copy) = (vector(AluOp::FFloor, 0, X, 1, 0), mov(0, 1));
    for inst in [floor.with_inline(0x3c00), VectorInst { regs: copy.regs.with_src1(2), ..copy }] {
        let outcome = Bench::new(Stage::Vertex).run(&[alu!(vadd: inst)]);
        assert_eq!(outcome.unwrap_err().cause(), Cause::Unknown);
    }
}
