//! Writing the tile buffer to memory.
//!
//! Sources: Mesa's `pan_desc.c` and `pan_format.c`. Checksums are neither read nor written: they
//! only spare the hardware writes that would change nothing.

use embla_hw::desc::{BlockFormat, Msaa, RenderTarget, TargetBuffer};
use embla_hw::format::{Channel, WritebackFormat};

use super::colour::{ColourFormat, Field};
use super::tile::{BLOCK_PIXELS, ColourTile, TILE_SIZE, Tiles, place_of, tile_of};
use crate::descriptor::unmodelled;
use crate::fault::{Fault, Result, known};
use crate::format::{interleave, number, tiled_offset};
use crate::memory::{Memory, Span};
use crate::planted::{self, Defect};
use crate::raster::Rect;
use crate::usage;

/// Where one attachment goes.
pub(super) struct Surface<'m> {
    span: Span<'m>,
    row_stride: usize,
    surface_stride: usize,
    tiled: bool,
    /// Of one pixel.
    bytes: usize,
    /// The samples that get a surface each.
    layers: usize,
    averages: bool,
    writes_clean_tiles: bool,
}

impl<'m> Surface<'m> {
    pub(super) fn new(
        memory: &'m Memory,
        buffer: &TargetBuffer,
        block: BlockFormat,
        bytes: usize,
    ) -> Result<Self> {
        let tiled = block == BlockFormat::TiledUInterleaved;
        known!(tiled || block == BlockFormat::Linear, "write-back in the layout {block:?}");
        let strides = u64::from(buffer.row_stride | buffer.surface_stride);
        usage::note("writeback.aligned_to_64", (buffer.base.0 | strides).is_multiple_of(64));
        Ok(Self {
            span: memory
                .rest_of_buffer(buffer.base.0)
                .map_err(|fault| fault.field("TargetBuffer.base"))?,
            row_stride: buffer.row_stride as usize,
            surface_stride: buffer.surface_stride as usize,
            tiled,
            bytes,
            layers: 1,
            averages: false,
            writes_clean_tiles: false,
        })
    }

    /// Says what the surface takes from a tile buffer with this many samples.
    pub(super) fn taking(
        self,
        msaa: Msaa,
        samples: usize,
        writes_clean_tiles: bool,
    ) -> Result<Self> {
        let layers = match (msaa, samples) {
            (Msaa::Single, 1) | (Msaa::Average, 2..) => 1,
            (Msaa::Layered, 2..) => samples,
            _ => return Err(Fault::unknown(format!("{msaa:?} write-back of {samples} samples"))),
        };
        let averages = msaa == Msaa::Average && !planted::is(Defect::AverageIsFirstSample);
        Ok(Self { layers, averages, writes_clean_tiles, ..self })
    }

    /// The parts of `area` to write. A tile goes out whole if any of its pixels was drawn.
    fn tiles(&self, area: Rect, dirty: Tiles) -> impl Iterator<Item = Rect> {
        let wanted = if self.writes_clean_tiles { !0 } else { dirty };
        let starts = |from: u32, to: u32| (from..to).step_by(TILE_SIZE as usize);
        starts(area.y0, area.y1)
            .flat_map(move |y| starts(area.x0, area.x1).map(move |x| (x, y)))
            .filter(move |&(x, y)| wanted & tile_of(place_of(x, y)) != 0)
            .map(move |(x, y)| {
                Rect { x0: x, y0: y, x1: x + TILE_SIZE, y1: y + TILE_SIZE }.intersect(area)
            })
    }

    /// Writes each layer, whose pixels `encode` leaves in `plane` in their memory format and padded
    /// to a word or a power of two. Gives the bytes written.
    pub(super) fn write(
        &self,
        area: Rect,
        dirty: Tiles,
        plane: &mut Plane,
        encode: &dyn Fn(usize, &mut Plane),
    ) -> Result<u64> {
        let mut written = 0;
        for layer in 0..self.layers * usize::from(self.writes_clean_tiles || dirty != 0) {
            encode(layer, plane);
            for tile in self.tiles(area, dirty) {
                let store = match self.bytes {
                    1 => Self::store::<1, 4>,
                    2 => Self::store::<2, 4>,
                    3 => Self::store::<3, 4>,
                    4 => Self::store::<4, 4>,
                    6 => Self::store::<6, 8>,
                    8 => Self::store::<8, 8>,
                    12 => Self::store::<12, 16>,
                    _ => Self::store::<16, 16>,
                };
                store(self, layer * self.surface_stride, tile, bytemuck::cast_slice(&plane[..]))?;
                written += u64::from((tile.x1 - tile.x0) * (tile.y1 - tile.y0)) * self.bytes as u64;
            }
        }
        Ok(written)
    }

    fn store<const BYTES: usize, const PADDED: usize>(
        &self,
        start: usize,
        tile: Rect,
        plane: &[u8],
    ) -> Result<()> {
        const HALF: usize = TILE_SIZE as usize / 2;
        let quads = plane.as_chunks::<PADDED>().0.as_chunks::<4>().0;
        let quad_row = |y: u32| &quads[usize::from(place_of(tile.x0, y))..][..HALF];
        let trim = |pixel: &[u8; PADDED]| -> [u8; BYTES] { std::array::from_fn(|i| pixel[i]) };
        let (width, height) = ((tile.x1 - tile.x0) as usize, (tile.y1 - tile.y0) as usize);

        if self.tiled && width * height == 4 * HALF * HALF {
            let mut staged = [[[0; BYTES]; 4]; HALF * HALF];
            for y in 0..HALF as u32 {
                for (x, quad) in quad_row(tile.y0 + 2 * y).iter().enumerate() {
                    let (_, index) = interleave(x as u32, y, HALF.ilog2());
                    staged[index] =
                        [trim(&quad[0]), trim(&quad[1]), trim(&quad[3]), trim(&quad[2])];
                }
            }
            let offset = start + tiled_offset(tile.x0, tile.y0, BYTES, self.row_stride);
            return self.span.write_bytes(offset, staged.as_flattened().as_flattened());
        }
        for y in tile.y0..tile.y1 {
            let (quads, left) = (quad_row(y), y as usize % 2 * 2);
            let pairs: [_; HALF] =
                std::array::from_fn(|x| [trim(&quads[x][left]), trim(&quads[x][left + 1])]);
            let row = &pairs.as_flattened()[..width];
            if self.tiled {
                for (x, pixel) in (tile.x0..).zip(row) {
                    self.span
                        .write_bytes(start + tiled_offset(x, y, BYTES, self.row_stride), pixel)?;
                }
            } else {
                let offset = y as usize * self.row_stride + tile.x0 as usize * BYTES;
                self.span.write_bytes(start + offset, row.as_flattened())?;
            }
        }
        Ok(())
    }
}

/// Room for one sample of each pixel of a block, in the widest format.
pub(super) type Plane = [u32; BLOCK_PIXELS * 4];

/// A channel in memory, and what fills it.
#[derive(Clone, Copy)]
enum Packing {
    From { field: Field, shift: u32, srgb: bool },
    Constant(u32),
}

pub(super) struct ColourOutput<'m> {
    surface: Surface<'m>,
    /// Empty if the bits are only copied.
    channels: Vec<Packing>,
}

impl<'m> ColourOutput<'m> {
    pub(super) fn new(
        memory: &'m Memory,
        target: &RenderTarget,
        format: ColourFormat,
        samples: usize,
    ) -> Result<Self> {
        use WritebackFormat::*;
        let writeback = target.writeback;
        unmodelled!(writeback: endianness, downsampling);
        let mismatch = || {
            Fault::unknown(format!(
                "{:?} written back as {:?}",
                target.tile.format(),
                writeback.format()
            ))
        };
        let widths: &[u32] = match (format, writeback.format()) {
            (ColourFormat::Raw(1), Raw8) => &[8],
            (ColourFormat::Raw(2), Raw16) => &[16],
            (ColourFormat::Raw(4), Raw24) => &[24],
            (ColourFormat::Raw(4), Raw32) => &[32],
            (ColourFormat::Raw(8), Raw48) => &[48],
            (ColourFormat::Raw(8), Raw64) => &[64],
            (ColourFormat::Raw(16), Raw96) => &[96],
            (ColourFormat::Raw(16), Raw128) => &[128],
            (ColourFormat::Raw(_), _) => return Err(mismatch()),
            (_, R8) => &[8],
            (_, R8G8) => &[8; 2],
            (_, R8G8B8) => &[8; 3],
            (_, R8G8B8A8) => &[8; 4],
            (_, R4G4B4A4) => &[4; 4],
            (_, R5G6B5) => &[5, 6, 5],
            (_, R10G10B10A2) => &[10, 10, 10, 2],
            (_, R5G5B5A1) => &[5, 5, 5, 1],
            _ => return Err(mismatch()),
        };
        let mut channels = Vec::new();
        if let ColourFormat::Blendable(fields) = format {
            let mut shift = 0;
            for (&width, channel) in widths.iter().zip(writeback.swizzle().channels()) {
                channels.push(match fields.get(channel as usize) {
                    Some(field) if field.bits != width => return Err(mismatch()),
                    Some(&field) => Packing::From {
                        field,
                        shift,
                        srgb: writeback.srgb() && channel != Channel::A,
                    },
                    None if channel == Channel::One => {
                        Packing::Constant(((1 << width) - 1) << shift)
                    }
                    None => Packing::Constant(0),
                });
                shift += width;
            }
        }
        let bytes = widths.iter().sum::<u32>() as usize / 8;
        let surface = Surface::new(memory, &target.buffer, writeback.block_format(), bytes)?;
        let surface = surface.taking(writeback.msaa(), samples, writeback.clean_pixel_write())?;
        let in_place = |packing: &Packing| matches!(*packing, Packing::From { field, shift, .. } if field.shift == shift && field.fraction == 0);
        if surface.averages {
            usage::note("writeback.averages_raw_bits", channels.is_empty());
        } else if channels.iter().all(in_place) {
            channels.clear();
        }
        Ok(Self { surface, channels })
    }

    /// Writes the part of `tile` that lies in `area`, and gives the bytes written.
    pub(super) fn write(&self, tile: &ColourTile, area: Rect, plane: &mut Plane) -> Result<u64> {
        self.surface
            .write(area, tile.dirty, plane, &|sample, plane| self.encode(tile, sample, plane))
    }

    /// Fractions are rounded, as if by a dither pattern that is the same everywhere. The average
    /// of raw samples is the first.
    fn encode(&self, tile: &ColourTile, sample: usize, plane: &mut Plane) {
        let len = BLOCK_PIXELS * tile.format.words();
        let (words, plane) = (&tile.words[sample * len..][..len], &mut plane[..len]);
        if self.channels.is_empty() {
            return plane.copy_from_slice(words);
        }
        plane.fill(0);
        for &packing in &self.channels {
            match packing {
                Packing::Constant(bits) => plane.iter_mut().for_each(|out| *out |= bits),
                Packing::From { field, shift, srgb } if self.surface.averages => {
                    for (pixel, out) in plane.iter_mut().enumerate() {
                        let samples =
                            [0, 1, 2, 3].map(|s| field.extract(tile.words[s * len + pixel]));
                        *out |= average(field, samples, srgb) << shift;
                    }
                }
                Packing::From { field, shift, .. } => {
                    let half = (1 << field.fraction) >> 1;
                    for (out, &word) in plane.iter_mut().zip(words) {
                        let rounded = (field.extract(word) + half) >> field.fraction;
                        // Only the greatest value can round up into the next bit.
                        *out |= (rounded - (rounded >> field.bits)) << shift;
                    }
                }
            }
        }
    }
}

#[inline]
fn average(field: Field, samples: [u32; 4], srgb: bool) -> u32 {
    if srgb && samples != [samples[0]; 4] {
        let linear: f32 = samples.iter().map(|&code| number::srgb8_to_linear(code as u8)).sum();
        return field.encode(number::linear_to_srgb(linear / 4.0), false) >> field.shift;
    }
    ((samples.iter().sum::<u32>() + (2 << field.fraction)) >> (field.fraction + 2)).min(field.max())
}
