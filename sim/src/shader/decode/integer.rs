//! What the integer opcodes compute, at each width.
//!
//! Lanes of 8 and 16 bits are extended to 32 as the opcode's sign asks. Shift counts are taken
//! modulo the width, since Mesa passes on NIR's shifts, which are defined so, unmasked.

use embla_hw::isa::{AluOp, IntOutMod, IntSrcMod};

use super::builder::{Builder, Lane, Value};
use super::operands::Operation;
use super::wide::wide;
use crate::fault::{Fault, Result, known};
use crate::planted::{self, Defect};
use crate::shader::kernel::{Kernel, kernel};
use crate::shader::ops::WideKernel;

fn is_signed(op: AluOp) -> bool {
    use AluOp::*;
    let family = op.rounding().map_or(op, |(family, _)| family);
    !matches!(
        family,
        UAddSat
            | USubSat
            | UMin
            | UMax
            | UAvg
            | URAvg
            | UShlSat
            | UAbsDiff
            | ILsr
            | IClz
            | IPopcnt
            | ULt
            | ULe
            | UAllLt
            | UAllLe
            | UAnyLt
            | UAnyLe
            | U2F
    )
}

pub(super) fn sign_of(builder: &mut Builder, word: Value) -> Value {
    builder.apply(kernel!(|a: i32| a >> 31), &[word])
}

/// A source lane of `size` bytes at `offset` in `raw`, brought to the operation's width.
pub(super) fn widen(
    builder: &mut Builder,
    operation: &Operation,
    modifier: u8,
    raw: Lane,
    offset: usize,
    size: usize,
) -> Lane {
    let (width, signed) = (operation.width, is_signed(operation.op));
    if size == width {
        return if width == 8 { raw } else { [builder.extract(raw[0], offset, size, signed); 2] };
    }
    let modifier = IntSrcMod::from_bits(modifier);
    let half = builder.extract(raw[0], offset, size, modifier == IntSrcMod::SignExtend);
    if width == 8 {
        return match modifier {
            IntSrcMod::SignExtend => [half, sign_of(builder, half)],
            IntSrcMod::ZeroExtend => [half, Value::ZERO],
            IntSrcMod::Replicate => [half, half],
            IntSrcMod::ShiftLeft => [Value::ZERO, half],
        };
    }
    let factor = match modifier {
        IntSrcMod::SignExtend | IntSrcMod::ZeroExtend => None,
        IntSrcMod::Replicate => Some(1 << (8 * size) | 1),
        IntSrcMod::ShiftLeft => Some(1 << (8 * size)),
    };
    let whole =
        factor.map_or(half, |factor| builder.apply(multiply(), &[half, Value::Constant(factor)]));
    [builder.extract(whole, 0, width, signed); 2]
}

fn multiply() -> Kernel {
    kernel!(|a: u32, b: u32| a.wrapping_mul(b))
}

/// Clamps a 32-bit value to what `bytes` bytes can hold.
pub(super) fn saturate(builder: &mut Builder, value: Value, bytes: usize, signed: bool) -> Value {
    let greatest = u32::MAX >> (32 - 8 * bytes as u32 + u32::from(signed));
    let kernel = match signed {
        _ if bytes == 4 => return value,
        true => kernel!(|a: i32, greatest: i32| a.max(!greatest).min(greatest)),
        false => kernel!(|a: u32, b: u32| a.min(b)),
    };
    builder.apply(kernel, &[value, Value::Constant(greatest)])
}

/// The opcodes that treat every bit alike.
fn bitwise(op: AluOp) -> Option<Kernel> {
    Some(match op {
        AluOp::IAnd => kernel!(|a: u32, b: u32| a & b),
        AluOp::IOr => kernel!(|a: u32, b: u32| a | b),
        AluOp::INand => kernel!(|a: u32, b: u32| !(a & b)),
        AluOp::INor => kernel!(|a: u32, b: u32| !(a | b)),
        AluOp::IAndNot => kernel!(|a: u32, b: u32| a & !b),
        AluOp::IOrNot => kernel!(|a: u32, b: u32| a | !b),
        AluOp::IXor => kernel!(|a: u32, b: u32| a ^ b),
        AluOp::INxor => kernel!(|a: u32, b: u32| !(a ^ b)),
        _ => return None,
    })
}

/// Expands to a `match` with one arm for each opcode, so that one list serves 32 and 64 bits. A
/// shift's count has already been reduced.
macro_rules! arithmetic {
    ($op:expr, $make:ident, $signed:ty, $unsigned:ty) => {
        match $op {
            AluOp::IAdd => $make!(|a: $unsigned, b: $unsigned| a.wrapping_add(b)),
            AluOp::ISub => $make!(|a: $unsigned, b: $unsigned| a.wrapping_sub(b)),
            AluOp::IShlAdd => $make!(|a: $unsigned, b: $unsigned| (a << 1).wrapping_add(b)),
            AluOp::IShlSub => $make!(|a: $unsigned, b: $unsigned| (a << 1).wrapping_sub(b)),
            AluOp::IAddSat => $make!(|a: $signed, b: $signed| a.saturating_add(b)),
            AluOp::UAddSat => $make!(|a: $unsigned, b: $unsigned| a.saturating_add(b)),
            AluOp::ISubSat => $make!(|a: $signed, b: $signed| a.saturating_sub(b)),
            AluOp::USubSat => $make!(|a: $unsigned, b: $unsigned| a.saturating_sub(b)),
            AluOp::IMul => $make!(|a: $unsigned, b: $unsigned| a.wrapping_mul(b)),
            AluOp::IMin => $make!(|a: $signed, b: $signed| a.min(b)),
            AluOp::UMin => $make!(|a: $unsigned, b: $unsigned| a.min(b)),
            AluOp::IMax => $make!(|a: $signed, b: $signed| a.max(b)),
            AluOp::UMax => $make!(|a: $unsigned, b: $unsigned| a.max(b)),
            AluOp::IAvg => $make!(|a: $signed, b: $signed| (a & b) + ((a ^ b) >> 1)),
            AluOp::UAvg => $make!(|a: $unsigned, b: $unsigned| (a & b) + ((a ^ b) >> 1)),
            AluOp::IRAvg => $make!(|a: $signed, b: $signed| (a | b) - ((a ^ b) >> 1)),
            AluOp::URAvg => $make!(|a: $unsigned, b: $unsigned| (a | b) - ((a ^ b) >> 1)),
            AluOp::IAsr => $make!(|a: $signed, b: $unsigned| a.wrapping_shr(b as _)),
            AluOp::ILsr => $make!(|a: $unsigned, b: $unsigned| a.wrapping_shr(b as _)),
            AluOp::IShl => $make!(|a: $unsigned, b: $unsigned| a.wrapping_shl(b as _)),
            AluOp::IClz => $make!(|a: $unsigned| <$unsigned>::from(a.leading_zeros())),
            AluOp::IPopcnt => $make!(|a: $unsigned| <$unsigned>::from(a.count_ones())),
            AluOp::IAbsDiff => $make!(|a: $signed, b: $signed| a.abs_diff(b)),
            AluOp::UAbsDiff => $make!(|a: $unsigned, b: $unsigned| a.abs_diff(b)),
            AluOp::IEq => $make!(|a: $unsigned, b: $unsigned| a == b),
            AluOp::INe => $make!(|a: $unsigned, b: $unsigned| a != b),
            AluOp::ULt => $make!(|a: $unsigned, b: $unsigned| a < b),
            AluOp::ULe => $make!(|a: $unsigned, b: $unsigned| a <= b),
            AluOp::ILt => $make!(|a: $signed, b: $signed| a < b),
            AluOp::ILe => $make!(|a: $signed, b: $signed| a <= b),
            other => return Err(Fault::unknown(format!("the meaning of {}", other.name()))),
        }
    };
}

pub(super) fn compute(
    builder: &mut Builder,
    op: AluOp,
    width: usize,
    a: Lane,
    b: Lane,
) -> Result<Lane> {
    if op == AluOp::IMov {
        return Ok(b);
    }
    if let Some(kernel) = bitwise(op) {
        let low = builder.apply(kernel, &[a[0], b[0]]);
        return Ok([low, if width == 8 { builder.apply(kernel, &[a[1], b[1]]) } else { low }]);
    }
    if width == 8 {
        return compute_wide(builder, op, a, b);
    }
    let kernel = arithmetic!(op, kernel, i32, u32);
    let bits = 8 * width as u32;
    let second = match op {
        AluOp::IAsr | AluOp::ILsr | AluOp::IShl if width < 4 => {
            compute(builder, AluOp::IAnd, 4, b, [Value::Constant(bits - 1); 2])?[0]
        }
        _ => b[0],
    };
    let result = [builder.apply(kernel, &[a[0], second]); 2];
    match op {
        AluOp::IAddSat | AluOp::UAddSat | AluOp::ISubSat => {
            Ok([saturate(builder, result[0], width, is_signed(op)); 2])
        }
        AluOp::IClz if width < 4 => {
            compute(builder, AluOp::ISub, 4, result, [Value::Constant(32 - bits); 2])
        }
        _ => Ok(result),
    }
}

fn compute_wide(builder: &mut Builder, op: AluOp, a: Lane, b: Lane) -> Result<Lane> {
    // Addresses and division are made of these two, so they are worth doing in SIMD.
    if op == AluOp::IAdd {
        let low = compute(builder, op, 4, a, b)?;
        let carry = match planted::is(Defect::CarryLost) {
            true => [Value::ZERO; 2],
            false => compute(builder, AluOp::ULt, 4, low, a)?,
        };
        let sum = kernel!(|a: u32, b: u32, carry: u32| a.wrapping_add(b).wrapping_sub(carry));
        return Ok([low[0], builder.apply(sum, &[a[1], b[1], carry[0]])]);
    }
    if op == AluOp::IMul && a[1] == Value::ZERO && b[1] == Value::ZERO {
        let high = kernel!(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32);
        return Ok([multiply(), high].map(|kernel| builder.apply(kernel, &[a[0], b[0]])));
    }
    let kernel: WideKernel = arithmetic!(op, wide, i64, u64);
    Ok(builder.apply_wide(kernel, a, b))
}

/// Applies the output modifier, which says how a result shrinks.
pub(super) fn narrow(builder: &mut Builder, operation: &Operation, result: Lane) -> Result<Lane> {
    let (outmod, half) = (IntOutMod::from_bits(operation.outmod), operation.width / 2);
    known!(
        operation.shrinks || outmod == IntOutMod::KeepLow,
        "{outmod:?} on a result that does not shrink"
    );
    let signed = outmod == IntOutMod::SignedSaturate;
    let word = match outmod {
        IntOutMod::KeepLow => return Ok(result),
        IntOutMod::KeepHigh if half == 4 => result[1],
        IntOutMod::KeepHigh => builder.extract(result[0], half, half, false),
        _ if half == 4 => {
            let kernel: WideKernel = match signed {
                true => wide!(|a: i64| a.clamp(i32::MIN.into(), i32::MAX.into())),
                false => wide!(|a: u64| a.min(u32::MAX.into())),
            };
            builder.apply_wide(kernel, result, result)[0]
        }
        _ => {
            let whole = builder.extract(result[0], 0, operation.width, signed);
            saturate(builder, whole, half, signed)
        }
    };
    Ok([word; 2])
}
