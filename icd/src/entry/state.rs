//! The `vkCmdSet*` commands of dynamic state.

use ash::vk;
use embla_driver::api::CommandBuffer;
use embla_driver::pipe::State;

use crate::ffi::In;

/// There is one viewport, so the array has one element.
pub(crate) fn set_viewport(
    commands: &mut CommandBuffer,
    _first: u32,
    _count: u32,
    viewport: In<vk::Viewport>,
) {
    commands.recorder().set_state(State::Viewport(*viewport));
}

pub(crate) fn set_scissor(
    commands: &mut CommandBuffer,
    _first: u32,
    _count: u32,
    scissor: In<vk::Rect2D>,
) {
    commands.recorder().set_state(State::Scissor(*scissor));
}

pub(crate) fn set_line_width(commands: &mut CommandBuffer, width: f32) {
    commands.recorder().set_state(State::LineWidth(width));
}

pub(crate) fn set_depth_bias(commands: &mut CommandBuffer, constant: f32, clamp: f32, slope: f32) {
    commands.recorder().set_state(State::DepthBias { constant, clamp, slope });
}

pub(crate) fn set_blend_constants(commands: &mut CommandBuffer, constants: In<[f32; 4]>) {
    commands.recorder().set_state(State::BlendConstants(*constants));
}

pub(crate) fn set_stencil_compare_mask(
    commands: &mut CommandBuffer,
    faces: vk::StencilFaceFlags,
    mask: u32,
) {
    commands.recorder().set_state(State::StencilCompareMask(faces, mask));
}

pub(crate) fn set_stencil_write_mask(
    commands: &mut CommandBuffer,
    faces: vk::StencilFaceFlags,
    mask: u32,
) {
    commands.recorder().set_state(State::StencilWriteMask(faces, mask));
}

pub(crate) fn set_stencil_reference(
    commands: &mut CommandBuffer,
    faces: vk::StencilFaceFlags,
    reference: u32,
) {
    commands.recorder().set_state(State::StencilReference(faces, reference));
}
