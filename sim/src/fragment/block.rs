//! Renders one block: rasterises its primitives into batches of quads, and has them shaded.

use std::mem::take;

use super::batch::{Batch, Corners, Quad};
use super::bins::Primitive;
use super::depth_stencil::Incoming;
use super::draw::{DrawState, TestTiming};
use super::framebuffer::MAX_SAMPLES;
use super::pass::Pass;
use super::threads::Threads;
use super::tile::{QUADS_ACROSS, TILE_SIZE, TileBuffer, place_of, quad_index, tile_index, tile_of};
use super::writeback::Plane;
use crate::counters::Counters;
use crate::fault::Result;
use crate::raster::{BLOCK_SIZE, PIXEL_CENTRE, Rect, Rows, SamplePosition};
use crate::shader::lanes_of;
use crate::{profile, timing};

pub(super) struct Renderer<'p, 'm> {
    pass: &'p Pass<'m>,
    tile: TileBuffer,
    batch: Batch,
    plane: Box<Plane>,
    /// The batch is a draw's first in its block.
    first_batch: bool,
    /// Samples of the current draw that have passed its tests.
    passed: u64,
    work: Counters,
    /// The current draw's quads in each of the block's tiles, and those of them that were shaded.
    rasterised: [u64; 4],
    shaded: [u64; 4],
}

impl<'p, 'm> Renderer<'p, 'm> {
    pub(super) fn new(pass: &'p Pass<'m>) -> Self {
        Self {
            pass,
            tile: pass.frame.tile_buffer(),
            batch: Batch::new(),
            plane: bytemuck::zeroed_box(),
            first_batch: true,
            passed: 0,
            work: Counters::default(),
            rasterised: [0; 4],
            shaded: [0; 4],
        }
    }

    pub(super) fn render(&mut self, block: usize) -> Result<()> {
        let pass = self.pass;
        let (area, list) = pass.bins.block(block);
        let draw_of = |index: u32| pass.bins.primitives[index as usize].draw as usize;
        self.batch.origin = [area.x0, area.y0].map(|v| v - v % BLOCK_SIZE);
        pass.frame.clear(&mut self.tile);
        let mut cycles = [0; 4];
        for run in list.chunk_by(|&a, &b| draw_of(a) == draw_of(b)) {
            let draw = &pass.draws[draw_of(run[0])];
            self.first_batch = true;
            run.iter()
                .try_for_each(|&index| self.rasterise(draw, index, area))
                .and_then(|()| self.shade(draw))
                .and_then(|()| pass.count_samples(draw, block, take(&mut self.passed)))
                .and_then(|()| self.charge_draw(draw, &mut cycles))
                .map_err(|fault| fault.in_job(draw.address.0))?;
        }
        let written = pass.frame.write_block(&self.tile, area, &mut self.plane)?;

        let mut shading = [None; 4];
        for y in (area.y0..area.y1).step_by(TILE_SIZE as usize) {
            for x in (area.x0..area.x1).step_by(TILE_SIZE as usize) {
                let tile = tile_index(place_of(x, y));
                shading[tile] = Some(cycles[tile]);
            }
        }
        let tiles = pass.shading[block].get_or_init(|| shading).iter().flatten().count() as u64;
        pass.context.meter.charge(Counters { tiles, ..written })
    }

    /// Shares a draw's cycles among the block's tiles, by their quads. A core starts a thread a
    /// cycle at most, and rasterises and tests a quad a cycle.
    fn charge_draw(&mut self, draw: &DrawState<'m>, cycles: &mut [u64; 4]) -> Result<()> {
        let (work, context) = (take(&mut self.work), self.pass.context);
        let (rasterised, shaded) = (take(&mut self.rasterised), take(&mut self.shaded));
        let resident = context.chip.gpu.max_threads(draw.state.properties.work_register_count());
        let all = timing::core_cycles(context.chip.gpu, work.fragment_bundles, resident.into());
        let (all, quads) = (all.max(work.fragments), shaded.iter().sum::<u64>().max(1));
        if let Some(shader) = &draw.shader {
            let cycles_a_microsecond = context.chip.megahertz * context.chip.cores();
            let time = 1000 * all / u64::from(cycles_a_microsecond);
            profile::note(shader.name(), work.fragment_bundles, time);
        }
        for (tile, cycles) in cycles.iter_mut().enumerate() {
            *cycles += (all * shaded[tile]).div_ceil(quads).max(rasterised[tile]);
        }
        context.meter.charge(work)
    }

    fn rasterise(&mut self, draw: &DrawState<'m>, primitive: u32, block: Rect) -> Result<()> {
        let shape = &self.pass.bins.primitives[primitive as usize].shape;
        let area = shape.bounds.intersect(block);
        let cover = |sample: usize| match draw.sample_mask >> sample & 1 {
            0 => Rows::default(),
            _ => shape.cover(area, self.pass.sample_position(draw, sample)),
        };
        let quad = Quad { primitive, ..Quad::default() };
        if let Some(positions) = draw.fine_coverage.filter(|_| draw.sample_mask != 0) {
            let layers = positions.iter().map(|&within| shape.cover(area, within));
            let any =
                layers.fold(Rows::default(), |any, rows| std::array::from_fn(|y| any[y] | rows[y]));
            return self.add_quads(draw, quad, area, &[any]);
        }
        if self.pass.frame.samples == 1 {
            return self.add_quads(draw, quad, area, &[cover(0)]);
        }
        let covered: [Rows; MAX_SAMPLES] = std::array::from_fn(cover);
        if !draw.per_sample {
            return self.add_quads(draw, quad, area, &covered);
        }
        (0..MAX_SAMPLES).try_for_each(|sample| {
            self.add_quads(draw, Quad { sample: sample as u8, ..quad }, area, &[covered[sample]])
        })
    }

    /// Adds a quad like `template` wherever one of `N` samples, from the template's on, is covered.
    fn add_quads<const N: usize>(
        &mut self,
        draw: &DrawState<'m>,
        template: Quad,
        area: Rect,
        covered: &[Rows; N],
    ) -> Result<()> {
        let primitive = &self.pass.bins.primitives[template.primitive as usize];
        let tests_first = primitive.needs_depth_clip || draw.timing != TestTiming::Late;
        let first_sample = usize::from(template.sample);
        for row in area.y0 % BLOCK_SIZE / 2..=(area.y1 - 1) % BLOCK_SIZE / 2 {
            let pairs = covered.each_ref().map(|rows| rows.as_chunks::<2>().0[row as usize]);
            let any = pairs.iter().fold(0, |any, [upper, lower]| any | upper | lower);
            for x in lanes_of(((any | any >> 1) & 0x5555_5555).into()) {
                let place = (row * QUADS_ACROSS) as u8 + x as u8 / 2;
                let mut corners =
                    pairs.map(|[upper, lower]| (upper >> x & 3 | (lower >> x & 3) << 2) as u8);
                // A thread that shades a whole pixel claims all of it.
                let claim =
                    u16::from(corners.iter().fold(0, |any, c| any | c)) << (4 * first_sample);
                if !self.batch.has_room(place, claim) {
                    self.shade(draw)?;
                }
                self.rasterised[tile_index(place)] += 1;
                let mut coverage = 0;
                for (sample, corners) in (first_sample..).zip(&mut corners) {
                    if tests_first && *corners != 0 {
                        *corners = self.test_early(draw, primitive, place, sample, *corners);
                    }
                    coverage |= u16::from(*corners) << (4 * sample);
                }
                if coverage != 0 && draw.shader.is_some() {
                    self.shaded[tile_index(place)] += 1;
                    self.batch.push(Quad { place, coverage, ..template }, claim);
                }
            }
        }
        Ok(())
    }

    /// Clips one sample of a quad and runs what tests come before shading. Gives what is left.
    #[inline]
    fn test_early(
        &mut self,
        draw: &DrawState<'m>,
        primitive: &Primitive,
        place: u8,
        sample: usize,
        mut corners: Corners,
    ) -> Corners {
        let (tests, tile, index) = (&draw.tests, &mut self.tile, quad_index(place, sample));
        if primitive.needs_depth_clip || tests.can_fail() || tests.can_write() {
            let position = self.batch.position(place, self.pass.sample_position(draw, sample));
            let depths = primitive.depths(position);
            if primitive.needs_depth_clip {
                corners &= tests.clip(depths);
            }
            let depths = tests.interpolated(depths, primitive.depth_bias);
            match draw.timing {
                TestTiming::Early => {
                    if tests.can_write() {
                        tile.depth_stencil_dirty |= tile_of(place);
                    }
                    let incoming = Incoming { depths, references: None, front: primitive.front };
                    corners = tests.run(
                        &incoming,
                        corners,
                        &mut tile.depth[index],
                        &mut tile.stencil[index],
                    );
                }
                TestTiming::LateWithEarlyKill => {
                    corners &= tests.compare(depths, tile.depth[index])
                }
                TestTiming::Late => {}
            }
        }
        if draw.timing == TestTiming::Early && draw.counts_samples {
            self.passed += u64::from(corners.count_ones());
        }
        corners
    }

    fn shade(&mut self, draw: &DrawState<'m>) -> Result<()> {
        if let Some(shader) = draw.shader.as_ref().filter(|_| !self.batch.quads().is_empty()) {
            // Every draw meets a busy tile buffer now and then, and has to retry its writeouts.
            let contended = take(&mut self.first_batch);
            let mut threads = Threads::new(self.pass, draw, shader, &self.batch, &mut self.tile);
            self.passed += threads.run(contended, &mut self.work)?;
            self.batch.clear();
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
