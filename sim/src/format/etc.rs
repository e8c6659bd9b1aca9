//! ETC2 and EAC blocks, after the Khronos Data Format Specification.
//!
//! A block is a big-endian 64-bit word, whose texels run down each column. Results run along rows.

use super::number::sign_extend;

const INTENSITIES: [[i32; 2]; 8] =
    [[2, 8], [5, 17], [9, 29], [13, 42], [18, 60], [24, 80], [33, 106], [47, 183]];
const DISTANCES: [i32; 8] = [3, 6, 11, 16, 23, 32, 41, 64];
/// The positive half of each EAC table. Entry n of the other half is the complement of entry n.
const EAC_MODIFIERS: [[i32; 4]; 16] = [
    [2, 5, 8, 14],
    [2, 6, 9, 12],
    [1, 4, 7, 12],
    [1, 3, 5, 12],
    [2, 5, 7, 11],
    [2, 6, 8, 10],
    [3, 6, 7, 10],
    [2, 4, 7, 10],
    [1, 5, 7, 9],
    [1, 4, 7, 9],
    [1, 3, 7, 9],
    [1, 4, 6, 9],
    [2, 3, 6, 9],
    [0, 1, 2, 9],
    [3, 5, 7, 8],
    [2, 4, 6, 8],
];

type Rgb = [i32; 3];

#[derive(Clone, Copy)]
pub(super) struct Block(pub u64);

/// Repeats a channel's high bits to make eight.
fn widen(value: i32, bits: u32) -> i32 {
    value << (8 - bits) | value >> (2 * bits - 8)
}

fn brighten(color: Rgb, amount: i32) -> Rgb {
    color.map(|channel| channel + amount)
}

fn opaque(color: Rgb) -> [u8; 4] {
    let [r, g, b] = color.map(|channel| channel.clamp(0, 255) as u8);
    [r, g, b, 255]
}

fn texels<T>(mut at: impl FnMut(u32, u32) -> T) -> [T; 16] {
    std::array::from_fn(|index| at(index as u32 % 4, index as u32 / 4))
}

impl Block {
    fn bits(self, low: u32, count: u32) -> i32 {
        (self.0 >> low) as i32 & ((1 << count) - 1)
    }

    /// With `punch_through`, the bit that would choose differential colours says "opaque".
    pub(super) fn color(self, punch_through: bool) -> [[u8; 4]; 16] {
        let flag = self.bits(33, 1) == 1;
        let has_holes = punch_through && !flag;
        if !punch_through && !flag {
            let bases = [4, 0].map(|half| [56, 48, 40].map(|at| widen(self.bits(at + half, 4), 4)));
            return self.two_halves(bases, false);
        }
        let first = [59, 51, 43].map(|at| self.bits(at, 5));
        let delta = [56, 48, 40].map(|at| sign_extend(self.bits(at, 3) as u32, 3));
        let second = [0, 1, 2].map(|channel| first[channel] + delta[channel]);
        // The channel that overflows chooses among the modes that ETC2 adds.
        match second.iter().position(|channel| !(0..32).contains(channel)) {
            None => self.two_halves([first, second].map(|rgb| rgb.map(|c| widen(c, 5))), has_holes),
            Some(0) => self.paint([self.t_palette(); 2], has_holes),
            Some(1) => self.paint([self.h_palette(); 2], has_holes),
            Some(_) => self.planar(),
        }
    }

    fn two_halves(self, bases: [Rgb; 2], has_holes: bool) -> [[u8; 4]; 16] {
        let palettes = [(bases[0], 37), (bases[1], 34)].map(|(base, table)| {
            let [small, large] = INTENSITIES[self.bits(table, 3) as usize];
            let small = if has_holes { 0 } else { small };
            [small, large, -small, -large].map(|amount| brighten(base, amount))
        });
        self.paint(palettes, has_holes)
    }

    fn t_palette(self) -> [Rgb; 4] {
        let lone = [self.bits(59, 2) << 2 | self.bits(56, 2), self.bits(52, 4), self.bits(48, 4)];
        let centre = [44, 40, 36].map(|at| widen(self.bits(at, 4), 4));
        let distance = DISTANCES[(self.bits(34, 2) << 1 | self.bits(32, 1)) as usize];
        [lone.map(|c| widen(c, 4)), brighten(centre, distance), centre, brighten(centre, -distance)]
    }

    fn h_palette(self) -> [Rgb; 4] {
        let green = self.bits(56, 3) << 1 | self.bits(52, 1);
        let first = [self.bits(59, 4), green, self.bits(51, 1) << 3 | self.bits(47, 3)];
        let second = [43, 39, 35].map(|at| self.bits(at, 4));
        let index = self.bits(34, 1) << 2 | self.bits(32, 1) << 1 | i32::from(first >= second);
        let distance = DISTANCES[index as usize];
        [(first, distance), (first, -distance), (second, distance), (second, -distance)]
            .map(|(base, amount)| brighten(base.map(|c| widen(c, 4)), amount))
    }

    /// Colours each half of the block from its palette.
    fn paint(self, palettes: [[Rgb; 4]; 2], has_holes: bool) -> [[u8; 4]; 16] {
        let stacked = self.bits(32, 1) == 1;
        texels(|x, y| {
            let index = self.bits(16 + 4 * x + y, 1) << 1 | self.bits(4 * x + y, 1);
            let half = if stacked { y / 2 } else { x / 2 };
            match index {
                2 if has_holes => [0; 4],
                _ => opaque(palettes[half as usize][index as usize]),
            }
        })
    }

    fn planar(self) -> [[u8; 4]; 16] {
        let corner = |[r, g, b]: Rgb| [widen(r, 6), widen(g, 7), widen(b, 6)];
        let origin = corner([
            self.bits(57, 6),
            self.bits(56, 1) << 6 | self.bits(49, 6),
            self.bits(48, 1) << 5 | self.bits(43, 2) << 3 | self.bits(39, 3),
        ]);
        let right_red = self.bits(34, 5) << 1 | self.bits(32, 1);
        let right = corner([right_red, self.bits(25, 7), self.bits(19, 6)]);
        let below = corner([self.bits(13, 6), self.bits(6, 7), self.bits(0, 6)]);
        texels(|x, y| {
            opaque([0, 1, 2].map(|c| {
                let slope = x as i32 * (right[c] - origin[c]) + y as i32 * (below[c] - origin[c]);
                (slope + 4 * origin[c] + 2) >> 2
            }))
        })
    }

    fn modifiers(self) -> [i32; 16] {
        let table = EAC_MODIFIERS[self.bits(48, 4) as usize];
        texels(|x, y| match self.bits(45 - 3 * (4 * x + y), 3) as usize {
            index @ 0..4 => !table[index],
            index => table[index - 4],
        })
    }

    pub(super) fn alpha(self) -> [u8; 16] {
        let (base, scale) = (self.bits(56, 8), self.bits(52, 4));
        self.modifiers().map(|modifier| (base + modifier * scale).clamp(0, 255) as u8)
    }

    /// One channel of eleven bits, normalized.
    pub(super) fn eleven_bits(self, signed: bool) -> [f32; 16] {
        let scale = (8 * self.bits(52, 4)).max(1);
        let (base, min, max) = match self.bits(56, 8) {
            base if signed => (8 * i32::from(base as i8).max(-127), -1023, 1023),
            base => (8 * base + 4, 0, 2047),
        };
        self.modifiers()
            .map(|modifier| (base + modifier * scale).clamp(min, max) as f32 / max as f32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn individual_colours_fill_each_half() {
        // Bases 0x11,0x33,0x55 and 0x22,0x44,0x66; tables 0 and 1; the texel at (0, 1) has index 3.
        let texels = Block(0x1234_5604_0002_0002).color(false);
        assert_eq!(texels[0], [0x13, 0x35, 0x57, 255]);
        assert_eq!(texels[3], [0x27, 0x49, 0x6b, 255]);
        assert_eq!(texels[4], [0x09, 0x2b, 0x4d, 255]);
    }

    #[test]
    fn punch_through_holes_are_black() {
        let texels = Block(0x8080_8000_0001_0000).color(true);
        assert_eq!(texels[..2], [[0; 4], [132, 132, 132, 255]]);
    }

    #[test]
    fn eac_scales_its_modifiers() {
        // Base 103, multiplier 2, table 13; the first texel has index 3, the others 0.
        let block = Block(0x672d_6000_0000_0000);
        assert_eq!(block.alpha()[..2], [83, 101]);
        assert_eq!(block.eleven_bits(false)[0], 668.0 / 2047.0);
    }
}
