//! Kernels: small loops over the lanes of a row, which the host's compiler turns into SIMD.

use super::Row;

/// A function of up to three words, applied to every lane.
#[derive(Clone, Copy)]
pub(super) struct Kernel(unsafe fn(&mut Row, &Row, &Row, &Row));

impl Kernel {
    #[cfg(not(target_arch = "x86_64"))]
    pub(super) fn new(portable: fn(&mut Row, &Row, &Row, &Row)) -> Self {
        Self(portable)
    }

    /// The baseline x86-64 has no rounding, variable shifts or FMA in SIMD, so each kernel is
    /// also built for AVX2. Both builds give the same bits.
    ///
    /// # Safety
    /// `avx2` may need no more of its caller than a processor with AVX2, FMA and F16C.
    #[cfg(target_arch = "x86_64")]
    pub(super) unsafe fn new(
        portable: fn(&mut Row, &Row, &Row, &Row),
        avx2: unsafe fn(&mut Row, &Row, &Row, &Row),
    ) -> Self {
        let has_avx2 = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        Self(if has_avx2 { avx2 } else { portable })
    }

    #[inline]
    pub(super) fn run(self, out: &mut Row, a: &Row, b: &Row, c: &Row) {
        // SAFETY: `new` keeps only a function that this processor can run.
        unsafe { self.0(out, a, b, c) }
    }

    /// Equal for two kernels only if they compute the same.
    pub(super) fn id(self) -> usize {
        self.0 as usize
    }
}

/// A type that a kernel may read a word as, or give as its result.
pub(super) trait Bits {
    fn from_word(word: u32) -> Self;
    fn to_word(self) -> u32;
}

macro_rules! bits {
    ($($ty:ty: $from:expr, $to:expr;)*) => {$(
        impl Bits for $ty {
            #[inline(always)]
            fn from_word(word: u32) -> Self {
                $from(word)
            }

            #[inline(always)]
            fn to_word(self) -> u32 {
                $to(self)
            }
        }
    )*};
}

bits! {
    u32: u32::from, u32::from;
    i32: u32::cast_signed, i32::cast_unsigned;
    f32: f32::from_bits, f32::to_bits;
    bool: |word| word == u32::MAX, |truth| u32::from(truth).wrapping_neg();
}

/// `kernel!(|a: f32, b: f32| a < b)` is the [`Kernel`] for an expression of one to three words.
macro_rules! kernel {
    (|$a:ident: $ta:ty| $result:expr) => {
        kernel!(|$a: $ta, _b: u32, _c: u32| $result)
    };
    (|$a:ident: $ta:ty, $b:ident: $tb:ty| $result:expr) => {
        kernel!(|$a: $ta, $b: $tb, _c: u32| $result)
    };
    (|$a:ident: $ta:ty, $b:ident: $tb:ty, $c:ident: $tc:ty| $result:expr) => {{
        use $crate::shader::kernel::{Bits, Kernel};
        use $crate::shader::{LANES, Row};

        #[inline(always)]
        fn portable(out: &mut Row, a: &Row, b: &Row, c: &Row) {
            let mut lane = 0;
            while lane < LANES {
                let $a = <$ta>::from_word(a[lane]);
                let $b = <$tb>::from_word(b[lane]);
                let $c = <$tc>::from_word(c[lane]);
                out[lane] = Bits::to_word($result);
                lane += 1;
            }
        }

        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma")]
        fn avx2(out: &mut Row, a: &Row, b: &Row, c: &Row) {
            portable(out, a, b, c)
        }

        #[cfg(target_arch = "x86_64")]
        // SAFETY: `avx2` is safe code but for the two features that it enables.
        let kernel = unsafe { Kernel::new(portable, avx2) };
        #[cfg(not(target_arch = "x86_64"))]
        let kernel = Kernel::new(portable);
        kernel
    }};
}

pub(super) use kernel;

pub(super) fn copy() -> Kernel {
    kernel!(|a: u32| a)
}

/// The bits of `a` where `mask` is set, and elsewhere those of `b`.
pub(super) fn select() -> Kernel {
    kernel!(|a: u32, b: u32, mask: u32| a & mask | b & !mask)
}
