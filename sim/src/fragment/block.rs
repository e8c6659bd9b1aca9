//! Renders one block: rasterises its primitives into batches of quads, and has them shaded.

use super::Pass;
use super::bins::Primitive;
use super::depth_stencil::{Incoming, passes};
use super::draw::{DrawState, TestTiming};
use super::framebuffer::MAX_SAMPLES;
use super::threads::Threads;
use super::tile::{BLOCK_PIXELS, TileBuffer, Tiles, sample_index, tile_of};
use super::writeback::{self, Plane};
use crate::counters::Counters;
use crate::fault::Result;
use crate::raster::{BLOCK_SIZE, PIXEL_CENTRE, Rect, Rows, SUBPIXELS, SamplePosition};
use crate::shader::{LANES, Mask};

const WIDTH: usize = BLOCK_SIZE as usize;
const QUADS: usize = LANES / 4;

/// Four pixels of one primitive.
#[derive(Clone, Copy, Default)]
pub(super) struct Quad {
    pub(super) primitive: u32,
    /// The top left pixel, within the block.
    pub(super) pixel: u16,
    /// The sample that its threads stand for, when each has one.
    pub(super) sample: u8,
    /// The samples of each pixel.
    pub(super) coverage: [u8; 4],
}

impl Quad {
    #[inline]
    pub(super) fn pixel(&self, corner: usize) -> usize {
        (usize::from(self.pixel) + corner % 2 + corner / 2 * WIDTH) % BLOCK_PIXELS
    }
}

/// Quads of one draw that are shaded together. No two cover the same pixel, or the same sample if
/// shaded by sample, so the order of their threads cannot show.
pub(super) struct Batch {
    /// The block's top left pixel.
    origin: [u32; 2],
    pub(super) quads: [Quad; QUADS],
    pub(super) len: usize,
}

impl Batch {
    /// Window coordinates of a place in a pixel of the block.
    #[inline]
    pub(super) fn position(&self, pixel: usize, within: SamplePosition) -> [f64; 2] {
        let axis = |axis: usize, offset: usize| {
            f64::from(self.origin[axis] + offset as u32) + within[axis] as f64 / SUBPIXELS as f64
        };
        [axis(0, pixel % WIDTH), axis(1, pixel / WIDTH)]
    }

    pub(super) fn quads(&self) -> &[Quad] {
        &self.quads[..self.len]
    }

    pub(super) fn tiles(&self, lanes: Mask) -> Tiles {
        let quads = self.quads().iter().enumerate().filter(|(i, _)| lanes >> (4 * i) & 0xf != 0);
        quads.fold(0, |tiles, (_, quad)| tiles | tile_of(quad.pixel.into()))
    }
}

/// The bits of a mask, from the lowest.
#[inline]
pub(super) fn bits_of(mask: impl Into<u64>) -> impl Iterator<Item = usize> {
    crate::shader::lanes_of(mask.into())
}

pub(super) struct Renderer<'p, 'm> {
    pass: &'p Pass<'m>,
    tile: TileBuffer,
    batch: Batch,
    /// What the batch covers of each quad, by its top left pixel: a byte for each pixel.
    occupied: Vec<u32>,
    plane: Box<Plane>,
    /// Samples of the current draw that have passed its tests.
    passed: u64,
    work: Counters,
}

impl<'p, 'm> Renderer<'p, 'm> {
    pub(super) fn new(pass: &'p Pass<'m>) -> Self {
        Self {
            pass,
            tile: TileBuffer::new(&pass.frame),
            batch: Batch { origin: [0; 2], quads: [Quad::default(); QUADS], len: 0 },
            occupied: vec![0; BLOCK_PIXELS],
            plane: bytemuck::zeroed_box(),
            passed: 0,
            work: Counters::default(),
        }
    }

    pub(super) fn render(&mut self, block: usize) -> Result<()> {
        let pass = self.pass;
        let (area, list) = pass.bins.block(block);
        let draw_of = |index: u32| pass.bins.primitives[index as usize].draw as usize;
        self.batch.origin = [area.x0, area.y0].map(|v| v - v % BLOCK_SIZE);
        self.tile.clear(&pass.frame);
        for run in list.chunk_by(|&a, &b| draw_of(a) == draw_of(b)) {
            let draw = &pass.draws[draw_of(run[0])];
            run.iter()
                .try_for_each(|&index| self.rasterise(draw, index, area))
                .and_then(|()| self.shade(draw))
                .and_then(|()| pass.count_samples(draw, block, std::mem::take(&mut self.passed)))
                .and_then(|()| pass.context.meter.charge(std::mem::take(&mut self.work)))
                .map_err(|fault| fault.in_job(draw.address.0))?;
        }
        let writeback_bytes =
            writeback::write_block(&pass.frame, &self.tile, area, &mut self.plane)?;
        pass.context.meter.charge(Counters { writeback_bytes, ..Counters::default() })
    }

    fn rasterise(&mut self, draw: &DrawState<'m>, index: u32, block: Rect) -> Result<()> {
        let primitive = &self.pass.bins.primitives[index as usize];
        let area = primitive.shape.bounds.intersect(block);
        let rows = (area.y0 % BLOCK_SIZE) as usize..((area.y1 - 1) % BLOCK_SIZE) as usize + 1;

        // What is covered, and has not failed a test, at each sample.
        let mut covered = [Rows::default(); MAX_SAMPLES];
        for sample in bits_of(draw.sample_mask) {
            let within = self.pass.sample_position(draw, sample);
            covered[sample] = primitive.shape.cover(area, within);
            if primitive.needs_depth_clip {
                let [near, far] = draw.tests.clip;
                retain(&mut covered[sample], rows.clone(), |pixel| {
                    (near..=far).contains(
                        &(primitive.shape.depth.at(self.batch.position(pixel, within)) as f32),
                    )
                });
            }
            self.test_early(draw, primitive, sample, &mut covered[sample], rows.clone());
        }
        if draw.shader.is_none() {
            return Ok(());
        }
        if draw.per_sample {
            bits_of(draw.sample_mask).try_for_each(|sample| {
                self.add_quads(draw, index, &covered, 1 << sample, rows.clone())
            })
        } else {
            self.add_quads(draw, index, &covered, draw.sample_mask, rows)
        }
    }

    fn test_early(
        &mut self,
        draw: &DrawState<'m>,
        primitive: &Primitive,
        sample: usize,
        covered: &mut Rows,
        rows: std::ops::Range<usize>,
    ) {
        let (tests, batch, tile) = (&draw.tests, &self.batch, &mut self.tile);
        let within = self.pass.sample_position(draw, sample);
        let depth = |pixel| tests.interpolated(primitive.depth(batch.position(pixel, within)));
        match draw.timing {
            TestTiming::Early => {
                if tests.can_write() {
                    tile.depth_stencil_dirty |= tiles_of(covered);
                }
                if tests.can_fail() || tests.can_write() {
                    retain(covered, rows.clone(), |pixel| {
                        let incoming = Incoming {
                            depth: depth(pixel),
                            reference: None,
                            front: primitive.front,
                        };
                        let index = sample_index(pixel, sample);
                        tests.run(incoming, &mut tile.depth[index], &mut tile.stencil[index])
                    });
                }
                self.passed +=
                    covered[rows].iter().map(|row| u64::from(row.count_ones())).sum::<u64>();
            }
            // A pixel that the batch holds may yet have its depth changed.
            TestTiming::LateWithEarlyKill => retain(covered, rows, |pixel| {
                self.occupied[pixel & !(WIDTH | 1)] != 0
                    || passes(
                        tests.depth_func,
                        depth(pixel),
                        tile.depth[sample_index(pixel, sample)],
                    )
            }),
            TestTiming::Late => {}
        }
    }

    /// Adds a quad wherever one of `samples` is covered.
    fn add_quads(
        &mut self,
        draw: &DrawState<'m>,
        primitive: u32,
        covered: &[Rows; MAX_SAMPLES],
        samples: u8,
        rows: std::ops::Range<usize>,
    ) -> Result<()> {
        for y in (rows.start & !1..rows.end).step_by(2) {
            let any = bits_of(samples).fold(0, |any, s| any | covered[s][y] | covered[s][y + 1]);
            for x in bits_of((any | any >> 1) & 0x5555_5555) {
                let coverage = bits_of(samples).fold(0, |coverage, s| {
                    let (upper, lower) = (covered[s][y] >> x, covered[s][y + 1] >> x);
                    coverage
                        | (upper & 1 | (upper & 2) << 7 | (lower & 1) << 16 | (lower & 2) << 23)
                            << s
                });
                let pixel = y * WIDTH + x;
                // A thread that shades a whole pixel claims all of it.
                let claim = if draw.per_sample {
                    coverage
                } else {
                    ((coverage + 0x0f0f_0f0f) & 0x1010_1010) >> 4
                };
                if self.batch.len == QUADS || self.occupied[pixel] & claim != 0 {
                    self.shade(draw)?;
                }
                self.occupied[pixel] |= claim;
                let sample = if draw.per_sample { samples.ilog2() as u8 } else { 0 };
                self.batch.quads[self.batch.len] = Quad {
                    primitive,
                    pixel: pixel as u16,
                    sample,
                    coverage: coverage.to_le_bytes(),
                };
                self.batch.len += 1;
            }
        }
        Ok(())
    }

    fn shade(&mut self, draw: &DrawState<'m>) -> Result<()> {
        if let Some(shader) = draw.shader.as_ref().filter(|_| self.batch.len > 0) {
            let threads = Threads::new(self.pass, draw, shader, &self.batch, &mut self.tile);
            self.passed += threads.run(&mut self.work)?;
            self.batch.quads().iter().for_each(|quad| self.occupied[usize::from(quad.pixel)] = 0);
            self.batch.len = 0;
        }
        Ok(())
    }
}

impl Pass<'_> {
    /// Where a draw finds a sample's coverage and depth.
    #[inline]
    pub(super) fn sample_position(&self, draw: &DrawState<'_>, sample: usize) -> SamplePosition {
        if draw.multisampled { self.frame.sample_positions[sample] } else { PIXEL_CENTRE }
    }
}

/// Keeps the covered pixels for which `keep` holds.
#[inline]
fn retain(covered: &mut Rows, rows: std::ops::Range<usize>, mut keep: impl FnMut(usize) -> bool) {
    for y in rows {
        for x in bits_of(covered[y]) {
            covered[y] &= !(u32::from(!keep(y * WIDTH + x)) << x);
        }
    }
}

fn tiles_of(covered: &Rows) -> Tiles {
    let halves = |rows: &[u32]| {
        let any = rows.iter().fold(0, |any, row| any | row);
        u8::from(any & 0xffff != 0) | u8::from(any >> 16 != 0) << 1
    };
    halves(&covered[..WIDTH / 2]) | halves(&covered[WIDTH / 2..]) << 2
}
