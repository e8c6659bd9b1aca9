//! The units around a batch of fragment threads: varyings, the late tests and the tile buffer.

use embla_hw::desc::CompareFunc;

use super::batch::{Batch, corner_words, corners_in};
use super::blend::FixedBlend;
use super::colour::{ColourFormat, Conversion, saturate};
use super::combinations::note_tile_load;
use super::depth_stencil::{Incoming, passing};
use super::draw::{Blender, DrawState, TestTiming, exports_depth};
use super::framebuffer::MAX_SAMPLES;
use super::pass::Pass;
use super::tile::{TileBuffer, quad_index};
use super::varyings::Interpolator;
use crate::counters::Counters;
use crate::fault::{Fault, Result, known, require};
use crate::planted::{self, Defect};
use crate::shader::{
    Counts, Images, Interpolation, Io, LANES, Launch, Mask, POISON, Quads, Row, Slot, TileRead,
    TileTarget, Vec4, Writeout, lanes_of,
};
use crate::stage::Shader;
use crate::usage;

pub(super) struct Threads<'a, 'm> {
    pass: &'a Pass<'m>,
    draw: &'a DrawState<'m>,
    shader: &'a Shader<'m>,
    batch: &'a Batch,
    tile: &'a mut TileBuffer,
    interpolator: Interpolator<'a, 'm>,
    /// For each sample, the lanes in which it is covered and has failed no test.
    live: [Mask; MAX_SAMPLES],
    /// The lanes whose late tests are still to run.
    untested: Mask,
    passed: u64,
    /// The target whose blend shader is running.
    blending: Option<usize>,
    blend_bundles: Counts,
}

impl<'a, 'm> Threads<'a, 'm> {
    pub(super) fn new(
        pass: &'a Pass<'m>,
        draw: &'a DrawState<'m>,
        shader: &'a Shader<'m>,
        batch: &'a Batch,
        tile: &'a mut TileBuffer,
    ) -> Self {
        let mut live = [0; MAX_SAMPLES];
        for (sample, lanes) in live[..pass.frame.samples].iter_mut().enumerate() {
            *lanes = batch
                .slots
                .iter()
                .rev()
                .fold(0, |lanes, quad| lanes << 4 | Mask::from(quad.corners(sample)));
        }
        let interpolator = Interpolator::new(pass, draw, batch);
        let (untested, passed, blending, blend_bundles) = (0, 0, None, Counts::default());
        Self {
            pass,
            draw,
            shader,
            batch,
            tile,
            interpolator,
            live,
            untested,
            passed,
            blending,
            blend_bundles,
        }
    }

    /// Runs the shader, and gives the number of samples that passed late tests.
    pub(super) fn run(&mut self, contended: bool, work: &mut Counters) -> Result<u64> {
        let covered = self.live_lanes();
        if self.draw.timing != TestTiming::Early {
            self.untested = covered;
        }
        let helpers = self.draw.state.properties.contains_barrier();

        let shaded =
            self.shader.launch().run_fragments(self, Quads { covered, helpers, contended })?;
        // A thread need not write out, as when only depth is drawn.
        self.test(self.untested & !shaded.discarded, None, None);
        work.fragments += u64::from(covered.count_ones());
        work.fragment_bundles += shaded.counts;
        work.fragment_bundles += self.blend_bundles;
        Ok(self.passed)
    }

    fn live_lanes(&self) -> Mask {
        self.live.iter().fold(0, |any, lanes| any | lanes)
    }

    /// A lane's pixel in the tile buffer.
    fn pixel(&self, lane: usize) -> usize {
        4 * usize::from(self.batch.slots[lane / 4].place) + lane % 4
    }

    /// The late depth and stencil tests, with the shader's own values if it has any.
    fn test(&mut self, lanes: Mask, depths: Option<&Row>, references: Option<&Row>) {
        self.untested &= !lanes;
        let (tests, batch, tile) = (&self.draw.tests, self.batch, &mut *self.tile);
        if tests.can_write() {
            tile.depth_stencil_dirty |= batch.tiles(lanes);
        }
        let matters = tests.can_fail() || tests.can_write();
        for (sample, live) in
            self.live.iter_mut().enumerate().filter(|(_, live)| **live & lanes != 0)
        {
            let within = self.pass.sample_position(self.draw, sample);
            for (i, quad, corners) in batch.among(if matters { *live & lanes } else { 0 }) {
                let primitive = &self.pass.bins.primitives[quad.primitive as usize];
                let of_quad = |row: &Row| row.as_chunks::<4>().0[i];
                let depths = match depths {
                    Some(depths) => tests.exported(of_quad(depths).map(f32::from_bits)),
                    None => tests.interpolated(
                        primitive.depths(batch.position(quad.place, within)),
                        primitive.depth_bias,
                    ),
                };
                let references = references.map(|row| of_quad(row).map(|value| value as u8));
                let incoming = Incoming { depths, references, front: primitive.front };
                let index = quad_index(quad.place, sample);
                let passed =
                    tests.run(&incoming, corners, &mut tile.depth[index], &mut tile.stencil[index]);
                *live ^= Mask::from(corners ^ passed) << (4 * i);
            }
            self.passed += u64::from((*live & lanes).count_ones());
        }
    }

    /// The alpha test and alpha to coverage.
    fn test_alpha(&mut self, lanes: Mask, alphas: &Row) {
        let (state, samples) = (&self.draw.state, self.pass.frame.samples as f32);
        let (func, to_coverage) =
            (state.stencil_misc.alpha_test(), state.stencil_misc.alpha_to_coverage());
        if func == CompareFunc::Always && !to_coverage {
            return;
        }
        for (i, _, corners) in self.batch.among(lanes) {
            let alphas = alphas.as_chunks::<4>().0[i].map(|bits| saturate(f32::from_bits(bits)));
            let passed = passing(func, alphas, [state.alpha_reference; 4]);
            for (sample, live) in self.live.iter_mut().enumerate() {
                let needed = if to_coverage { (sample as f32 + 0.5) / samples } else { 0.0 };
                let kept = passed & passing(CompareFunc::GreaterEqual, alphas, [needed; 4]);
                *live &= !(Mask::from(corners & !kept) << (4 * i));
            }
        }
    }

    fn test_at_writeout(&mut self, writeout: &Writeout<'_>, lanes: Mask) -> Result<()> {
        if writeout.target == Some(0) {
            self.test_alpha(lanes, &writeout.colour[3]);
        }
        let first = lanes & self.untested;
        if first != 0 {
            let (state, properties) = (&self.draw.state, self.draw.state.properties);
            let depths = writeout.depth.filter(|_| exports_depth(state));
            let references = writeout.stencil.filter(|_| properties.stencil_from_shader());
            require!(
                depths.is_some() == exports_depth(state)
                    && references.is_some() == properties.stencil_from_shader(),
                20,
                "the first writeout lacks the depth or stencil that the renderer state expects"
            );
            self.test(
                first,
                depths,
                references.filter(|_| !planted::is(Defect::StencilExportIgnored)),
            );
        }
        Ok(())
    }

    fn blend(&mut self, target: usize, blend: &FixedBlend, colour: &Vec4, lanes: Mask) {
        let (slots, quads) =
            (&self.batch.slots, self.tile.colours[target].words.as_chunks_mut::<4>().0);
        let mut new = [0; LANES];
        if !blend.reads_destination {
            new = blend.apply(colour, &new);
        }
        for (sample, live) in
            self.live.iter().map(|live| live & lanes).enumerate().filter(|&(_, live)| live != 0)
        {
            if blend.reads_destination {
                let old = slots.each_ref().map(|quad| quads[quad_index(quad.place, sample)]);
                new = blend.apply(colour, bytemuck::cast_ref(&old));
            }
            for (i, (quad, new)) in slots.iter().zip(new.as_chunks::<4>().0).enumerate() {
                let (old, chosen) =
                    (&mut quads[quad_index(quad.place, sample)], corner_words(corners_in(live, i)));
                *old = std::array::from_fn(|c| {
                    old[c] ^ (old[c] ^ new[c]) & chosen[c] & !blend.kept_bits
                });
            }
        }
    }

    fn write_raw(&mut self, target: usize, writeout: &Writeout<'_>, lanes: Mask) {
        for (sample, live) in self.live.into_iter().enumerate() {
            for lane in lanes_of(live & lanes) {
                let (pixel, bits) =
                    (self.pixel(lane), writeout.colour.each_ref().map(|row| row[lane]));
                self.tile.colours[target].set_raw(pixel, sample, writeout.chunk.into(), bits);
            }
        }
    }

    /// The quad of the tile buffer that holds a lane's own sample: its first, if it has several.
    fn own_quad(&self, lane: usize) -> usize {
        let quad = &self.batch.slots[lane / 4];
        let covered = quad.coverage >> (lane % 4) & 0x1111;
        quad_index(quad.place, covered.trailing_zeros() as usize / 4 % MAX_SAMPLES)
    }

    fn load_colour(
        &self,
        target: usize,
        read: TileRead<'_>,
        lanes: Mask,
        out: &mut Vec4,
    ) -> Result<()> {
        let Some(tile) = self.tile.colours.get(target) else {
            return Err(Fault::unknown(format!(
                "a load from target {target}, which does not exist"
            )));
        };
        match (read, tile.format) {
            (TileRead::Converted, ColourFormat::Blendable(fields)) => {
                let conversion = Conversion {
                    fields,
                    srgb: self.pass.frame.targets[target].srgb,
                    dither: false,
                };
                let words =
                    std::array::from_fn(|lane| tile.words[4 * self.own_quad(lane) + lane % 4]);
                *out = bytemuck::cast(conversion.decode(&words));
            }
            (TileRead::Converted, ColourFormat::Raw(_)) => {
                return Err(Fault::unknown("a converting load from a raw target"));
            }
            (TileRead::Raw { sample, .. }, _) => {
                let is_misread = planted::is(Defect::RawLoadsFirstTarget);
                let tile = if is_misread { &self.tile.colours[0] } else { tile };
                for lane in lanes_of(lanes) {
                    let sample = self.named_sample(sample[lane])?;
                    let words = tile.raw(self.pixel(lane), sample).chain([POISON; 3]);
                    out.iter_mut().zip(words).for_each(|(row, word)| row[lane] = word);
                }
            }
        }
        Ok(())
    }

    fn named_sample(&self, sample: u32) -> Result<usize> {
        let samples = self.pass.frame.samples;
        known!((sample as usize) < samples, "a load of sample {sample} of {samples}");
        let is_ignored = !self.draw.per_sample && planted::is(Defect::PixelsLoadFirstSample);
        Ok(if is_ignored { 0 } else { sample as usize })
    }
}

impl Io for Threads<'_, '_> {
    fn images(&self) -> &dyn Images {
        self.shader
    }

    fn load_varying(
        &mut self,
        slot: Slot,
        how: Interpolation,
        lanes: Mask,
        out: &mut Vec4,
    ) -> Result<()> {
        self.interpolator.load(self.shader.stream(slot)?, slot, how, lanes, out)
    }

    fn coverage(&mut self, out: &mut Row) -> Result<()> {
        *out = std::array::from_fn(|lane| {
            let (quad, corner) = (&self.batch.slots[lane / 4], lane as u32 % 4);
            match (quad.samples(lane % 4), self.draw.fine_coverage) {
                (1, Some(positions)) => {
                    let [x, y] = self.batch.position(quad.place, [0; 2]).map(|v| v as u32);
                    let shape = &self.pass.bins.primitives[quad.primitive as usize].shape;
                    shape.samples_in([x + corner % 2, y + corner / 2], positions)
                }
                (samples, _) => samples,
            }
        });
        Ok(())
    }

    fn sample_id(&mut self, out: &mut Row) -> Result<()> {
        *out = std::array::from_fn(|lane| self.batch.slots[lane / 4].sample.into());
        Ok(())
    }

    fn load_tile(
        &mut self,
        target: TileTarget,
        read: TileRead<'_>,
        lanes: Mask,
        out: &mut Vec4,
    ) -> Result<()> {
        note_tile_load(&self.pass.frame, self.draw, self.blending.is_some(), target, read);
        if let TileTarget::Colour(target) = target {
            return self.load_colour(target.into(), read, lanes, out);
        }
        for lane in lanes_of(lanes) {
            let (quad, corner) = (self.own_quad(lane), lane % 4);
            let value = match target {
                _ if planted::is(Defect::DepthLoadsZero) => 0,
                TileTarget::Depth => {
                    self.pass.frame.depth_format.dequantise(self.tile.depth[quad][corner]).to_bits()
                }
                _ => self.tile.stencil[quad][corner].into(),
            };
            out.iter_mut()
                .zip([value, POISON, POISON, POISON])
                .for_each(|(row, word)| row[lane] = word);
        }
        Ok(())
    }

    fn writeout(&mut self, writeout: &Writeout<'_>, lanes: Mask) -> Result<()> {
        if let Some(target) = self.blending {
            self.write_raw(target, writeout, lanes);
            return Ok(());
        }
        self.test_at_writeout(writeout, lanes)?;
        let lanes = lanes & self.live_lanes();
        let Some(target) = writeout.target.map(usize::from).filter(|_| lanes != 0) else {
            return Ok(());
        };
        match self.draw.blenders.get(target) {
            None => usage::note("writeout.beyond_the_last_target", true),
            Some(Blender::Disabled) => {}
            Some(Blender::Fixed(blend)) => {
                self.tile.colours[target].dirty |= self.batch.tiles(lanes);
                self.blend(target, blend, writeout.colour, lanes);
            }
            Some(Blender::Shader(program)) => {
                self.tile.colours[target].dirty |= self.batch.tiles(lanes);
                self.blending = Some(target);
                let launch = Launch { program, ..self.shader.launch() };
                let bundles = launch.run_blend(self, lanes, writeout.colour, writeout.second)?;
                self.blend_bundles += bundles;
                self.blending = None;
            }
        }
        Ok(())
    }
}
