//! The kinds of frame.

use std::array;
use std::ops::Range;

use anyhow::{Context, Result};
use embla_tests::corpus::Texture;
use embla_tests::{ImageDesc, vk};

use super::shaders::{self, SURFACE, TEXTURED};
use super::{Batch, Blend, Draw, Frame, Habits, Pass, SCREEN, uniforms};

const SIZE: [u32; 2] = [1280, 720];
const RGBA8: vk::Format = vk::Format::R8G8B8A8_UNORM;
const RGBA16F: vk::Format = vk::Format::R16G16B16A16_SFLOAT;
/// The indices of the two textures that every frame has.
const PATTERNS: [usize; 2] = [1, 2];

const PLAIN: Habits = Habits {
    robust_buffer_access: false,
    anisotropy: false,
    mapped_geometry: false,
    copied_uniforms: false,
    coarse_barriers: false,
};
const WGPU: Habits = Habits {
    robust_buffer_access: true,
    anisotropy: true,
    copied_uniforms: true,
    coarse_barriers: true,
    ..PLAIN
};

/// A name, and the function that adds the passes.
type Kind = (&'static str, Habits, fn(&mut Frame));

const KINDS: [Kind; 15] = [
    ("meshes", PLAIN, meshes),
    ("mapped-indices", Habits { mapped_geometry: true, ..PLAIN }, small_meshes),
    ("lights", PLAIN, lights),
    ("lights-robust", Habits { robust_buffer_access: true, ..PLAIN }, lights),
    ("bloom", PLAIN, bloom),
    ("subpasses", PLAIN, subpasses),
    ("interface", PLAIN, interface),
    ("interface-anisotropy", Habits { anisotropy: true, ..PLAIN }, interface),
    ("blend-constant", PLAIN, blend_constant),
    ("half-blend", PLAIN, |frame| half_blend(frame, 1)),
    ("half-blend-4x", PLAIN, |frame| half_blend(frame, 4)),
    ("copied-uniforms", Habits { copied_uniforms: true, ..PLAIN }, meshes),
    ("bloom-wgpu", WGPU, bloom),
    ("ubershader", PLAIN, ubershader),
    ("unchanged", PLAIN, unchanged),
];

/// The frames with these names, or all if there are none.
pub(crate) fn chosen(names: &[String]) -> Result<Vec<(&'static str, Frame)>> {
    let build = |&(name, habits, add_passes): &Kind| {
        let mut frame = Frame::new(habits);
        add_passes(&mut frame);
        (name, frame)
    };
    let find = |name: &String| {
        let known = || KINDS.map(|kind| kind.0).join(", ");
        let kind = KINDS.iter().find(|kind| kind.0 == name);
        kind.map(build).with_context(|| format!("{name:?} is none of the frames: {}", known()))
    };
    if names.is_empty() {
        Ok(KINDS.iter().map(build).collect())
    } else {
        names.iter().map(find).collect()
    }
}

fn meshes(frame: &mut Frame) {
    let draws = frame.landscape();
    frame.pass(SCREEN, vec![solid(shaders::SUNLIT, draws)]);
}

fn unchanged(frame: &mut Frame) {
    meshes(frame);
    frame.is_still = true;
}

/// No two draws share their indices.
fn small_meshes(frame: &mut Frame) {
    let mut draws = frame.field([40, 25], 0.14, |frame| frame.geometry.sphere(6));
    draws.push(frame.floor());
    frame.pass(SCREEN, vec![solid(shaders::SUNLIT, draws)]);
}

fn lights(frame: &mut Frame) {
    let draws = frame.landscape();
    frame.pass(SCREEN, vec![solid(shaders::LAMPLIT, draws)]);
}

/// A shadow map, the lit scene, four blurs down and three up, and a tone map.
fn bloom(frame: &mut Frame) {
    let mut draws = frame.landscape();
    let shadow = frame.image(vk::Format::D16_UNORM, [1024; 2]);
    let (vertex, fragment) =
        (shaders::vertex(shaders::CASTER), shaders::fragment(&[shaders::NOTHING]));
    let casters =
        Batch { vertex, fragment, blend: Blend::Opaque, is_solid: true, draws: draws.clone() };
    frame.pass(shadow, vec![casters]).has_depth_buffer = false;

    let scene = frame.image(RGBA16F, SIZE);
    draws.iter_mut().for_each(|draw| draw.textures[1] = shadow);
    frame.pass(scene, vec![solid(shaders::SHADOWED, draws)]);

    let mut blurred = scene;
    for level in [1, 2, 3, 4, 3, 2, 1] {
        let size = SIZE.map(|side| side >> level);
        let ([x, y], threshold) =
            (size.map(|side| 0.5 / side as f32), if blurred == scene { 0.6 } else { 0.0 });
        let (draw, target) =
            (frame.cover([blurred; 2], [x, y, threshold, 0.25]), frame.image(RGBA16F, size));
        frame.pass(target, vec![flat(shaders::BLUR, Blend::Opaque, vec![draw])]);
        blurred = target;
    }
    let draw = frame.cover([scene, blurred], [1.0; 4]);
    frame.pass(SCREEN, vec![flat(shaders::BLOOM_AND_TONE_MAP, Blend::Opaque, vec![draw])]);
}

fn subpasses(frame: &mut Frame) {
    let (draws, cover) = (frame.landscape(), frame.cover(PATTERNS, [1.0; 4]));
    let fragment = shaders::fragment(&[shaders::LIGHT_G_BUFFER]);
    let lighting = Batch { fragment, ..flat("", Blend::Opaque, vec![cover]) };
    frame.pass(SCREEN, vec![solid(shaders::FILL_G_BUFFER, draws)]).lighting = Some(lighting);
}

/// As a toolkit draws: 480 widgets, each with its own scissor, from two atlases.
fn interface(frame: &mut Frame) {
    let ([columns, rows], object) = ([24, 20], frame.object([0.0; 3], 1.0, [1.0, 1.0, 1.0, 0.8]));
    let [width, height] = [SIZE[0] / columns, SIZE[1] / rows];
    let widget = |nth: u32| {
        let [left, top] = [nth % columns * width, nth / columns * height];
        let clip = |pixels: u32, axis: usize| 2.0 * pixels as f32 / SIZE[axis] as f32;
        let outline = [clip(left, 0) - 1.0, clip(top, 1) - 1.0, clip(64, 0), clip(64, 1)];
        Draw {
            indices: frame.geometry.rectangle(outline),
            object,
            textures: [PATTERNS[nth as usize / 3 % 2], PATTERNS[0]],
            scissor: Some([left + 2, top + 2, width - 4, height - 4]),
        }
    };
    let draws = (0..columns * rows).map(widget).collect();
    frame.pass(SCREEN, vec![flat(shaders::PANEL, Blend::Alpha, draws)]);
}

/// Two pictures fade into each other.
fn blend_constant(frame: &mut Frame) {
    let layers = [(0, Blend::Opaque), (1, Blend::Constant)].map(|(nth, blend)| {
        flat(shaders::PANEL, blend, vec![frame.cover([PATTERNS[nth]; 2], tint(nth as u32))])
    });
    frame.pass(SCREEN, layers.into());
}

/// Translucent spheres over a floor, in 16-bit floats, and then a tone map.
fn half_blend(frame: &mut Frame, samples: u32) {
    let (scene, sphere) = (frame.image(RGBA16F, SIZE), frame.geometry.sphere(16));
    let floor = solid(shaders::SUNLIT, vec![frame.floor()]);
    let spheres = solid(shaders::SUNLIT, frame.field([6, 5], 0.9, |_| sphere.clone()));
    frame.pass(scene, vec![floor, Batch { blend: Blend::Alpha, ..spheres }]).samples = samples;
    let draw = frame.cover([scene; 2], [1.0; 4]);
    frame.pass(SCREEN, vec![flat(shaders::TONE_MAP, Blend::Opaque, vec![draw])]);
}

fn ubershader(frame: &mut Frame) {
    let draws = frame.field([2, 2], 1.2, |frame| frame.geometry.sphere(16));
    frame.pass(SCREEN, vec![solid(&shaders::ubershader(40), draws)]);
}

fn solid(main: &str, draws: Vec<Draw>) -> Batch {
    let (vertex, fragment) =
        (shaders::vertex(shaders::MESH), shaders::fragment(&[TEXTURED, SURFACE, main]));
    Batch { vertex, fragment, blend: Blend::Opaque, is_solid: true, draws }
}

fn flat(main: &str, blend: Blend, draws: Vec<Draw>) -> Batch {
    let (vertex, fragment) = (shaders::vertex(shaders::FLAT), shaders::fragment(&[TEXTURED, main]));
    Batch { vertex, fragment, blend, is_solid: false, draws }
}

pub(crate) fn tint(nth: u32) -> [f32; 4] {
    let channel = |step: u32| 0.4 + 0.1 * (nth * step % 7) as f32;
    [channel(2), channel(3), 1.4 - channel(5), 0.6]
}

pub(crate) fn patterns() -> [Texture; 2] {
    [19.0, 7.0].map(pattern)
}

/// Soft waves with all their mip levels. Sharp edges would show how each driver rounds a level.
fn pattern(waves: f32) -> Texture {
    const LEVELS: u32 = 9;
    let level = |level: u32| {
        let side = 1 << (LEVELS - 1 - level);
        let wave = |at: u32| ((at as f32 + 0.5) / side as f32 * waves).sin();
        let texel = |nth: u32| -> [u8; 4] {
            let shade = (200.0 + 55.0 * wave(nth % side) * wave(nth / side)) as u8;
            array::from_fn(|channel| if channel == 3 { 255 } else { shade })
        };
        (0..side * side).flat_map(texel).collect()
    };
    let side = 1 << (LEVELS - 1);
    let desc = ImageDesc { levels: LEVELS, ..ImageDesc::plain(RGBA8, side, side) };
    Texture { desc, levels: (0..LEVELS).map(level).collect() }
}

impl Frame {
    fn new(habits: Habits) -> Self {
        let (images, geometry, objects, passes) = Default::default();
        let mut frame = Self { habits, is_still: false, images, geometry, objects, passes };
        frame.image(RGBA8, SIZE);
        frame.images.extend(patterns());
        frame
    }

    fn image(&mut self, format: vk::Format, [width, height]: [u32; 2]) -> usize {
        self.images
            .push(Texture { desc: ImageDesc::plain(format, width, height), levels: Vec::new() });
        self.images.len() - 1
    }

    fn object(&mut self, place: [f32; 3], size: f32, tint: [f32; 4]) -> usize {
        self.objects.push(uniforms::object(place, size, tint));
        self.objects.len() - 1
    }

    fn pass(&mut self, target: usize, batches: Vec<Batch>) -> &mut Pass {
        let has_depth_buffer = batches.iter().any(|batch| batch.is_solid);
        self.passes.push_mut(Pass { target, samples: 1, has_depth_buffer, batches, lighting: None })
    }

    fn cover(&mut self, textures: [usize; 2], tint: [f32; 4]) -> Draw {
        let object = self.object([0.0; 3], 1.0, tint);
        Draw { indices: self.geometry.cover(), object, textures, scissor: None }
    }

    fn floor(&mut self) -> Draw {
        let object = self.object([0.0; 3], 7.0, [0.8, 0.8, 0.7, 1.0]);
        Draw { indices: self.geometry.floor(), object, textures: PATTERNS, scissor: None }
    }

    /// Rows of meshes on the floor, sorted by their textures.
    fn field(
        &mut self,
        [columns, rows]: [u32; 2],
        size: f32,
        mut mesh: impl FnMut(&mut Self) -> Range<u32>,
    ) -> Vec<Draw> {
        let spread = |nth: u32, all: u32| 12.0 * ((nth as f32 + 0.5) / all as f32 - 0.5);
        let draw = |nth: u32| {
            let place = [spread(nth % columns, columns), size, spread(nth / columns, rows)];
            let textures = [PATTERNS[(2 * nth / (columns * rows)) as usize], PATTERNS[0]];
            Draw {
                indices: mesh(self),
                object: self.object(place, size, tint(nth)),
                textures,
                scissor: None,
            }
        };
        (0..columns * rows).map(draw).collect()
    }

    /// 120 spheres of three meshes, and the floor.
    fn landscape(&mut self) -> Vec<Draw> {
        let mut spheres = [10, 12, 16].map(|it| self.geometry.sphere(it)).into_iter().cycle();
        let mut draws = self.field([12, 10], 0.4, |_| spheres.next().expect("a cycle has no end"));
        draws.push(self.floor());
        draws
    }
}
