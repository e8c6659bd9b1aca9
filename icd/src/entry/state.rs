//! The `vkCmdSet*` commands of dynamic state.

use ash::vk;
use embla_driver::api::{CommandBuffer, State, VertexAttribute};

use super::on;
use crate::ffi::{Array, Count, In};

pub(crate) fn set_viewport(
    commands: &mut CommandBuffer,
    first: u32,
    count: Count,
    viewports: Array<vk::Viewport>,
) {
    for (nth, &viewport) in (first..).zip(viewports.take(count).iter()) {
        commands.set_state(State::Viewport(nth as u8, viewport));
    }
}

pub(crate) fn set_scissor(
    commands: &mut CommandBuffer,
    first: u32,
    count: Count,
    scissors: Array<vk::Rect2D>,
) {
    for (nth, &scissor) in (first..).zip(scissors.take(count).iter()) {
        commands.set_state(State::Scissor(nth as u8, scissor));
    }
}

pub(crate) fn set_patch_size(commands: &mut CommandBuffer, vertices: u32) {
    commands.set_state(State::PatchSize(vertices as u8));
}

pub(crate) fn set_vertex_input(
    commands: &mut CommandBuffer,
    binding_count: Count,
    bindings: Array<vk::VertexInputBindingDescription2EXT>,
    attribute_count: Count<1>,
    attributes: Array<vk::VertexInputAttributeDescription2EXT, 1>,
) {
    commands.set_state(State::NoAttributes);
    let attributes = attributes.take(attribute_count);
    for it in bindings.take(binding_count).iter() {
        commands.set_state(State::VertexStride { binding: it.binding, stride: it.stride });
        let divisor = (it.input_rate == vk::VertexInputRate::INSTANCE).then_some(it.divisor);
        for &vk::VertexInputAttributeDescription2EXT {
            location, binding, format, offset, ..
        } in attributes.iter().filter(|attribute| attribute.binding == it.binding)
        {
            let desc = vk::VertexInputAttributeDescription { location, binding, format, offset };
            match VertexAttribute::new(&desc, divisor) {
                Ok((location, attribute)) => {
                    commands.set_state(State::Attribute(location, attribute))
                }
                Err(error) => commands.fail(error.into()),
            }
        }
    }
}

pub(crate) fn set_line_width(commands: &mut CommandBuffer, width: f32) {
    commands.set_state(State::LineWidth(width));
}

pub(crate) fn set_depth_bias(commands: &mut CommandBuffer, constant: f32, clamp: f32, slope: f32) {
    commands.set_state(State::DepthBias { constant, clamp, slope });
}

pub(crate) fn set_blend_constants(commands: &mut CommandBuffer, constants: In<[f32; 4]>) {
    commands.set_state(State::BlendConstants(*constants));
}

pub(crate) fn set_stencil_compare_mask(
    commands: &mut CommandBuffer,
    faces: vk::StencilFaceFlags,
    mask: u32,
) {
    commands.set_state(State::StencilCompareMask(faces, mask));
}

pub(crate) fn set_stencil_write_mask(
    commands: &mut CommandBuffer,
    faces: vk::StencilFaceFlags,
    mask: u32,
) {
    commands.set_state(State::StencilWriteMask(faces, mask));
}

pub(crate) fn set_stencil_reference(
    commands: &mut CommandBuffer,
    faces: vk::StencilFaceFlags,
    reference: u32,
) {
    commands.set_state(State::StencilReference(faces, reference));
}

pub(crate) fn set_viewport_with_count(
    commands: &mut CommandBuffer,
    count: Count,
    viewports: Array<vk::Viewport>,
) {
    commands.set_state(State::ViewportCount(count.get() as u8));
    set_viewport(commands, 0, count, viewports);
}

pub(crate) fn set_scissor_with_count(
    commands: &mut CommandBuffer,
    count: Count,
    scissors: Array<vk::Rect2D>,
) {
    set_scissor(commands, 0, count, scissors);
}

pub(crate) fn set_stencil_ops(
    commands: &mut CommandBuffer,
    faces: vk::StencilFaceFlags,
    fail: vk::StencilOp,
    pass: vk::StencilOp,
    depth_fail: vk::StencilOp,
    compare: vk::CompareOp,
) {
    commands.set_state(State::StencilOps { faces, fail, pass, depth_fail, compare });
}

pub(crate) fn set_cull_mode(commands: &mut CommandBuffer, mode: vk::CullModeFlags) {
    commands.set_state(State::CullMode(mode));
}

pub(crate) fn set_front_face(commands: &mut CommandBuffer, face: vk::FrontFace) {
    commands.set_state(State::FrontFace(face));
}

pub(crate) fn set_topology(commands: &mut CommandBuffer, topology: vk::PrimitiveTopology) {
    commands.set_state(State::Topology(topology));
}

pub(crate) fn set_depth_compare(commands: &mut CommandBuffer, op: vk::CompareOp) {
    commands.set_state(State::DepthCompare(op));
}

pub(crate) fn set_depth_test(commands: &mut CommandBuffer, enable: vk::Bool32) {
    commands.set_state(State::DepthTest(on(enable)));
}

pub(crate) fn set_depth_write(commands: &mut CommandBuffer, enable: vk::Bool32) {
    commands.set_state(State::DepthWrite(on(enable)));
}

pub(crate) fn set_stencil_test(commands: &mut CommandBuffer, enable: vk::Bool32) {
    commands.set_state(State::StencilTest(on(enable)));
}

pub(crate) fn set_depth_bias_enable(commands: &mut CommandBuffer, enable: vk::Bool32) {
    commands.set_state(State::DepthBiasEnable(on(enable)));
}

pub(crate) fn set_primitive_restart(commands: &mut CommandBuffer, enable: vk::Bool32) {
    commands.set_state(State::PrimitiveRestart(on(enable)));
}

pub(crate) fn set_rasterizer_discard(commands: &mut CommandBuffer, enable: vk::Bool32) {
    commands.set_state(State::RasterizerDiscard(on(enable)));
}
