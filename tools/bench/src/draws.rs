//! The draws whose cost is measured, apart from the API that makes them.

use crate::measure::{count_instructions, mark_log};

/// The side of the target, in pixels.
pub(crate) const SIDE: u32 = 64;
/// Each frame starts with a clear and ends with a submission, whose costs are included.
pub(crate) const DRAWS_IN_A_FRAME: u32 = 1000;
const WARM_FRAMES: u32 = 2;
const COUNTED_FRAMES: u32 = 4;

const VERTEX_COUNT: u16 = 2500;
pub(crate) const INDEX_COUNT: u32 = 10_000;

/// What happens before each textured triangle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Change {
    Nothing,
    /// One `vec4`.
    Constant,
    /// Two textures alternate, as the next does programs.
    Texture,
    Program,
    /// Nothing, but a mesh is drawn instead.
    Indexed,
}

/// Counts the instructions of each kind of frame. `frame` draws one and submits it.
pub(crate) fn measure(mut frame: impl FnMut(Change)) {
    let kinds = [
        (Change::Nothing, "plain"),
        (Change::Constant, "new push constant"),
        (Change::Texture, "new descriptor set"),
        (Change::Program, "new pipeline"),
        (Change::Indexed, "10,000 indices"),
    ];
    for (change, name) in kinds {
        count(name, || frame(change));
    }
}

/// Warms up, and then marks some frames for callgrind and in the log.
pub(crate) fn count(name: &str, mut frame: impl FnMut()) {
    (0..WARM_FRAMES).for_each(|_| frame());
    let label = format!("{name}\t{}", COUNTED_FRAMES * DRAWS_IN_A_FRAME);
    mark_log(name, COUNTED_FRAMES as usize, || {
        count_instructions(label, || (0..COUNTED_FRAMES).for_each(|_| frame()));
    });
}

pub(crate) fn vertices() -> Vec<[f32; 2]> {
    let corners = [[-0.5, -0.5], [0.5, -0.5], [0.0, 0.5]];
    corners.into_iter().cycle().take(VERTEX_COUNT.into()).collect()
}

pub(crate) fn indices() -> Vec<u16> {
    (0..VERTEX_COUNT).cycle().take(INDEX_COUNT as usize).collect()
}

pub(crate) fn constant(draw: u32) -> [f32; 4] {
    [draw as f32 / DRAWS_IN_A_FRAME as f32, 0.5, 0.25, 1.0]
}

pub(crate) const VERTEX_SHADER: &str = "#version 310 es
    layout(location = 0) in vec2 position;
    layout(location = 0) out vec2 uv;
    void main() {
        uv = position + 0.5;
        gl_Position = vec4(position, 0.0, 1.0);
    }";

/// One for each program.
pub(crate) fn fragment_shaders() -> [String; 2] {
    ['*', '+'].map(|operator| {
        format!(
            "#version 310 es
            precision mediump float;
            #ifdef VULKAN
            layout(push_constant) uniform Frag {{ vec4 tint; }};
            #else
            layout(location = 0) uniform vec4 tint;
            #endif
            layout(binding = 0) uniform sampler2D image;
            layout(location = 0) in vec2 uv;
            layout(location = 0) out vec4 colour;
            void main() {{ colour = texture(image, uv) {operator} tint; }}"
        )
    })
}
