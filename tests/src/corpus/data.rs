//! What the corpus's programs find in their bindings.

use ash::vk;
use bytemuck::Pod;

use super::words;
use crate::ImageDesc;

pub enum Data {
    Uniform(Vec<u32>),
    Storage(Vec<u32>),
    Texture(Texture, Filter),
    /// An RGBA8 storage image of one level.
    Image(Texture),
}

pub struct Texture {
    pub desc: ImageDesc,
    /// Each holds all layers, without gaps.
    pub levels: Vec<Vec<u8>>,
}

/// Each clamps to the edge.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Filter {
    Nearest,
    Trilinear,
    /// Trilinear, after a comparison.
    Less,
}

/// Repeatable, well-mixed words.
pub(super) fn noise(count: u32, seed: u32) -> Vec<u32> {
    let mix = |x: u32| (x ^ x >> 15).wrapping_mul(0x2c1b_3c6d);
    (0..count).map(|i| mix(mix(mix(i + 1) ^ seed))).collect()
}

/// A storage buffer of repeatable floats from 0 up to 1.
pub(super) fn fractions(count: u32, seed: u32) -> Data {
    let fraction = |word: u32| ((word >> 8) as f32 / 16_777_216.0).to_bits();
    Data::Storage(noise(count, seed).into_iter().map(fraction).collect())
}

pub(super) fn zeros(count: u32) -> Data {
    Data::Storage(vec![0; count as usize])
}

pub(super) fn block(parts: &[&[[f32; 4]]]) -> Data {
    Data::Uniform(words(&parts.concat()))
}

pub(super) fn square(size: u32) -> ImageDesc {
    ImageDesc::plain(vk::Format::R8G8B8A8_UNORM, size, size)
}

/// `texel` is given a texel's centre, from 0 to 1; layers count as depth.
pub(super) fn texture<T: Pod>(desc: ImageDesc, texel: impl Fn([f32; 3]) -> T) -> Texture {
    let level = |level| {
        let vk::Extent3D { width, height, depth } = desc.extent(level);
        let depth = depth * desc.layers;
        let centre = |i: u32, n: u32| (i % n) as f32 / n as f32 + 0.5 / n as f32;
        let at =
            |i| [centre(i, width), centre(i / width, height), centre(i / width / height, depth)];
        let texels: Vec<T> = (0..width * height * depth).map(|i| texel(at(i))).collect();
        bytemuck::cast_slice(&texels).to_vec()
    };
    Texture { desc, levels: (0..desc.levels).map(level).collect() }
}

/// A smoothly filtered texture with `N` channels of 8 bits.
pub(super) fn painted<const N: usize>(desc: ImageDesc, color: impl Fn([f32; 3]) -> [f32; N]) -> Data
where
    [u8; N]: Pod,
{
    let bytes = |at| color(at).map(|channel| (channel * 255.0).round() as u8);
    Data::Texture(texture(desc, bytes), Filter::Trilinear)
}

/// Smooth, and unlike in each channel and for each seed.
pub(super) fn wave(seed: f32) -> impl Fn([f32; 3]) -> [f32; 4] {
    move |[x, y, z]| {
        [1.0, 2.0, 3.0, 4.0].map(|c| {
            0.5 + 0.45 * ((3.0 + c) * x + (9.0 - 2.0 * c) * y + 2.0 * c * z + seed * c).sin()
        })
    }
}

pub(super) fn waves(seed: f32) -> Data {
    painted(square(64), wave(seed))
}

/// A cube with all its levels.
pub(super) fn sky(seed: f32) -> Data {
    let cube = ImageDesc { view_type: vk::ImageViewType::CUBE, layers: 6, levels: 7, ..square(64) };
    painted(cube, wave(seed))
}

/// A depth texture of the target's size that rises from `near` to `far` along both axes.
pub(super) fn depth_ramp(near: f32, far: f32, filter: Filter) -> Data {
    let desc = ImageDesc::plain(vk::Format::D16_UNORM, super::SIZE, super::SIZE);
    let depth = |[x, y, _]: [f32; 3]| ((near + (far - near) * (x + y) / 2.0) * 65535.0) as u16;
    Data::Texture(texture(desc, depth), filter)
}
