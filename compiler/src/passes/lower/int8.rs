//! Widens 8-bit integers to 32 bits. The upper bits hold anything until an operation needs them.

use crate::ir::{Alu, Builder, Inst, Rewrite, Scalar, Shader, Src, Srcs};
use crate::passes::emit::Emit;

/// Needs memory to be lowered, and 64-bit integers too.
pub(crate) fn lower_int8(shader: &mut Shader) -> bool {
    if shader.insts.iter().all(|inst| inst.ty.scalar != Scalar::I8) {
        return false;
    }
    let reads_bytes = |inst: &Inst| inst.srcs.first().is_some_and(|src| src.scalar() == Scalar::I8);
    let from_bytes: Vec<_> = shader.insts.iter().map(reads_bytes).collect();
    shader.rewrite(|b, value, inst| {
        let (from_bytes, to_bytes) = (from_bytes[value.index()], inst.ty.scalar == Scalar::I8);
        if to_bytes {
            inst.ty.scalar = Scalar::I32;
        }
        let Some(op) = inst.alu().filter(|_| from_bytes || to_bytes) else { return Rewrite::Keep };
        if from_bytes {
            inst.srcs = inst.srcs.iter().map(|&src| extend(b, op, src)).collect::<Srcs>();
        }
        let first = inst.srcs[0];
        Rewrite::Replace(match op {
            Alu::S2S | Alu::U2U => b.convert(op, first, inst.ty.scalar),
            Alu::Bitcast if to_bytes && from_bytes => first,
            Alu::Bitcast if to_bytes => {
                let shifts = byte_shifts(b, inst.ty.lanes);
                let whole = b.bitcast(first, Scalar::int(8 * first.ty.bytes()));
                let word = b.convert(Alu::U2U, whole, Scalar::I32);
                b.ushr(word, shifts)
            }
            Alu::Bitcast => {
                let shifts = byte_shifts(b, first.lanes());
                let placed = b.shl(first, shifts);
                let word = b.reduce(Alu::Or, placed);
                let whole = b.convert(Alu::U2U, word, Scalar::int(8 * inst.ty.bytes()));
                b.bitcast(whole, inst.ty.scalar)
            }
            Alu::SMulHigh | Alu::UMulHigh => {
                let product = b.imul(first, inst.srcs[1]);
                b.alu_imm(Alu::UShr, product, 8)
            }
            Alu::Clz | Alu::BitReverse => {
                let wide = b.push(inst.clone());
                b.alu_imm(if op == Alu::Clz { Alu::ISub } else { Alu::UShr }, wide, 24)
            }
            _ => return Rewrite::Keep,
        })
    });
    true
}

fn byte_shifts(b: &mut Builder, lanes: u8) -> Src {
    b.u32s(&[0, 8, 16, 24][..lanes.into()])
}

/// A byte with the upper bits that `op` needs.
fn extend(b: &mut Builder, op: Alu, byte: Src) -> Src {
    use Alu::*;
    match op {
        IAdd | ISub | IMul | And | Or | Xor | Not | BitReverse => byte,
        SMulHigh | SDiv | SRem | IAbs | SMin | SMax | SShr | SLt | SLe | S2F | S2S => {
            let raised = b.alu_imm(Shl, byte, 24);
            b.alu_imm(SShr, raised, 24)
        }
        _ => b.alu_imm(And, byte, 0xff),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Signature;
    use crate::passes::testing::{awkward_inputs, transform};

    #[test]
    fn every_operation_gives_the_same_bits() {
        let operands = "
            %x: i8x4 = bitcast %in.x
            %other: i8x4 = bitcast %in.z
            %masks: i8x2 = const 2, 7
            %y: i8x4 = or %other, %masks.xxxx
            %count: i8x4 = and %other, %masks.yyyy";
        for op in Alu::ALL {
            let (name, srcs) = (op.name(), ["%x", "%x, %y"][usize::from(op.arity() > 1)]);
            let result = match op.signature() {
                _ if matches!(op, Alu::Shl | Alu::SShr | Alu::UShr) => {
                    format!("%r: i8x4 = {name} %x, %count")
                }
                Signature::Int | Signature::Logic => format!("%r: i8x4 = {name} {srcs}"),
                Signature::IntCompare => {
                    format!("%c: boolx4 = {name} {srcs}\n%r: i8x4 = select %c, %x, %y")
                }
                Signature::IntToFloat => format!("%g: f32x4 = {name} %x\n%r: i8x4 = bitcast %g.w"),
                Signature::IntToInt => format!("%h: i16x2 = {name} %x.wx\n%r: i8x4 = bitcast %h"),
                _ => continue,
            };
            let body = format!("{operands}\n{result}\n%out: i32 = bitcast %r");
            let shader = transform(lower_int8, &body, &awkward_inputs());
            assert!(shader.insts.iter().all(|inst| inst.ty.scalar != Scalar::I8));
        }
    }
}
