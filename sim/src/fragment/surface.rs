//! Where an attachment's tiles go in memory, and which of them.

use embla_hw::afbc::{Layout, Mode};
use embla_hw::desc::{AfbcTarget, BlockFormat, FramebufferExtent, Msaa, TargetBuffer};

use super::checksums::{self, Checksums};
use super::tile::{TILE_SIZE, Tiles, place_of, tile_index, tile_of};
use super::writeback::Plane;
use crate::afbc::{self, Pixels};
use crate::counters::Counters;
use crate::fault::{Fault, Result, known, require};
use crate::format::{interleave, tiled_offset};
use crate::memory::{Memory, Span};
use crate::planted::{self, Defect};
use crate::raster::Rect;
use crate::usage;

/// Where one attachment goes.
pub(super) struct Surface<'m> {
    place: Place<'m>,
    /// Of one pixel.
    bytes: usize,
    /// The samples that get a surface each.
    layers: usize,
    pub(super) averages: bool,
    writes_clean_tiles: bool,
    pub(super) checksums: Option<Checksums<'m>>,
}

enum Place<'m> {
    Plain(Plain<'m>),
    Afbc(afbc::Target<'m>),
}

struct Plain<'m> {
    span: Span<'m>,
    row_stride: usize,
    surface_stride: usize,
    tiled: bool,
}

impl<'m> Surface<'m> {
    pub(super) fn plain(
        memory: &'m Memory,
        buffer: &TargetBuffer,
        block: BlockFormat,
        bytes: usize,
    ) -> Result<Self> {
        let tiled = block == BlockFormat::TiledUInterleaved;
        known!(tiled || block == BlockFormat::Linear, "write-back in the layout {block:?}");
        let strides = u64::from(buffer.row_stride | buffer.surface_stride);
        usage::note("writeback.aligned_to_64", (buffer.base.0 | strides).is_multiple_of(64));
        let plain = Plain {
            span: memory
                .rest_of_buffer(buffer.base.0)
                .map_err(|fault| fault.field("TargetBuffer.base"))?,
            row_stride: buffer.row_stride as usize,
            surface_stride: buffer.surface_stride as usize,
            tiled,
        };
        Ok(Self::at(Place::Plain(plain), bytes))
    }

    pub(super) fn afbc(
        memory: &'m Memory,
        target: AfbcTarget,
        mode: Mode,
        extent: FramebufferExtent,
    ) -> Result<Self> {
        let layout = Layout::new(mode, extent.width(), extent.height());
        let target = afbc::Target::new(memory, target, layout)?;
        Ok(Self::at(Place::Afbc(target), mode.pixel_bytes() as usize))
    }

    fn at(place: Place<'m>, bytes: usize) -> Self {
        Self {
            place,
            bytes,
            layers: 1,
            averages: false,
            writes_clean_tiles: false,
            checksums: None,
        }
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
        require!(layers == 1 || !self.is_afbc(), afbc::RULE, "AFBC with {layers} samples");
        let averages = msaa == Msaa::Average && !planted::is(Defect::AverageIsFirstSample);
        Ok(Self { layers, averages, writes_clean_tiles, ..self })
    }

    pub(super) fn is_afbc(&self) -> bool {
        matches!(self.place, Place::Afbc(_))
    }

    /// Of all the samples that are written.
    pub(super) fn pixel_bytes(&self) -> usize {
        self.bytes * self.layers
    }

    /// Writes each layer, whose pixels `encode` leaves in `plane` in their memory format and padded
    /// to a word or a power of two. A tile goes out whole if it is `dirty`.
    pub(super) fn write(
        &self,
        area: Rect,
        dirty: Tiles,
        plane: &mut Plane,
        encode: &dyn Fn(usize, &mut Plane),
        work: &mut Counters,
    ) -> Result<()> {
        let mut wanted = if self.writes_clean_tiles { !0 } else { dirty };
        let mut encoded = None;
        if let Some(checksums) = self.checksums.as_ref().filter(|_| wanted != 0) {
            let mut sums = [0; 4];
            for layer in 0..self.layers {
                encode(*encoded.insert(layer), plane);
                for (place, tile) in tiles(area, wanted) {
                    let sum = &mut sums[tile_index(place)];
                    *sum = checksums::add(*sum, tile, plane, self.bytes);
                }
            }
            let [read, written] = checksums.traffic();
            for (place, tile) in tiles(area, wanted) {
                work.checksum_bytes += read + written;
                work.written_bytes += written;
                if checksums.eliminates(tile, sums[tile_index(place)])? {
                    wanted &= !tile_of(place);
                    work.tiles_eliminated += 1;
                }
            }
        }
        work.tiles_written += tiles(area, wanted).count() as u64;
        for layer in 0..self.layers * usize::from(wanted != 0) {
            if encoded.take() != Some(layer) {
                encode(layer, plane);
            }
            for (_, tile) in tiles(area, wanted) {
                work.writeback_bytes += match &self.place {
                    Place::Plain(plain) => plain.write(layer, tile, plane, self.bytes)?,
                    Place::Afbc(target) => {
                        target.write(tile.x0, tile.y0, &superblock(tile, plane))?
                    }
                };
            }
        }
        Ok(())
    }
}

/// The parts of `area` in the `wanted` tiles, each with the place of its first quad.
fn tiles(area: Rect, wanted: Tiles) -> impl Iterator<Item = (u8, Rect)> {
    let starts = |from: u32, to: u32| (from..to).step_by(TILE_SIZE as usize);
    starts(area.y0, area.y1)
        .flat_map(move |y| starts(area.x0, area.x1).map(move |x| (x, y)))
        .filter(move |&(x, y)| wanted & tile_of(place_of(x, y)) != 0)
        .map(move |(x, y)| {
            let tile = Rect { x0: x, y0: y, x1: x + TILE_SIZE, y1: y + TILE_SIZE };
            (place_of(x, y), tile.intersect(area))
        })
}

/// All of a tile: a superblock also takes the pixels beyond the framebuffer's edge.
fn superblock(tile: Rect, plane: &Plane) -> Pixels {
    let mut pixels = [0; _];
    for y in (0..TILE_SIZE).step_by(2) {
        let quads = &plane.as_chunks::<4>().0[usize::from(place_of(tile.x0, tile.y0 + y))..];
        for (x, quad) in (0..TILE_SIZE).step_by(2).zip(quads) {
            for (corner, &pixel) in (0..4).zip(quad) {
                pixels[afbc::position(x + corner % 2, y + corner / 2)] = pixel;
            }
        }
    }
    pixels
}

impl Plain<'_> {
    /// Gives the bytes written.
    fn write(&self, layer: usize, tile: Rect, plane: &Plane, bytes: usize) -> Result<u64> {
        let store = match bytes {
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
        Ok(u64::from((tile.x1 - tile.x0) * (tile.y1 - tile.y0)) * bytes as u64)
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
