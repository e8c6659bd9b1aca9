//! Kernels for 64-bit lanes, which are rare enough to do without SIMD.

use crate::shader::{LANES, Row};

/// A type that a wide kernel may read a lane as, or give as its result.
pub(super) trait WideBits {
    fn from_wide(bits: u64) -> Self;
    fn to_wide(self) -> u64;
}

macro_rules! wide_bits {
    ($($ty:ty: $from:expr, $to:expr;)*) => {$(
        impl WideBits for $ty {
            fn from_wide(bits: u64) -> Self {
                $from(bits)
            }

            fn to_wide(self) -> u64 {
                $to(self)
            }
        }
    )*};
}

wide_bits! {
    u64: u64::from, u64::from;
    i64: u64::cast_signed, i64::cast_unsigned;
    f64: f64::from_bits, f64::to_bits;
    f32: |bits| f32::from_bits(bits as u32), |x: f32| u64::from(x.to_bits());
    bool: |bits| bits == u64::MAX, |truth| u64::from(truth).wrapping_neg();
}

/// Shared by all wide kernels, to keep them small.
#[inline(never)]
pub(super) fn for_each_lane(
    out: &mut [Row],
    [a, a_high, b, b_high]: [&Row; 4],
    function: fn(u64, u64) -> u64,
) {
    for lane in 0..LANES {
        let join = |low: &Row, high: &Row| u64::from(high[lane]) << 32 | u64::from(low[lane]);
        let result = function(join(a, a_high), join(b, b_high));
        (out[0][lane], out[1][lane]) = (result as u32, (result >> 32) as u32);
    }
}

/// `wide!(|a: i64, b: i64| a < b)` is the `WideKernel` for an expression of one or two lanes.
macro_rules! wide {
    (|$a:ident: $ta:ty| $result:expr) => {
        wide!(|$a: $ta, _b: u64| $result)
    };
    (|$a:ident: $ta:ty, $b:ident: $tb:ty| $result:expr) => {
        |out, sources| {
            use $crate::shader::decode::wide::{WideBits, for_each_lane};
            for_each_lane(out, sources, |a, b| {
                let ($a, $b) = (<$ta>::from_wide(a), <$tb>::from_wide(b));
                WideBits::to_wide($result)
            })
        }
    };
}

pub(super) use wide;
