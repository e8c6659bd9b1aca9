//! A sampler descriptor, and how it turns a coordinate into texels.

use embla_hw::desc::{self, CompareFunc, MipmapMode, Wrap};

use crate::fault::{Result, known};
use crate::format::Texel;
use crate::planted::{self, Defect};

/// Levels and texel positions have eight fractional bits.
pub(super) const ONE: i32 = 256;

pub(super) struct Sampler {
    pub magnify_linear: bool,
    pub minify_linear: bool,
    pub blends_levels: bool,
    pub normalized: bool,
    pub seamless: bool,
    pub lod_bias: i32,
    pub min_lod: i32,
    pub max_lod: i32,
    pub wraps: [Wrap; 3],
    pub border: Texel,
    compare: CompareFunc,
}

impl Sampler {
    pub(super) fn new(sampler: &desc::Sampler) -> Result<Self> {
        let desc::Sampler { filter, addressing, border_color, .. } = sampler;
        known!(!filter.isotropic_lod(), "a sampler with isotropic LOD");
        known!(filter.mipmap_mode() != MipmapMode::PerformanceTrilinear, "performance trilinear");
        Ok(Self {
            magnify_linear: !filter.magnify_nearest(),
            minify_linear: !filter.minify_nearest(),
            blends_levels: filter.mipmap_mode() == MipmapMode::Trilinear,
            normalized: filter.normalized_coordinates(),
            seamless: addressing.seamless_cube(),
            lod_bias: filter.lod_bias().into(),
            min_lod: filter.min_lod().into(),
            max_lod: filter.max_lod().into(),
            wraps: [addressing.wrap_s(), addressing.wrap_t(), addressing.wrap_r()].map(|wrap| {
                match wrap {
                    Wrap::MirroredClampToEdge if planted::is(Defect::MirrorsForEver) => {
                        Wrap::MirroredRepeat
                    }
                    _ => wrap,
                }
            }),
            border: *border_color,
            compare: addressing.compare(),
        })
    }

    /// The texel is the left operand: Mesa's `panfrost_sampler_compare_func` reverses GL's.
    #[inline]
    pub(super) fn passes(&self, texel: f32, reference: f32) -> bool {
        match self.compare {
            CompareFunc::Never | CompareFunc::Invalid => false,
            CompareFunc::Less => texel < reference,
            CompareFunc::Equal => texel == reference,
            CompareFunc::LessEqual => texel <= reference,
            CompareFunc::Greater => texel > reference,
            CompareFunc::NotEqual => texel != reference,
            CompareFunc::GreaterEqual => texel >= reference,
            CompareFunc::Always => true,
        }
    }
}

/// Rounds down without a call into the C library, which the baseline x86-64 would need.
#[inline]
pub(super) fn floor(value: f64) -> i64 {
    let truncated = value as i64;
    truncated.saturating_sub((truncated as f64 > value).into())
}

/// The two texels along one axis that a lookup blends.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Pair {
    /// Outside the surface where the border, or another face, is meant.
    pub texels: [i32; 2],
    /// The second texel's share.
    pub weight: f32,
}

impl Pair {
    /// `position` is in texels. Without `linear`, the first texel is the nearest.
    #[inline(always)]
    pub(super) fn new(mut position: f64, size: i32, wrap: Wrap, linear: bool) -> Self {
        if matches!(wrap, Wrap::Clamp | Wrap::MirroredClamp) {
            let unmirrored = if wrap == Wrap::Clamp { position } else { position.abs() };
            position = unmirrored.clamp(0.0, size.into());
        }
        if !linear {
            return Self { texels: [wrapped(floor(position), size, wrap); 2], weight: 0.0 };
        }
        let fixed = floor((position - 0.5) * f64::from(ONE) + 0.5);
        let first = fixed >> ONE.ilog2();
        let weight = (fixed as i32 & (ONE - 1)) as f32 / ONE as f32;
        Self { texels: [wrapped(first, size, wrap), wrapped(first + 1, size, wrap)], weight }
    }
}

#[inline(always)]
fn wrapped(index: i64, size: i32, wrap: Wrap) -> i32 {
    let size = i64::from(size);
    if (0..size).contains(&index) {
        return index as i32;
    }
    let mirror = |index: i64| index.max(!index);
    (match wrap {
        Wrap::Repeat => index.rem_euclid(size),
        Wrap::MirroredRepeat => size - 1 - mirror(index.rem_euclid(2 * size) - size),
        Wrap::ClampToEdge | Wrap::Invalid => index.clamp(0, size - 1),
        Wrap::MirroredClampToEdge => mirror(index).min(size - 1),
        Wrap::MirroredClampToBorder => mirror(index).min(size),
        Wrap::ClampToBorder | Wrap::Clamp | Wrap::MirroredClamp => index.clamp(-1, size),
    }) as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mode_wraps_as_specified() {
        let row = |wrap| [-4, -2, -1, 3, 4, 6].map(|index| wrapped(index, 3, wrap));
        assert_eq!(row(Wrap::Repeat), [2, 1, 2, 0, 1, 0]);
        assert_eq!(row(Wrap::MirroredRepeat), [2, 1, 0, 2, 1, 0]);
        assert_eq!(row(Wrap::ClampToEdge), [0, 0, 0, 2, 2, 2]);
        assert_eq!(row(Wrap::ClampToBorder), [-1, -1, -1, 3, 3, 3]);
        assert_eq!(row(Wrap::MirroredClampToEdge), [2, 1, 0, 2, 2, 2]);
    }

    #[test]
    fn legacy_clamping_stops_halfway_into_the_border() {
        assert_eq!(Pair::new(9.0, 4, Wrap::Clamp, true), Pair { texels: [3, 4], weight: 0.5 });
    }

    #[test]
    fn wild_coordinates_stay_inside() {
        for position in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            for linear in [false, true] {
                let pair = Pair::new(position, 5, Wrap::MirroredRepeat, linear);
                assert!(pair.texels.iter().all(|texel| (0..5).contains(texel)));
            }
        }
    }
}
