//! ASTC's sixteen ways to encode a pair of colours.

use crate::format::number::sign_extend;

type Rgba = [i32; 4];

/// 1.0 as an HDR endpoint.
const HDR_ONE: i32 = 0x780;

/// Channels have eight bits, or twelve where `hdr` is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Endpoints {
    pub low: Rgba,
    pub high: Rgba,
    pub hdr: [bool; 4],
}

impl Endpoints {
    pub(super) fn decode(mode: u32, values: &[u32]) -> Self {
        let v: [i32; 8] = std::array::from_fn(|n| values.get(n).map_or(0, |&value| value as i32));
        let hdr_grey = |ends: [i32; 2]| ends.map(|y| [y; 3]);
        let (colors, alphas) = match mode {
            2 => (hdr_grey(hdr_wide_luminance(v[0], v[1])), [HDR_ONE; 2]),
            3 => (hdr_grey(hdr_narrow_luminance(v[0], v[1])), [HDR_ONE; 2]),
            7 => (hdr_scaled(v), [HDR_ONE; 2]),
            11 => (hdr_direct(v), [HDR_ONE; 2]),
            14 => (hdr_direct(v), [v[6], v[7]]),
            15 => (hdr_direct(v), hdr_alpha(v[6], v[7])),
            _ => {
                let [low, high] = ldr(mode, v).map(|end| end.map(|c| c.clamp(0, 255)));
                return Self { low, high, hdr: [false; 4] };
            }
        };
        let [low, high] = [0, 1].map(|end| {
            let [r, g, b] = colors[end];
            [r, g, b, alphas[end]].map(|c| c.clamp(0, 0xfff))
        });
        Self { low, high, hdr: [true, true, true, mode != 14] }
    }
}

/// A base that borrows its top bit from a signed six-bit offset.
fn base_and_offset(base: i32, offset: i32) -> (i32, i32) {
    (base >> 1 | offset & 0x80, sign_extend(offset as u32 >> 1, 6))
}

/// Endpoints in descending order are swapped, and have red and green drawn toward blue.
fn ordered(first: Rgba, second: Rgba) -> [Rgba; 2] {
    let brightness = |[r, g, b, _]: Rgba| r + g + b;
    if brightness(second) >= brightness(first) {
        return [first, second];
    }
    [second, first].map(|[r, g, b, a]| [(r + b) >> 1, (g + b) >> 1, b, a])
}

fn ldr(mode: u32, v: [i32; 8]) -> [Rgba; 2] {
    let grey = |y, alpha| [y, y, y, alpha];
    let scaled = |alpha| [(v[0] * v[3]) >> 8, (v[1] * v[3]) >> 8, (v[2] * v[3]) >> 8, alpha];
    let mut pairs = [0, 2, 4, 6].map(|n| base_and_offset(v[n], v[n + 1]));
    if mode == 9 {
        pairs[3] = (255, 0);
    }
    let (bases, sums) = (pairs.map(|(base, _)| base), pairs.map(|(base, offset)| base + offset));
    match mode {
        0 => [grey(v[0], 255), grey(v[1], 255)],
        1 => {
            let base = v[0] >> 2 | v[1] & 0xc0;
            [grey(base, 255), grey(base + (v[1] & 0x3f), 255)]
        }
        4 => [grey(v[0], v[2]), grey(v[1], v[3])],
        5 => [grey(bases[0], bases[1]), grey(sums[0], sums[1])],
        6 => [scaled(255), [v[0], v[1], v[2], 255]],
        8 => ordered([v[0], v[2], v[4], 255], [v[1], v[3], v[5], 255]),
        10 => [scaled(v[4]), [v[0], v[1], v[2], v[5]]],
        12 => ordered([v[0], v[2], v[4], v[6]], [v[1], v[3], v[5], v[7]]),
        _ => ordered(bases, sums),
    }
}

fn hdr_wide_luminance(v0: i32, v1: i32) -> [i32; 2] {
    if v1 >= v0 { [v0 << 4, v1 << 4] } else { [(v1 << 4) + 8, (v0 << 4) - 8] }
}

fn hdr_narrow_luminance(v0: i32, v1: i32) -> [i32; 2] {
    let (base, offset) = if v0 & 0x80 != 0 {
        ((v1 & 0xe0) << 4 | (v0 & 0x7f) << 2, (v1 & 0x1f) << 2)
    } else {
        ((v1 & 0xf0) << 4 | (v0 & 0x7f) << 1, (v1 & 0x0f) << 1)
    };
    [base, base + offset]
}

/// Adds to `fields` the loose `bits` that a submode places in them. A placement is
/// (the submodes that have it, as a mask; the field; the loose bit; its position in the field).
fn place(fields: &mut [i32], submode: i32, bits: &[i32], placements: &[(u8, usize, usize, u32)]) {
    for &(submodes, field, bit, position) in placements {
        if submodes >> submode & 1 == 1 {
            fields[field] |= bits[bit] << position;
        }
    }
}

/// HDR colours are coded with their major channel first.
fn restore_major(mut ends: [[i32; 3]; 2], major: i32) -> [[i32; 3]; 2] {
    ends.iter_mut().for_each(|end| end.swap(0, major as usize));
    ends
}

fn hdr_scaled(v: [i32; 8]) -> [[i32; 3]; 2] {
    #[rustfmt::skip]
    const PLACEMENTS: [(u8, usize, usize, u32); 17] = [
        (0x30, 1, 0, 6), (0x3a, 1, 1, 5), (0x30, 2, 2, 6), (0x3a, 2, 3, 5),
        (0x3d, 3, 6, 5), (0x2d, 3, 5, 6), (0x04, 3, 4, 7),
        (0x3b, 0, 4, 6), (0x04, 0, 3, 6), (0x10, 0, 5, 7), (0x0f, 0, 2, 7), (0x05, 0, 1, 8),
        (0x0a, 0, 0, 8), (0x05, 0, 0, 9), (0x02, 0, 6, 9), (0x01, 0, 3, 10), (0x02, 0, 5, 10),
    ];
    let (major, submode) = match v[0] >> 6 | v[1] >> 7 << 2 | v[2] >> 7 << 3 {
        15 => (0, 5),
        selector @ 12.. => (selector & 3, 4),
        selector => (selector >> 2, selector & 3),
    };
    let loose = [(1, 6), (1, 5), (2, 6), (2, 5), (3, 7), (3, 6), (3, 5)];
    let mut fields = [v[0] & 0x3f, v[1] & 0x1f, v[2] & 0x1f, v[3] & 0x1f];
    place(&mut fields, submode, &loose.map(|(n, bit)| v[n] >> bit & 1), &PLACEMENTS);
    let [red, green, blue, scale] = fields.map(|field| field << submode.max(1));
    let high = if submode == 5 { [red, green, blue] } else { [red, red - green, red - blue] };
    restore_major([high.map(|channel| channel - scale), high], major)
}

fn hdr_direct(v: [i32; 8]) -> [[i32; 3]; 2] {
    #[rustfmt::skip]
    const PLACEMENTS: [(u8, usize, usize, u32); 17] = [
        (0xa4, 0, 0, 9), (0x08, 0, 2, 9), (0x50, 0, 4, 9), (0x50, 0, 5, 10), (0xa0, 0, 1, 10),
        (0xc0, 0, 2, 11), (0x04, 1, 1, 6), (0xe8, 1, 3, 6), (0x20, 1, 2, 7),
        (0x5b, 2, 0, 6), (0x5b, 3, 1, 6), (0x12, 2, 2, 7), (0x12, 3, 3, 7),
        (0xaf, 4, 4, 5), (0xaf, 5, 5, 5), (0x05, 4, 2, 6), (0x05, 5, 3, 6),
    ];
    let major = v[4] >> 7 | v[5] >> 7 << 1;
    if major == 3 {
        return [0, 1].map(|end| [v[end] << 4, v[2 + end] << 4, (v[4 + end] & 0x7f) << 5]);
    }
    let submode = v[1] >> 7 | v[2] >> 7 << 1 | v[3] >> 7 << 2;
    let loose = [(2, 6), (3, 6), (4, 6), (5, 6), (4, 5), (5, 5)];
    let top = v[0] | (v[1] & 0x40) << 2;
    let mut fields = [top, v[1] & 0x3f, v[2] & 0x3f, v[3] & 0x3f, v[4] & 0x1f, v[5] & 0x1f];
    place(&mut fields, submode, &loose.map(|(n, bit)| v[n] >> bit & 1), &PLACEMENTS);
    let signed_bits = [7, 6, 7, 6, 5, 6, 5, 6][submode as usize];
    for field in &mut fields[4..] {
        *field = sign_extend(*field as u32, signed_bits);
    }
    let [a, c, b0, b1, d0, d1] = fields.map(|field| field << (3 - submode / 2));
    restore_major([[a - c, a - b0 - c - d0, a - b1 - c - d1], [a, a - b0, a - b1]], major)
}

fn hdr_alpha(v6: i32, v7: i32) -> [i32; 2] {
    let submode = v6 >> 7 | v7 >> 7 << 1;
    let (v6, v7) = (v6 & 0x7f, v7 & 0x7f);
    if submode == 3 {
        return [v6 << 5, v7 << 5];
    }
    let base = v6 | v7 << (submode + 1) & 0x780;
    let offset = sign_extend(v7 as u32, 6 - submode as u32);
    [base << (4 - submode), (base + offset) << (4 - submode)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descending_colours_are_blue_contracted() {
        let Endpoints { low, high, .. } = Endpoints::decode(8, &[200, 10, 100, 20, 50, 30]);
        assert_eq!([low, high], [[20, 25, 30, 255], [125, 75, 50, 255]]);
    }

    #[test]
    fn mode_14_keeps_its_alpha_low_range() {
        let ends = Endpoints::decode(14, &[1, 2, 3, 4, 0x85, 0x86, 7, 8]);
        assert_eq!([ends.low, ends.high], [[16, 48, 160, 7], [32, 64, 192, 8]]);
        assert_eq!(ends.hdr, [true, true, true, false]);
    }
}
