//! A frame's attachments, as the tile buffer takes them up and gives them back.

use embla_hw::format::ZsFormat;

use super::colour::ColourFormat;
use super::framebuffer::Frame;
use super::tile::{BLOCK_PIXELS, ColourTile, TileBuffer};
use super::writeback::Plane;
use crate::counters::Counters;
use crate::fault::Result;
use crate::raster::Rect;

impl Frame<'_> {
    pub(super) fn tile_buffer(&self) -> TileBuffer {
        let samples = BLOCK_PIXELS * self.samples;
        let colour = |format: ColourFormat| ColourTile {
            format,
            words: vec![0; samples * format.words()],
            dirty: 0,
        };
        TileBuffer {
            colours: self.targets.iter().map(|target| colour(target.format)).collect(),
            depth: vec![[0.0; 4]; samples / 4],
            stencil: vec![[0; 4]; samples / 4],
            depth_stencil_dirty: 0,
        }
    }

    /// Every tile starts from the clear values, whether or not the pass meant to clear.
    pub(super) fn clear(&self, buffer: &mut TileBuffer) {
        for (tile, target) in buffer.colours.iter_mut().zip(&self.targets) {
            let (bytes, count) = (tile.format.bytes(), tile.format.words());
            for (sample, plane) in tile.words.chunks_exact_mut(BLOCK_PIXELS * count).enumerate() {
                let start = sample * bytes % 16;
                match target.clear[start / 4..][..count] {
                    [word] => plane.fill(word >> (start % 4 * 8) & u32::MAX >> (32 - 8 * bytes)),
                    [a, b] => plane.as_chunks_mut().0.fill([a, b]),
                    _ => plane.as_chunks_mut().0.fill(target.clear),
                }
            }
            tile.dirty = 0;
        }
        buffer.depth.as_flattened_mut().fill(self.depth_clear);
        buffer.stencil.as_flattened_mut().fill(self.stencil_clear);
        buffer.depth_stencil_dirty = 0;
    }

    /// Writes the part of a block that lies in `area`.
    pub(super) fn write_block(
        &self,
        tile: &TileBuffer,
        area: Rect,
        plane: &mut Plane,
    ) -> Result<Counters> {
        let mut work = Counters::default();
        let forced = if self.writes_all_tiles { !0 } else { 0 };
        for (target, colour) in self.targets.iter().zip(&tile.colours) {
            if let Some(output) = &target.output {
                let encode = |sample, plane: &mut Plane| output.encode(colour, sample, plane);
                output.surface.write(area, colour.dirty | forced, plane, &encode, &mut work)?;
            }
        }
        let dirty = tile.depth_stencil_dirty | forced;
        let samples = |sample: usize| {
            let range = sample * BLOCK_PIXELS..(sample + 1) * BLOCK_PIXELS;
            tile.depth.as_flattened()[range.clone()].iter().zip(&tile.stencil.as_flattened()[range])
        };
        if let Some((format, surface)) = &self.depth_output {
            let stencil_mask = if *format == ZsFormat::D24S8 { 0xff } else { 0 };
            let encode = |sample, plane: &mut Plane| {
                for (out, (&depth, &stencil)) in plane.iter_mut().zip(samples(sample)) {
                    *out = if *format == ZsFormat::D32 {
                        depth.to_bits()
                    } else {
                        integer(depth) | u32::from(stencil & stencil_mask) << 24
                    };
                }
            };
            surface.write(area, dirty, plane, &encode, &mut work)?;
        }
        if let Some(surface) = &self.stencil_output {
            let encode = |sample, plane: &mut Plane| {
                plane
                    .iter_mut()
                    .zip(samples(sample))
                    .for_each(|(out, (_, &stencil))| *out = stencil.into());
            };
            surface.write(area, dirty, plane, &encode, &mut work)?;
        }
        Ok(work)
    }
}

/// A whole float below 2^24 as an integer. Unlike a cast, this runs in SIMD on every host.
#[inline]
fn integer(whole: f32) -> u32 {
    const WHOLE: f32 = (1 << 23) as f32;
    let low_bits = |value: f32| value.to_bits() - WHOLE.to_bits();
    if whole < WHOLE { low_bits(whole + WHOLE) } else { low_bits(whole) + (1 << 23) }
}
