//! Two-dimensional ASTC blocks, after the Khronos Data Format Specification.
//!
//! The decoders published as crates stop at eight bits a channel, and the GPU decodes to halves.

mod endpoints;
mod partition;
mod sequence;

use endpoints::Endpoints;
use half::f16;
use sequence::Range;

use super::number::{ones, srgb8_to_linear};

type Color = [f32; 4];

/// What an illegal block decodes to, as does HDR data outside the HDR profile.
const ERROR: Color = [1.0, 0.0, 1.0, 1.0];
const MAX_WEIGHTS: usize = 64;
const MAX_ENDPOINT_VALUES: usize = 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Profile {
    Ldr,
    Srgb,
    Hdr,
}

/// Fills `out` with the block's `width` by `height` texels, along rows.
pub(super) fn decode(block: u128, width: u32, height: u32, profile: Profile, out: &mut [Color]) {
    if field(block, 0, 9) == 0x1fc {
        return out.fill(void_extent(block, profile).unwrap_or(ERROR));
    }
    let Some(parsed) = Block::parse(block, width, height) else { return out.fill(ERROR) };
    for (index, texel) in (0..).zip(out) {
        *texel = parsed.texel(index % width, index / width, profile);
    }
}

fn field(bits: u128, low: u32, count: u32) -> u32 {
    (bits >> low & ((1 << count) - 1)) as u32
}

/// A block of one colour.
fn void_extent(block: u128, profile: Profile) -> Option<Color> {
    let extent = [12, 25, 38, 51].map(|at| field(block, at, 13));
    if extent != [ones(13); 4] && (extent[0] >= extent[1] || extent[2] >= extent[3]) {
        return None;
    }
    let channels = [64, 80, 96, 112].map(|at| field(block, at, 16));
    if field(block, 9, 1) == 1 {
        let halves = channels.map(|bits| f16::from_bits(bits as u16).to_f32());
        return (profile == Profile::Hdr).then_some(halves);
    }
    Some(std::array::from_fn(|channel| from_unorm16(channels[channel], channel, profile)))
}

fn from_unorm16(value: u32, channel: usize, profile: Profile) -> f32 {
    match profile {
        Profile::Srgb if channel < 3 => srgb8_to_linear((value >> 8) as u8),
        Profile::Srgb => (value >> 8) as f32 / 255.0,
        _ if value == 0xffff => 1.0,
        // Rounded toward zero to a half's ten bits of fraction.
        _ => f32::from_bits((value as f32 / 65536.0).to_bits() & !ones(13)),
    }
}

/// HDR channels are interpolated as piecewise logarithms.
fn from_logarithm(value: u32) -> f32 {
    let fraction = match value & 0x7ff {
        low @ ..512 => 3 * low,
        middle @ ..1536 => 4 * middle - 512,
        high => 5 * high - 2048,
    };
    f16::from_bits(((value >> 11 << 10) + (fraction >> 3)).min(0x7bff) as u16).to_f32()
}

/// The shape of a block's weights.
struct Grid {
    width: u32,
    height: u32,
    planes: u32,
    range: Range,
}

impl Grid {
    fn parse(block: u128) -> Option<Self> {
        let bits = |low, count| field(block, low, count);
        let (a, b) = (bits(5, 2), bits(7, 2));
        let (mut precise, mut dual) = (bits(9, 1), bits(10, 1));
        let (range, (width, height)) = if bits(0, 2) != 0 {
            let size = match bits(2, 2) {
                0 => (b + 4, a + 2),
                1 => (b + 8, a + 2),
                2 => (a + 2, b + 8),
                _ if b < 2 => (a + 2, b + 6),
                _ => (b, a + 2),
            };
            (bits(0, 2) << 1 | bits(4, 1), size)
        } else {
            let size = match (b, a) {
                (0, _) => (12, a + 2),
                (1, _) => (a + 2, 12),
                (2, _) => {
                    (precise, dual) = (0, 0);
                    (a + 6, bits(9, 2) + 6)
                }
                (_, 0) => (6, 10),
                (_, 1) => (10, 6),
                _ => return None,
            };
            (bits(2, 2) << 1 | bits(4, 1), size)
        };
        let range = Range::ALL[(range.checked_sub(2)? + 6 * precise) as usize];
        Some(Self { width, height, planes: 1 + dual, range })
    }

    fn count(&self) -> u32 {
        self.width * self.height * self.planes
    }
}

struct Block {
    width: u32,
    height: u32,
    grid: Grid,
    /// From 0 to 64, with the planes interleaved.
    weights: [u32; MAX_WEIGHTS],
    second_plane_channel: Option<usize>,
    partitions: u32,
    partition_seed: u32,
    endpoints: [Endpoints; 4],
}

impl Block {
    /// `None` for an illegal encoding.
    fn parse(block: u128, width: u32, height: u32) -> Option<Self> {
        let grid = Grid::parse(block)?;
        let partitions = field(block, 11, 2) + 1;
        let weight_bits = grid.range.bits_for(grid.count());
        let legal = grid.count() as usize <= MAX_WEIGHTS
            && (24..=96).contains(&weight_bits)
            && grid.width <= width
            && grid.height <= height
            && (partitions < 4 || grid.planes == 1);
        if !legal {
            return None;
        }
        let mut weights = [0; MAX_WEIGHTS];
        let used = &mut weights[..grid.count() as usize];
        grid.range.decode(block.reverse_bits(), used, Range::unquantize_weight);

        // The weights fill the block downward from its top, and more fields lie below them.
        let mut top = 128 - weight_bits;
        let modes = endpoint_modes(block, partitions, &mut top);
        let second_plane_channel = (grid.planes == 2).then(|| {
            top -= 2;
            field(block, top, 2) as usize
        });
        let start = if partitions == 1 { 17 } else { 29 };
        let modes = &modes[..partitions as usize];
        let endpoints = read_endpoints(block >> start, top.checked_sub(start)?, modes)?;
        let partition_seed = field(block, 13, 10);
        Some(Self {
            width,
            height,
            grid,
            weights,
            second_plane_channel,
            partitions,
            partition_seed,
            endpoints,
        })
    }

    fn texel(&self, x: u32, y: u32, profile: Profile) -> Color {
        let small = self.width * self.height < 31;
        let partition = partition::select(self.partition_seed, self.partitions, x, y, small);
        let Endpoints { low, high, hdr } = self.endpoints[partition];
        if hdr[0] && profile != Profile::Hdr {
            return ERROR;
        }
        std::array::from_fn(|channel| {
            let weight = self.weight(x, y, (self.second_plane_channel == Some(channel)).into());
            let [low, high] =
                [low[channel] as u32, high[channel] as u32].map(|end| match profile {
                    _ if hdr[channel] => end << 4,
                    Profile::Srgb => end << 8 | 0x80,
                    _ => end << 8 | end,
                });
            let value = (low * (64 - weight) + high * weight + 32) / 64;
            if hdr[channel] { from_logarithm(value) } else { from_unorm16(value, channel, profile) }
        })
    }

    /// Stretches the grid over the block, bilinearly, in sixteenths.
    fn weight(&self, x: u32, y: u32, plane: u32) -> u32 {
        let locate = |texel: u32, side: u32, points: u32| {
            let position = ((1024 + side / 2) / (side - 1) * texel * (points - 1) + 32) >> 6;
            (position >> 4, position & 15)
        };
        let (column, s) = locate(x, self.width, self.grid.width);
        let (row, t) = locate(y, self.height, self.grid.height);
        let at = |dx: u32, dy: u32| {
            let index = ((row + dy) * self.grid.width + column + dx) * self.grid.planes + plane;
            self.weights.get(index as usize).copied().unwrap_or(0)
        };
        let both = (s * t + 8) >> 4;
        let near = at(0, 0) * (16 + both - s - t) + at(1, 0) * (s - both);
        (near + at(0, 1) * (t - both) + at(1, 1) * both + 8) >> 4
    }
}

/// Each partition's endpoint mode. Modes that differ take extra bits from below `top`.
fn endpoint_modes(block: u128, partitions: u32, top: &mut u32) -> [u32; 4] {
    if partitions == 1 {
        return [field(block, 13, 4); 4];
    }
    let Some(class) = field(block, 23, 2).checked_sub(1) else { return [field(block, 25, 4); 4] };
    let extra = 3 * partitions - 4;
    *top -= extra;
    let bits = field(block, *top, extra) << 4 | field(block, 25, 4);
    [0, 1, 2, 3].map(|p| (class + (bits >> p & 1)) << 2 | bits >> (partitions + 2 * p) & 3)
}

/// Endpoints take the finest range that fits in the `available` bits.
fn read_endpoints(bits: u128, available: u32, modes: &[u32]) -> Option<[Endpoints; 4]> {
    let value_count = |mode: u32| 2 * (mode as usize / 4 + 1);
    let count: usize = modes.iter().copied().map(value_count).sum();
    let mut values = [0; MAX_ENDPOINT_VALUES];
    let values = values.get_mut(..count)?;
    let range = Range::ENDPOINTS.iter().rfind(|range| range.bits_for(count as u32) <= available)?;
    range.decode(bits, values, Range::unquantize_endpoint);

    let mut rest = &*values;
    let mut endpoints = [Endpoints::default(); 4];
    for (pair, &mode) in endpoints.iter_mut().zip(modes) {
        *pair = Endpoints::decode(mode, rest.split_off(..value_count(mode))?);
    }
    Some(endpoints)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texels(block: u128, profile: Profile) -> [Color; 16] {
        let mut out = [[0.0; 4]; 16];
        decode(block, 4, 4, profile, &mut out);
        out
    }

    #[test]
    fn a_void_extent_has_one_colour() {
        let ldr = 0xffff_0000_4000_8000_ffff_ffff_ffff_fdfc;
        assert_eq!(texels(ldr, Profile::Ldr), [[0.5, 0.25, 0.0, 1.0]; 16]);
        let hdr = 0x3c00_0000_4000_4400_ffff_ffff_ffff_fffc;
        assert_eq!(texels(hdr, Profile::Hdr)[0], [4.0, 2.0, 0.0, 1.0]);
        assert_eq!(texels(hdr, Profile::Srgb)[0], ERROR);
    }

    #[test]
    fn weights_blend_the_endpoints() {
        // 4x4 weights of two bits, the first 3 and the second 1; luminance from 0 to 255.
        let block = 0b1110 << 124 | 255 << 25 | 0x42;
        let reds = texels(block, Profile::Ldr).map(|texel| texel[0]);
        assert_eq!(reds[..3], [1.0, 21.0 / 64.0, 0.0]);
    }

    #[test]
    fn a_reserved_mode_gives_the_error_colour() {
        assert_eq!(texels(0, Profile::Hdr), [ERROR; 16]);
    }
}
