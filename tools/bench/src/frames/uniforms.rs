//! What an engine writes for each frame: the scene's block, and then one for each object.

use std::array;

use bytemuck::cast_slice;

use super::Frame;

/// Columns, as in GLSL.
type Matrix = [[f32; 4]; 4];
/// A model matrix and a tint.
pub(crate) type Object = [[f32; 4]; 5];

pub(crate) const SCENE_BYTES: usize = 512;
/// The largest alignment of uniform buffers that Vulkan allows.
const OBJECT_STRIDE: usize = 256;
const MOST_LIGHTS: usize = 8;
const LIGHTS: u32 = 4;

pub(super) const BLOCKS: &str = "
    layout(SET(0) binding = 0, std140) uniform Scene {
        highp mat4 camera, sun, to_shadow;
        highp vec4 to_sun, eye, light_places[8], light_colors[8];
        highp uint lights;
    };
    layout(SET(0) binding = 1, std140) uniform Object { highp mat4 model; highp vec4 tint; };";

/// The depth of the near plane in clip space.
#[derive(Clone, Copy)]
pub(crate) enum Near {
    Zero,
    MinusOne,
}

pub(crate) fn object_offset(object: usize) -> usize {
    SCENE_BYTES + object * OBJECT_STRIDE
}

pub(crate) fn object(place: [f32; 3], size: f32, tint: [f32; 4]) -> Object {
    let [x, y, z, w] = scale_and_move([size; 3], place);
    [x, y, z, w, tint]
}

impl Frame {
    pub(crate) fn uniform_bytes(&self) -> usize {
        object_offset(self.objects.len())
    }

    pub(crate) fn write_uniforms(&self, number: usize, near: Near, mapping: &mut [u8]) {
        write(&self.objects, if self.is_still { 0 } else { number }, near, mapping);
    }
}

pub(crate) fn write(objects: &[Object], number: usize, near: Near, mapping: &mut [u8]) {
    let scene = scene(number, near);
    mapping[..size_of_val(&scene[..])].copy_from_slice(cast_slice(&scene));
    for (object, block) in objects.iter().zip(mapping[SCENE_BYTES..].chunks_mut(OBJECT_STRIDE)) {
        block[..size_of::<Object>()].copy_from_slice(cast_slice(object));
    }
}

/// The camera and the sun move, so that the uniforms of another frame give another picture.
fn scene(number: usize, near: Near) -> Vec<[f32; 4]> {
    let turn = 0.15 * number as f32;
    let clip = match near {
        Near::Zero => scale_and_move([1.0; 3], [0.0; 3]),
        Near::MinusOne => scale_and_move([1.0, 1.0, 2.0], [0.0, 0.0, -1.0]),
    };
    let (eye, to_sun) = (view(turn, 0.6, 12.0), view(1.0 - turn, 0.9, 15.0));
    let (zoom, depth) = (2.0, 40.0 / 39.0);
    let perspective = [
        [zoom * 9.0 / 16.0, 0.0, 0.0, 0.0],
        [0.0, -zoom, 0.0, 0.0],
        [0.0, 0.0, -depth, -1.0],
        [0.0, 0.0, -depth, 0.0],
    ];
    let sun = product(scale_and_move([0.1, -0.1, -1.0 / 30.0], [0.0; 3]), to_sun);
    let to_texture = scale_and_move([0.5, 0.5, 1.0], [0.5, 0.5, -0.004]);
    let backwards =
        |view: Matrix, by: f32| [view[0][2], view[1][2], view[2][2], 0.0].map(|it| it * by);
    let places: [_; MOST_LIGHTS] = array::from_fn(|nth| {
        let (sin, cos) = (1.6 * nth as f32).sin_cos();
        [4.0 * cos, 2.0, 4.0 * sin, 1.0]
    });
    let colors: [_; MOST_LIGHTS] =
        array::from_fn(|nth| array::from_fn(|channel| if nth % 3 == channel { 4.0 } else { 1.5 }));
    [
        &product(clip, product(perspective, eye))[..],
        &product(clip, sun),
        &product(to_texture, sun),
        &[backwards(to_sun, 1.0), backwards(eye, 12.0)],
        &places,
        &colors,
        &[[f32::from_bits(LIGHTS); 4]],
    ]
    .concat()
}

/// Looks at the origin from above.
fn view(turn: f32, tilt: f32, distance: f32) -> Matrix {
    let ((s, c), (up, level)) = (turn.sin_cos(), tilt.sin_cos());
    [
        [c, -up * s, level * s, 0.0],
        [0.0, level, up, 0.0],
        [-s, -up * c, level * c, 0.0],
        [0.0, 0.0, -distance, 1.0],
    ]
}

fn scale_and_move([a, b, c]: [f32; 3], [x, y, z]: [f32; 3]) -> Matrix {
    [[a, 0.0, 0.0, 0.0], [0.0, b, 0.0, 0.0], [0.0, 0.0, c, 0.0], [x, y, z, 1.0]]
}

fn product(left: Matrix, right: Matrix) -> Matrix {
    right.map(|column| array::from_fn(|row| (0..4).map(|k| left[k][row] * column[k]).sum()))
}
