//! What the specification says that a case leaves, computed without any of Embla's code.
//!
//! Where a device has freedom in precision, a value is an interval. Where it has freedom in a
//! choice, such as whether an edge covers a sample, the case is refused as [`Ambiguous`].

mod blend;
mod depth_stencil;
mod fragment;
mod front;
mod raster;

use std::array;

use ash::vk;

use self::fragment::Fragment;
use self::raster::{Primitive, Sample};
use super::case::{BACKGROUND, Case, DEPTH, Draw, Formats, Frame, Pass, Rect, SLOTS, Step};
use super::format::{Format, SINGLE};
use super::interval::Interval;
use super::outcome::{Expected, noise_seed};

type Color = [Interval; 4];

/// Vulkan allows more than one result for a primitive.
pub(super) struct Ambiguous {
    /// The place of its last vertex in the draw.
    pub vertex: usize,
}

/// A failure names the pass and the step.
pub(super) fn expect(case: &Case) -> Result<Expected, ((usize, usize), Ambiguous)> {
    let (frame, formats) = (&case.frame, case.frame.formats());
    let start = |slot: usize, samples: usize| match formats[slot] {
        None => Vec::new(),
        Some(format) if samples > 1 => {
            vec![cleared(&format, BACKGROUND); samples * frame.pixel_count()]
        }
        Some(format) => {
            let noise = format.noise(noise_seed(slot), frame.pixel_count());
            noise.chunks(format.bytes).map(|it| format.decode(it).map(Interval::exactly)).collect()
        }
    };
    let expected = Expected {
        images: array::from_fn(|slot| start(slot, frame.samples)),
        resolved: array::from_fn(|slot| match case.resolves(slot) {
            true => start(slot, 1),
            false => Vec::new(),
        }),
        marks: vec![Interval::ZERO; frame.pixel_count()],
        counts: Vec::new(),
        captures: Vec::new(),
    };
    let mut device = Device { frame, attached: frame.attached(), expected, passed: 0 };
    for (nth, pass) in case.passes.iter().enumerate() {
        device.pass(pass).map_err(|(step, ambiguous)| ((nth, step), ambiguous))?;
    }
    let captures = case.draws().filter(|draw| draw.front.captures).map(front::capture).collect();
    Ok(Expected { captures, ..device.expected })
}

/// The part of [`expect`]'s refusals that needs no attachments.
pub(super) fn check_coverage(draw: &Draw, frame: &Frame, area: Rect) -> Result<(), Ambiguous> {
    raster::primitives(draw, frame, area).map(drop)
}

fn cleared(format: &Format, fractions: [f32; 4]) -> Color {
    let value = format.clear_value(fractions);
    let mut codes = [Interval::ZERO; 4];
    format.channels().for_each(|it| codes[it] = format.store(it, Interval::exactly(value[it])));
    codes
}

struct Device<'a> {
    frame: &'a Frame,
    attached: Formats,
    expected: Expected,
    /// The samples that have passed every test in this pass.
    passed: u64,
}

impl Device<'_> {
    fn pass(&mut self, pass: &Pass) -> Result<(), (usize, Ambiguous)> {
        let area = pass.area(self.frame);
        for (slot, attachment) in pass.attachments.iter().enumerate() {
            match attachment.load {
                vk::AttachmentLoadOp::CLEAR => {
                    self.fill(slot, (area, None), Some(attachment.clear))
                }
                vk::AttachmentLoadOp::DONT_CARE => self.fill(slot, (area, None), None),
                _ => {}
            }
        }
        self.passed = 0;
        for (nth, step) in pass.steps.iter().enumerate() {
            match step {
                &Step::Clear { slot, rect, layer, value } => {
                    self.fill(slot, (rect, layer), Some(value))
                }
                Step::Draw(draw) => self.draw(draw, area).map_err(|it| (nth, it))?,
            }
        }
        self.expected.counts.extend(pass.scope.occlusion_query.then_some(self.passed));
        for slot in 0..SLOTS {
            if pass.attachments[slot].resolve {
                self.resolve(slot, area);
            }
            if pass.attachments[slot].store == vk::AttachmentStoreOp::DONT_CARE {
                self.fill(slot, (area, None), None);
            }
        }
        Ok(())
    }

    /// Clears, or makes undefined.
    fn fill(&mut self, slot: usize, (rect, layer): (Rect, Option<u32>), value: Option<[f32; 4]>) {
        let Some(format) = &self.attached[slot] else { return };
        let codes = value.map_or([Interval::UNDEFINED; 4], |value| cleared(format, value));
        let samples = self.frame.samples;
        for pixel in self.frame.pixel_numbers(rect, layer) {
            self.expected.images[slot][pixel * samples..][..samples].fill(codes);
        }
    }

    fn resolve(&mut self, slot: usize, area: Rect) {
        let Some(format) = &self.attached[slot] else { return };
        let count = self.frame.samples;
        for pixel in self.frame.pixel_numbers(area, None) {
            let samples = &self.expected.images[slot][pixel * count..][..count];
            let resolved = &mut self.expected.resolved[slot][pixel];
            *resolved = samples[0];
            if slot >= DEPTH || format.is_integer() {
                continue;
            }
            for channel in format.channels() {
                let values = samples.iter().map(|sample| format.load(channel, sample[channel]));
                let sum = values.fold(Interval::ZERO, |sum, it| (sum + it).rounded(SINGLE));
                resolved[channel] = match sum.is_undefined() {
                    true => Interval::UNDEFINED,
                    false => format.store(channel, sum.map(|it| it / count as f64)),
                };
            }
        }
    }

    fn draw(&mut self, draw: &Draw, area: Rect) -> Result<(), Ambiguous> {
        for primitive in raster::primitives(draw, self.frame, area)? {
            for sample in primitive.samples() {
                let drawn = self.sample(draw, &primitive, sample);
                drawn.ok_or(Ambiguous { vertex: primitive.last_vertex })?;
            }
        }
        Ok(())
    }

    /// The fragment operations. `None` if their result is ambiguous.
    fn sample(&mut self, draw: &Draw, primitive: &Primitive, sample: Sample) -> Option<()> {
        let fragment = Fragment::new(draw, primitive, sample);
        let (early, kept) = (draw.shaders.early_tests, fragment.is_kept());
        let in_mask = draw.fixed.sample_mask >> sample.index & 1 == 1;
        let [pixel, in_layer] =
            [0, primitive.layer].map(|it| self.frame.pixel_number(sample.pixel, it));
        let at = in_layer * self.frame.samples + sample.index;
        let passes = in_mask && (kept || early) && self.test(draw, &fragment, at)?;
        if fragment.stores() {
            // A device may or may not shade what the pipeline's mask has left no sample of.
            let mark = match (in_mask, passes || !early) {
                (false, _) => Interval::ZERO.hull(Interval::ONE),
                (true, is_shaded) => Interval::exactly(is_shaded.into()),
            };
            self.expected.marks[pixel] = self.expected.marks[pixel].max(mark);
        }
        if !(passes && kept) {
            return Some(());
        }
        self.passed += 1;
        let color = fragment.color();
        for (slot, format) in self.attached[..DEPTH].iter().enumerate() {
            let Some(format) = format else { continue };
            let output = fragment.output(color, slot, format);
            blend::write(draw, slot, format, &output, &mut self.expected.images[slot][at]);
        }
        Some(())
    }
}
