//! Whole frames, each described once and drawn by an engine for each API.

mod geometry;
pub(crate) mod kinds;
pub(crate) mod shaders;
pub(crate) mod uniforms;

use std::ops::Range;

use anyhow::{Result, ensure};
use embla_tests::corpus::Texture;
use embla_tests::{Picture, vk};

pub(crate) use self::geometry::{ATTRIBUTES, Geometry, Vertex};
use self::uniforms::Object;
use crate::measure::{Counters, count_instructions, mark_log};

/// How many frames an engine submits before it waits for the oldest. Each has its own screen image
/// and its own uniforms.
pub(crate) const IN_FLIGHT: usize = 2;
const FIRST_FRAMES: usize = 4;
const SETTLED_FRAMES: usize = 4;

/// The index in [`Frame::images`] of the image that would be presented.
pub(crate) const SCREEN: usize = 0;
pub(crate) const CLEAR_COLOR: [f32; 4] = [0.2, 0.4, 0.6, 1.0];
pub(crate) const BLEND_CONSTANT: f32 = 0.4;
pub(crate) const G_BUFFER: [vk::Format; 2] = [vk::Format::R8G8B8A8_UNORM; 2];

pub(crate) struct Frame {
    pub(crate) habits: Habits,
    /// Whether each frame repeats the last. Otherwise the camera and the sun move.
    pub(crate) is_still: bool,
    /// An image without texels is the target of a pass.
    pub(crate) images: Vec<Texture>,
    pub(crate) geometry: Geometry,
    pub(crate) objects: Vec<Object>,
    pub(crate) passes: Vec<Pass>,
}

/// Ways of using Vulkan that change no pixel, and that OpenGL ES leaves to its driver.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Habits {
    pub(crate) robust_buffer_access: bool,
    /// The feature is enabled, but no sampler uses it.
    pub(crate) anisotropy: bool,
    /// Vertices and indices lie in memory that stays mapped.
    pub(crate) mapped_geometry: bool,
    /// A copy brings each frame's uniforms to the memory that also has the geometry.
    pub(crate) copied_uniforms: bool,
    /// A barrier names every shader stage, and a semaphore holds back every stage.
    pub(crate) coarse_barriers: bool,
}

/// A pass clears all of its attachments, and keeps only its target.
pub(crate) struct Pass {
    /// The index of a colour or a depth image.
    pub(crate) target: usize,
    /// Several samples are resolved to the target.
    pub(crate) samples: u32,
    pub(crate) has_depth_buffer: bool,
    pub(crate) batches: Vec<Batch>,
    /// With this, the other batches fill a [`G_BUFFER`], which this one reads at its own pixel.
    pub(crate) lighting: Option<Batch>,
}

/// Draws that share a pipeline.
pub(crate) struct Batch {
    pub(crate) vertex: String,
    pub(crate) fragment: String,
    pub(crate) blend: Blend,
    /// Whether back faces are culled and depth is tested. Opaque draws then write depth too.
    pub(crate) is_solid: bool,
    pub(crate) draws: Vec<Draw>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blend {
    Opaque,
    Alpha,
    /// Mixes by [`BLEND_CONSTANT`].
    Constant,
}

#[derive(Clone)]
pub(crate) struct Draw {
    pub(crate) indices: Range<u32>,
    pub(crate) object: usize,
    pub(crate) textures: [usize; 2],
    /// Left, top, width and height.
    pub(crate) scissor: Option<[u32; 4]>,
}

/// Remembers a piece of state, so that an engine sets only what changes.
pub(crate) struct Bound<T>(Option<T>);

impl<T: Copy + PartialEq> Bound<T> {
    pub(crate) const UNKNOWN: Self = Self(None);

    pub(crate) fn changes_to(&mut self, value: T) -> bool {
        self.0.replace(value) != Some(value)
    }
}

pub(crate) trait Engine {
    /// Waits for the frame that is [`IN_FLIGHT`] before this one, and then submits this one.
    fn draw(&mut self, number: usize) -> Result<()>;

    /// Waits for every frame.
    fn finish(&mut self) -> Result<()>;

    /// The screen of a finished frame. No frame may follow, and each screen is read once.
    fn picture(&self, number: usize) -> Result<Picture>;
}

fn draw_and_finish(engine: &mut impl Engine, mut numbers: Range<usize>) -> Result<()> {
    numbers.try_for_each(|number| engine.draw(number))?;
    engine.finish()
}

const SETTLED: Range<usize> = FIRST_FRAMES..FIRST_FRAMES + SETTLED_FRAMES;

/// Gives the model's figures by name, and the last picture.
pub(crate) fn measure(
    name: &str,
    frame: &Frame,
    engine: &mut impl Engine,
) -> Result<([(&'static str, u64); 9], Picture)> {
    // The model does not know frames, so each of the first is finished before the next.
    let mut most_submits = 0;
    for number in 0..FIRST_FRAMES {
        let counters = Counters::try_of(|| draw_and_finish(engine, number..number + 1))?;
        most_submits = most_submits.max(counters.chains());
    }
    let settled =
        mark_log(name, SETTLED_FRAMES, || Counters::try_of(|| draw_and_finish(engine, SETTLED)))?;
    let each = |total: u64| total.div_ceil(SETTLED_FRAMES as u64);
    let figures = [
        ("submits", each(settled.chains())),
        ("first submits", most_submits),
        ("drains", settled.drains()?),
        ("bundles", each(settled.bundles()?)),
        ("bytes", each(settled.bytes()?)),
        ("written bytes", each(settled.sum("written_bytes")?)),
        ("tiles", each(settled.sum("tiles")?)),
        ("written tiles", each(settled.sum("tiles_written")?)),
        ("microseconds", each(settled.span()?.as_micros() as u64)),
    ];
    // A picture that stood still by accident would be spared its writes.
    let (earlier, last) = (engine.picture(SETTLED.end - 2)?, engine.picture(SETTLED.end - 1)?);
    let repeats = earlier.pixels == last.pixels;
    ensure!(repeats == frame.is_still, "{name} {}", if repeats { "stands still" } else { "moves" });
    Ok((figures, last))
}

/// The bundles of the second frame, which has the first one's variants and needs no others.
pub(crate) fn bundles(engine: &mut impl Engine) -> Result<u64> {
    draw_and_finish(engine, 0..1)?;
    Counters::try_of(|| draw_and_finish(engine, 1..2))?.bundles()
}

/// Has callgrind count the instructions of the settled frames.
pub(crate) fn count(name: &str, engine: &mut impl Engine) -> Result<()> {
    draw_and_finish(engine, 0..FIRST_FRAMES)?;
    count_instructions(format!("{name}\t{SETTLED_FRAMES}"), || draw_and_finish(engine, SETTLED))
}
