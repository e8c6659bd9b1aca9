//! The state that a graphics program is compiled and packed for.

use ash::vk;

use crate::pipe::{State, limits};

/// Strides are [`State`].
#[derive(Clone, Copy, Debug)]
pub struct VertexAttribute {
    pub location: u32,
    pub binding: u32,
    pub format: vk::Format,
    pub offset: u32,
    /// `None` advances by vertex; `Some(n)` every n instances (`Some(1)` is plain instancing).
    pub divisor: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ColorTarget {
    /// `UNDEFINED` where the pass has no attachment.
    pub format: vk::Format,
    pub blend: vk::PipelineColorBlendAttachmentState,
}

#[derive(Clone, Copy, Debug)]
pub struct Multisample {
    pub samples: u32,
    pub mask: u32,
    /// `Some(minSampleShading)` if sample shading is enabled.
    pub min_shading: Option<f32>,
    pub alpha_to_coverage: bool,
    pub alpha_to_one: bool,
}

impl Default for Multisample {
    fn default() -> Self {
        Self {
            samples: 1,
            mask: !0,
            min_shading: None,
            alpha_to_coverage: false,
            alpha_to_one: false,
        }
    }
}

/// The fixed-function half of a graphics program.
#[derive(Clone, Debug, Default)]
pub struct GraphicsState {
    pub attributes: Vec<VertexAttribute>,
    /// Gives the class of primitive. `fixed` or a command must also set [`State::Topology`].
    pub topology: vk::PrimitiveTopology,
    pub provoking_vertex_last: bool,
    pub depth_clamp: bool,
    pub multisample: Multisample,
    pub targets: [ColorTarget; limits::COLOR_TARGETS],
    pub logic_op: Option<vk::LogicOp>,
    pub view_mask: u32,
    /// Set whenever the program is bound: all that the pipeline does not declare dynamic.
    pub fixed: Vec<State>,
}
