//! What arithmetic computes: the one definition behind specialization, folding and the interpreter.

use std::cmp::Ordering;

use super::{Alu, Flags, Modes, Rounding, Scalar, Signature, Type};

/// The bits of up to four lanes, as in [`super::Op::Const`].
pub type Lanes = [u64; 4];

/// The result, of type `ty`, of `op` on sources whose swizzles have been applied.
pub fn alu(op: Alu, flags: Flags, ty: Type, srcs: &[(Type, Lanes)], modes: &Modes) -> Lanes {
    let (from, first) = srcs[0];
    let used = |lanes: Lanes| lanes.into_iter().take(from.lanes.into());
    let math = Math { from: from.scalar, to: ty.scalar, rounding: flags.rounding, modes };
    let mut result = [0; 4];
    match op {
        Alu::All => result[0] = used(first).all(|lane| lane != 0).into(),
        Alu::Any => result[0] = used(first).any(|lane| lane != 0).into(),
        Alu::FDot => {
            let products = used(first).zip(srcs[1].1).map(|(a, b)| math.lane(Alu::FMul, a, b, 0));
            result[0] = products.reduce(|a, b| math.lane(Alu::FAdd, a, b, 0)).unwrap_or(0);
        }
        Alu::Bitcast => {
            let (from_bytes, to_bytes) = (from.scalar.bytes() as usize, ty.scalar.bytes() as usize);
            for byte in 0..ty.bytes() as usize {
                let bits = first[byte / from_bytes] >> (byte % from_bytes * 8) & 0xff;
                result[byte / to_bytes] |= bits << (byte % to_bytes * 8);
            }
        }
        _ => {
            for (lane, bits) in result.iter_mut().enumerate().take(ty.lanes.into()) {
                let src = |index: usize| srcs.get(index).map_or(0, |(_, lanes)| lanes[lane]);
                *bits = math.lane(op, src(0), src(1), src(2));
            }
        }
    }
    result
}

/// One lane's arithmetic, from the first source's type to the result's.
struct Math<'a> {
    from: Scalar,
    to: Scalar,
    rounding: Rounding,
    modes: &'a Modes,
}

impl Math<'_> {
    fn lane(&self, op: Alu, a: u64, b: u64, c: u64) -> u64 {
        let bits = match op.signature() {
            Signature::Select => return if a != 0 { b } else { c },
            Signature::Float | Signature::FloatToFloat => self.float(op, a, b, c),
            Signature::FloatCompare | Signature::FloatToInt => self.float_to_int(op, a, b),
            Signature::IntToFloat => self.int_to_float(op, a),
            _ => integer(op, self.from, a, b),
        };
        bits & self.to.mask()
    }

    fn flush(&self, scalar: Scalar, bits: u64) -> u64 {
        let denormal = || bits & scalar.float_bits(f64::INFINITY) == 0;
        let flushed = self.modes.float(scalar).flush_denormals && denormal();
        if flushed { bits & 1 << (scalar.bits() - 1) } else { bits }
    }

    fn input(&self, bits: u64) -> f64 {
        self.from.float_value(self.flush(self.from, bits))
    }

    fn float(&self, op: Alu, a: u64, b: u64, c: u64) -> u64 {
        let sign = 1 << (self.from.bits() - 1);
        let (x, y) = (self.input(a), self.input(b));
        let nearest = |value| self.to.float_bits(value);
        let bits = match op {
            Alu::FNeg => a ^ sign,
            Alu::FAbs => a & !sign,
            Alu::FAdd => self.add(x, y),
            Alu::FMul => self.round(x * y, x.mul_add(y, -(x * y))),
            Alu::FFma => return self.float(Alu::FAdd, self.float(Alu::FMul, a, b, 0), c, 0),
            Alu::F2F => self.round(x, 0.0),
            Alu::FDiv => nearest(x / y),
            Alu::FSat => nearest(if x > 0.0 { x.min(1.0) } else { 0.0 }),
            Alu::FMin | Alu::FMax => {
                let second = x.total_cmp(&y).is_gt() == (op == Alu::FMin);
                if x.is_nan() || (second && !y.is_nan()) { b } else { a }
            }
            Alu::FFloor => nearest(x.floor()),
            Alu::FCeil => nearest(x.ceil()),
            Alu::FTrunc => nearest(x.trunc()),
            Alu::FRoundEven => nearest(x.round_ties_even()),
            Alu::FRcp => nearest(x.recip()),
            Alu::FRsq => nearest(x.sqrt().recip()),
            Alu::FSqrt => nearest(x.sqrt()),
            Alu::FExp2 => nearest(x.exp2()),
            Alu::FLog2 => nearest(x.log2()),
            Alu::FSin => nearest(x.sin()),
            Alu::FCos => nearest(x.cos()),
            _ => unreachable!("`{}` gives no float", op.name()),
        };
        self.flush(self.to, bits)
    }

    fn add(&self, x: f64, y: f64) -> u64 {
        let sum = x + y;
        if sum == 0.0 && self.rounding == Rounding::Down {
            // Only here do opposite numbers cancel to a negative zero.
            return self.to.float_bits(-(-x - y));
        }
        // Knuth's two-sum gives what the addition lost.
        let y_part = sum - x;
        self.round(sum, (x - (sum - y_part)) + (y - y_part))
    }

    fn float_to_int(&self, op: Alu, a: u64, b: u64) -> u64 {
        let (x, y) = (self.input(a), self.input(b));
        let largest = (self.to.mask() >> 1) as i64;
        match op {
            Alu::FEq => (x == y).into(),
            Alu::FNe => (x != y).into(),
            Alu::FLt => (x < y).into(),
            Alu::FLe => (x <= y).into(),
            Alu::F2S => (x as i64).clamp(-largest - 1, largest) as u64,
            _ => (x as u64).min(self.to.mask()),
        }
    }

    fn int_to_float(&self, op: Alu, a: u64) -> u64 {
        let exact = if op == Alu::S2F { self.from.sign_extend(a).into() } else { i128::from(a) };
        let near = exact as f64;
        self.round(near, (exact - near as i128) as f64)
    }

    /// Rounds the exact result, `near + rest`, where `near` is the `f64` nearest to it.
    fn round(&self, mut near: f64, rest: f64) -> u64 {
        if !near.is_finite() {
            return self.to.float_bits(near);
        }
        if self.to != Scalar::F64 && rest != 0.0 && near.to_bits() & 1 == 0 {
            // Rounding to odd first keeps the second rounding correct.
            near = if rest > 0.0 { near.next_up() } else { near.next_down() };
        }
        let bits = self.to.float_bits(near);
        let excess = (self.to.float_value(bits) - near - rest).partial_cmp(&0.0);
        let negative = near.is_sign_negative();
        let wrong_side = match (self.rounding, negative) {
            (Rounding::Even, _) => return bits,
            (Rounding::Down, _) | (Rounding::Zero, false) => Ordering::Greater,
            (Rounding::Up, _) | (Rounding::Zero, true) => Ordering::Less,
        };
        match (excess == Some(wrong_side), (wrong_side == Ordering::Less) == negative) {
            (false, _) => bits,
            (true, true) => bits - 1,
            (true, false) => bits + 1,
        }
    }
}

/// Integer and boolean arithmetic, before the result is cut to its width.
fn integer(op: Alu, from: Scalar, a: u64, b: u64) -> u64 {
    let bits = from.bits();
    let (x, y) = (from.sign_extend(a), from.sign_extend(b));
    let count = b as u32 % bits;
    match op {
        Alu::IAdd => a.wrapping_add(b),
        Alu::ISub => a.wrapping_sub(b),
        Alu::IMul => a.wrapping_mul(b),
        Alu::SMulHigh => ((i128::from(x) * i128::from(y)) >> bits) as u64,
        Alu::UMulHigh => ((u128::from(a) * u128::from(b)) >> bits) as u64,
        Alu::SDiv | Alu::UDiv | Alu::SRem | Alu::URem if b == 0 => 0,
        Alu::SDiv => x.wrapping_div(y) as u64,
        Alu::UDiv => a / b,
        Alu::SRem => x.wrapping_rem(y) as u64,
        Alu::URem => a % b,
        Alu::IAbs => x.unsigned_abs(),
        Alu::SMin => x.min(y) as u64,
        Alu::SMax => x.max(y) as u64,
        Alu::UMin => a.min(b),
        Alu::UMax => a.max(b),
        Alu::Shl => a << count,
        Alu::SShr => (x >> count) as u64,
        Alu::UShr => a >> count,
        Alu::BitCount => a.count_ones().into(),
        Alu::BitReverse => a.reverse_bits() >> (64 - bits),
        Alu::Clz => (a.leading_zeros() - (64 - bits)).into(),
        Alu::And => a & b,
        Alu::Or => a | b,
        Alu::Xor => a ^ b,
        Alu::Not => !a,
        Alu::IEq => (a == b).into(),
        Alu::INe => (a != b).into(),
        Alu::SLt => (x < y).into(),
        Alu::SLe => (x <= y).into(),
        Alu::ULt => (a < b).into(),
        Alu::ULe => (a <= b).into(),
        Alu::S2S => x as u64,
        Alu::U2U => a,
        _ => unreachable!("`{}` is not on integers", op.name()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Scalar::{F16, F32, I8, I16, I32, I64};

    fn rounded(op: Alu, from: Scalar, to: Scalar, srcs: &[u64]) -> [u64; 4] {
        let srcs: Vec<_> = srcs.iter().map(|&bits| (from.x(1), [bits, 0, 0, 0])).collect();
        [Rounding::Even, Rounding::Zero, Rounding::Down, Rounding::Up].map(|rounding| {
            alu(op, Flags { rounding, ..Flags::default() }, to.x(1), &srcs, &Modes::default())[0]
        })
    }

    #[test]
    fn each_rounding_mode_picks_its_neighbour() {
        let (one, tiny, sign) = (0x3f80_0000, 0x0080_0000, 0x8000_0000);
        assert_eq!(rounded(Alu::FAdd, F32, F32, &[one, tiny]), [one, one, one, one + 1]);
        assert_eq!(rounded(Alu::FAdd, F32, F32, &[one, tiny | sign]), [one, one - 1, one - 1, one]);
        assert_eq!(rounded(Alu::FAdd, F32, F32, &[one, one | sign]), [0, 0, sign, 0]);
        assert_eq!(
            rounded(Alu::FMul, F32, F32, &[tiny, tiny | sign]),
            [sign, sign, sign + 1, sign]
        );
        let million = 1e6f32.to_bits().into();
        assert_eq!(rounded(Alu::F2F, F32, F16, &[million]), [0x7c00, 0x7bff, 0x7bff, 0x7c00]);
    }

    #[test]
    fn wide_integers_round_once() {
        // Just above a tie of `f32`, by less than an `f64` can hold.
        let value = (1 << 63) + (1 << 39) + 1;
        let low = 0x5f00_0000;
        assert_eq!(rounded(Alu::U2F, I64, F32, &[value]), [low + 1, low, low, low + 1]);
    }

    #[test]
    fn narrow_integers_keep_their_sign_and_width() {
        assert_eq!(rounded(Alu::SShr, I8, I8, &[0x80, 3])[0], 0xf0);
        assert_eq!(rounded(Alu::SMulHigh, I16, I16, &[0xffff, 2])[0], 0xffff);
        assert_eq!(rounded(Alu::SRem, I32, I32, &[0xffff_fff9, 4])[0], 0xffff_fffd);
        assert_eq!(rounded(Alu::Clz, I16, I16, &[0])[0], 16);
        assert_eq!(rounded(Alu::S2S, I8, I32, &[0xfe])[0], 0xffff_fffe);
    }

    #[test]
    fn bit_casts_put_low_lanes_in_low_bits() {
        let src = (I16.x(4), [0x1122, 0x3344, 0x5566, 0x7788]);
        let cast = alu(Alu::Bitcast, Flags::default(), I32.x(2), &[src], &Modes::default());
        assert_eq!(cast, [0x3344_1122, 0x7788_5566, 0, 0]);
    }

    #[test]
    fn denormals_flush_only_at_the_width_that_asks() {
        let mut modes = Modes::default();
        modes.float_controls[0].flush_denormals = true;
        let add = |scalar: Scalar| {
            alu(Alu::FAdd, Flags::default(), scalar.x(1), &[(scalar.x(1), [1; 4]); 2], &modes)[0]
        };
        assert_eq!([add(F16), add(F32)], [0, 2]);
    }
}
