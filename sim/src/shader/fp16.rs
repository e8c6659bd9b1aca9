//! Kernels between fp16 and fp32. Half-precision shaders spend most of their time in these, so on
//! x86-64 they use the host's own conversions, which give the same bits.

use super::kernel::Kernel;
use super::{LANES, Row};

const SIGN: u32 = 1 << 31;
const INFINITY: u32 = 0xff << 23;

/// The fp16 in the low half of `word`. A NaN comes out quiet.
#[inline(always)]
fn widen(word: u32) -> u32 {
    let magnitude = word & 0x7fff;
    let normal = (magnitude << 13) + (112 << 23);
    let denormal = (magnitude as i32 as f32 * (1.0 / 16_777_216.0)).to_bits();
    let finite = if magnitude < 0x400 { denormal } else { normal };
    let special = normal | INFINITY | u32::from(magnitude > 0x7c00) << 22;
    (if magnitude >= 0x7c00 { special } else { finite }) | word << 16 & SIGN
}

/// The nearest fp16, ties to even.
#[inline(always)]
fn narrow(word: u32) -> u32 {
    let magnitude = word & !SIGN;
    // Adding a half pushes out every bit below fp16's smallest denormal, and rounds.
    let denormal = (f32::from_bits(magnitude) + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let rounded = magnitude + 0xfff + (magnitude >> 13 & 1);
    let normal = (rounded.wrapping_sub(112 << 23) >> 13).min(0x7c00);
    let number = if magnitude < 113 << 23 { denormal } else { normal };
    let bits = if magnitude > INFINITY { 0x7e00 | magnitude >> 13 & 0x1ff } else { number };
    bits | word >> 16 & 0x8000
}

fn widen_row<const SHIFT: i32>(out: &mut Row, a: &Row, _: &Row, _: &Row) {
    (0..LANES).for_each(|lane| out[lane] = widen(a[lane] >> SHIFT));
}

fn narrow_row(out: &mut Row, a: &Row, _: &Row, _: &Row) {
    (0..LANES).for_each(|lane| out[lane] = narrow(a[lane]));
}

#[cfg(target_arch = "x86_64")]
mod f16c {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::Row;

    #[target_feature(enable = "avx2,f16c")]
    pub(super) fn widen_row<const SHIFT: i32>(out: &mut Row, a: &Row, _: &Row, _: &Row) {
        for (out, &words) in out.as_chunks_mut::<8>().0.iter_mut().zip(a.as_chunks::<8>().0) {
            let halves = _mm256_srli_epi32::<SHIFT>(cast(words));
            let halves = _mm256_and_si256(halves, _mm256_set1_epi32(0xffff));
            let (low, high) =
                (_mm256_castsi256_si128(halves), _mm256_extracti128_si256::<1>(halves));
            *out = cast(_mm256_cvtph_ps(_mm_packus_epi32(low, high)));
        }
    }

    #[target_feature(enable = "avx2,f16c")]
    pub(super) fn narrow_row(out: &mut Row, a: &Row, _: &Row, _: &Row) {
        for (out, &words) in out.as_chunks_mut::<8>().0.iter_mut().zip(a.as_chunks::<8>().0) {
            let halves = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(words));
            *out = cast(_mm256_cvtepu16_epi32(halves));
        }
    }
}

macro_rules! either {
    ($($function:tt)+) => {{
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the second function is safe code but for enabling AVX2 and F16C.
        let kernel = unsafe { Kernel::new($($function)+, f16c::$($function)+) };
        #[cfg(not(target_arch = "x86_64"))]
        let kernel = Kernel::new($($function)+);
        kernel
    }};
}

/// Makes an fp32 of each word's low or high half.
pub(super) fn to_single(high: bool) -> Kernel {
    if high { either!(widen_row::<16>) } else { either!(widen_row::<0>) }
}

/// Rounds each fp32 to an fp16 in the word's low half.
pub(super) fn from_single() -> Kernel {
    either!(narrow_row)
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;

    fn through(kernel: Kernel, word: u32) -> u32 {
        let (mut out, row) = ([0; LANES], [word; LANES]);
        kernel.run(&mut out, &row, &row, &row);
        out[LANES - 1]
    }

    #[test]
    fn both_builds_agree_with_the_half_crate() {
        for bits in 0..=u16::MAX {
            let (word, expected) = (u32::from(bits), f16::from_bits(bits).to_f32().to_bits());
            let low = through(to_single(false), 0xabcd_0000 | word);
            let high = through(to_single(true), word << 16 | 0xabcd);
            assert_eq!([widen(word), low, high], [expected; 3], "{bits:#x}");
        }
        let ties = (0..1 << 20).map(|high| high << 12);
        for word in (0..=u32::MAX).step_by(40_503).chain(ties) {
            let expected = f16::from_f32(f32::from_bits(word)).to_bits().into();
            assert_eq!([narrow(word), through(from_single(), word)], [expected; 2], "{word:#x}");
        }
    }
}
