//! The units around a batch of fragment threads: varyings, the late tests and the tile buffer.

use embla_hw::desc::CompareFunc;

use super::Pass;
use super::blend::FixedBlend;
use super::block::{Batch, bits_of};
use super::colour::{ColourFormat, Conversion, saturate};
use super::depth_stencil::{Incoming, passes};
use super::draw::{Blender, DrawState, TestTiming, exports_depth};
use super::tile::{TileBuffer, sample_index};
use super::varyings::Interpolator;
use crate::counters::Counters;
use crate::fault::{Fault, Result, known, require};
use crate::shader::{
    Counts, Interpolation, Io, LANES, Launch, Mask, POISON, Quads, Row, Slot, TextureRequest,
    TileRead, TileTarget, Vec4, Writeout, lanes_of,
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
    pixels: [u16; LANES],
    /// Each lane's samples that have failed no test.
    live: [u8; LANES],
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
        let (mut pixels, mut live) = ([0; LANES], [0; LANES]);
        let lanes = pixels.as_chunks_mut().0.iter_mut().zip(live.as_chunks_mut().0);
        for ((pixels, live), quad) in lanes.zip(batch.quads()) {
            *pixels = [0, 1, 2, 3].map(|corner| quad.pixel(corner) as u16);
            *live = quad.coverage;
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
            pixels,
            live,
            untested,
            passed,
            blending,
            blend_bundles,
        }
    }

    /// Runs the shader, and gives the number of samples that passed late tests.
    pub(super) fn run(mut self, work: &mut Counters) -> Result<u64> {
        let covered = self.lanes_with(!0);
        if self.draw.timing != TestTiming::Early {
            self.untested = covered;
        }
        let helpers = self.draw.state.properties.contains_barrier();
        // The first quad of a block always meets a busy tile buffer, so that every shader does.
        let contended = self.tile.colours.iter().all(|colour| colour.dirty == 0);
        let shaded =
            self.shader.launch().run_fragments(&mut self, Quads { covered, helpers, contended })?;
        // A thread need not write out, as when only depth is drawn.
        self.test(self.untested & !shaded.discarded, None, None);
        work.fragments += u64::from(covered.count_ones());
        work.fragment_bundles += shaded.counts;
        work.fragment_bundles += self.blend_bundles;
        Ok(self.passed)
    }

    /// The lanes in which any of these samples is live.
    fn lanes_with(&self, samples: u8) -> Mask {
        self.live.as_chunks::<8>().0.iter().enumerate().fold(0, |lanes, (i, bytes)| {
            const EACH: u64 = u64::MAX / 0xff;
            // Carries each byte's samples into its bit 4, then gathers those bits in the top byte.
            let any = ((u64::from_le_bytes(*bytes) & (EACH * u64::from(samples))) + EACH * 0xf)
                >> 4
                & EACH;
            lanes | (any.wrapping_mul(0x0102_0408_1020_4080) >> 56) << (8 * i)
        })
    }

    /// The late depth and stencil tests, with the shader's own values if it has any.
    fn test(&mut self, lanes: Mask, depths: Option<&Row>, references: Option<&Row>) {
        self.untested &= !lanes;
        let tests = &self.draw.tests;
        if tests.can_write() {
            self.tile.depth_stencil_dirty |= self.batch.tiles(lanes);
        }
        let trivial = !tests.can_fail() && !tests.can_write();
        for lane in lanes_of(lanes) {
            let primitive =
                &self.pass.bins.primitives[self.batch.quads[lane / 4].primitive as usize];
            let pixel = usize::from(self.pixels[lane]);
            for sample in bits_of(if trivial { 0 } else { self.live[lane] }) {
                let depth = match depths {
                    Some(depths) => tests.exported(f32::from_bits(depths[lane])),
                    None => {
                        let within = self.pass.sample_position(self.draw, sample);
                        tests.interpolated(primitive.depth(self.batch.position(pixel, within)))
                    }
                };
                let reference = references.map(|row| row[lane] as u8);
                let incoming = Incoming { depth, reference, front: primitive.front };
                let index = sample_index(pixel, sample);
                if !tests.run(incoming, &mut self.tile.depth[index], &mut self.tile.stencil[index])
                {
                    self.live[lane] &= !(1 << sample);
                }
            }
            self.passed += u64::from(self.live[lane].count_ones());
        }
    }

    /// The alpha test and alpha to coverage.
    fn test_alpha(&mut self, lanes: Mask, alphas: &Row) {
        let (state, samples) = (&self.draw.state, self.pass.frame.samples);
        let (func, to_coverage) =
            (state.stencil_misc.alpha_test(), state.stencil_misc.alpha_to_coverage());
        if func == CompareFunc::Always && !to_coverage {
            return;
        }
        for lane in lanes_of(lanes) {
            let alpha = saturate(f32::from_bits(alphas[lane]));
            if to_coverage {
                self.live[lane] &= (1 << (alpha * samples as f32 + 0.5) as u32) - 1;
            }
            if !passes(func, alpha, state.alpha_reference) {
                self.live[lane] = 0;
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
            self.test(first, depths, references);
        }
        Ok(())
    }

    fn blend(&mut self, target: usize, blend: &FixedBlend, colour: &Vec4, lanes: Mask) {
        let mut old = [0; LANES];
        let blends = blend.reads_destination();
        let mut new = if blends { old } else { blend.apply(colour, &old) };
        for sample in 0..self.pass.frame.samples {
            let lanes = lanes & self.lanes_with(1 << sample);
            let words = &mut self.tile.colours[target].words;
            let index = |lane: usize| sample_index(self.pixels[lane].into(), sample);
            if blends && lanes != 0 {
                old = std::array::from_fn(|lane| words[index(lane)]);
                new = blend.apply(colour, &old);
            }
            for lane in lanes_of(lanes) {
                let word = &mut words[index(lane)];
                *word = *word & blend.kept_bits | new[lane] & !blend.kept_bits;
            }
        }
    }

    fn write_raw(&mut self, target: usize, writeout: &Writeout<'_>, lanes: Mask) {
        let tile = &mut self.tile.colours[target];
        for lane in lanes_of(lanes) {
            let bits = writeout.colour.each_ref().map(|row| row[lane]);
            for sample in bits_of(self.live[lane]) {
                tile.set_raw(self.pixels[lane].into(), sample, writeout.chunk.into(), bits);
            }
        }
    }

    /// Where the tile buffer keeps a lane's own sample: its first, if it has several.
    fn own_sample(&self, lane: usize) -> usize {
        let coverage = self.batch.quads[lane / 4].coverage[lane % 4];
        let sample = if coverage == 0 { 0 } else { coverage.trailing_zeros() as usize };
        sample_index(self.pixels[lane].into(), sample)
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
                let words = std::array::from_fn(|lane| tile.words[self.own_sample(lane)]);
                *out = bytemuck::cast(conversion.decode(&words));
            }
            (TileRead::Converted, ColourFormat::Raw(_)) => {
                return Err(Fault::unknown("a converting load from a raw target"));
            }
            (TileRead::Raw { sample }, _) => {
                for lane in lanes_of(lanes) {
                    let sample = self.named_sample(sample[lane])?;
                    let words = tile.raw(self.pixels[lane].into(), sample).chain([POISON; 3]);
                    out.iter_mut().zip(words).for_each(|(row, word)| row[lane] = word);
                }
            }
        }
        Ok(())
    }

    fn named_sample(&self, sample: u32) -> Result<usize> {
        let samples = self.pass.frame.samples;
        known!((sample as usize) < samples, "a load of sample {sample} of {samples}");
        Ok(sample as usize)
    }
}

impl Io for Threads<'_, '_> {
    fn texture(&mut self, request: &TextureRequest<'_>, lanes: Mask, out: &mut Vec4) -> Result<()> {
        self.shader.textures.sample(request, lanes, out)
    }

    fn load_image(&mut self, slot: Slot, at: &[Row; 3], lanes: Mask, out: &mut Vec4) -> Result<()> {
        self.shader.stream(slot)?.load_texels(slot.ty, at, lanes, out)
    }

    fn store_image(&mut self, slot: Slot, at: &[Row; 3], lanes: Mask, value: &Vec4) -> Result<()> {
        self.shader.stream(slot)?.store_texels(slot.ty, at, lanes, value)
    }

    fn image_address(
        &mut self,
        slot: Slot,
        at: &[Row; 3],
        lanes: Mask,
        out: &mut Vec4,
    ) -> Result<()> {
        self.shader.stream(slot)?.texel_addresses(at, lanes, out)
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
        *out = std::array::from_fn(|lane| self.batch.quads[lane / 4].coverage[lane % 4].into());
        Ok(())
    }

    fn sample_id(&mut self, out: &mut Row) -> Result<()> {
        *out = std::array::from_fn(|lane| self.batch.quads[lane / 4].sample.into());
        Ok(())
    }

    fn load_tile(
        &mut self,
        target: TileTarget,
        read: TileRead<'_>,
        lanes: Mask,
        out: &mut Vec4,
    ) -> Result<()> {
        if let TileTarget::Colour(target) = target {
            return self.load_colour(target.into(), read, lanes, out);
        }
        for lane in lanes_of(lanes) {
            let index = self.own_sample(lane);
            let value = match target {
                TileTarget::Depth => {
                    self.pass.frame.depth_format.dequantise(self.tile.depth[index]).to_bits()
                }
                _ => self.tile.stencil[index].into(),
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
        let lanes = lanes & self.lanes_with(!0);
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
