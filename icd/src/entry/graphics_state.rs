//! Reads the fixed-function state of a `VkGraphicsPipelineCreateInfo`.
//!
//! A pointer to state that Vulkan ignores may be anything at all, so none is followed until the
//! state is known to count.

use std::sync::Arc;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{GraphicsState, Multisample, RenderPass, State, TargetFormats};

use super::on;
use crate::ffi::{Object, find, slice};

/// # Safety
/// `info` must follow valid usage.
pub(super) unsafe fn decode(
    info: &vk::GraphicsPipelineCreateInfo,
    dynamic: &[vk::DynamicState],
) -> VkResult<GraphicsState> {
    let mut state = GraphicsState::default();
    // SAFETY: the caller's promise; each pointer is followed only where Vulkan reads it.
    unsafe {
        let raster = &*info.p_rasterization_state;
        let rasterizes = !on(raster.rasterizer_discard_enable)
            || dynamic.contains(&vk::DynamicState::RASTERIZER_DISCARD_ENABLE);
        let formats = target_formats(info, rasterizes);
        for (target, format) in state.targets.iter_mut().zip(formats.colors) {
            target.format = format;
        }
        state.view_mask = formats.view_mask;

        vertex_input(&mut state, &*info.p_vertex_input_state)?;
        input_assembly(&mut state, &*info.p_input_assembly_state);
        rasterization(&mut state, raster);
        state.provoking_vertex_last = find::<
            vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT,
        >(raster.p_next)
        .is_some_and(|it| it.provoking_vertex_mode == vk::ProvokingVertexModeEXT::LAST_VERTEX);
        if !rasterizes {
            return Ok(state);
        }

        viewport(&mut state, &*info.p_viewport_state, dynamic);
        multisample(&mut state, &*info.p_multisample_state);
        let present = |format| format != vk::Format::UNDEFINED;
        let tests = match present(formats.depth) || present(formats.stencil) {
            true => info.p_depth_stencil_state.as_ref().copied(),
            false => None,
        };
        depth_stencil(&mut state, &tests.unwrap_or_default());
        if formats.colors.into_iter().any(present) {
            blend(&mut state, &*info.p_color_blend_state);
        }
    }
    Ok(state)
}

/// # Safety
/// `info` must follow valid usage.
unsafe fn target_formats(info: &vk::GraphicsPipelineCreateInfo, rasterizes: bool) -> TargetFormats {
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(pass) = Arc::<RenderPass>::borrow_optional(info.render_pass) {
            return pass.formats(info.subpass as usize);
        }
        let it = find::<vk::PipelineRenderingCreateInfo>(info.p_next).copied().unwrap_or_default();
        if !rasterizes {
            // Such a pipeline has no fragment output state, so only the view mask counts.
            return TargetFormats { view_mask: it.view_mask, ..Default::default() };
        }
        let colors = slice(it.p_color_attachment_formats, it.color_attachment_count);
        TargetFormats {
            colors: std::array::from_fn(|slot| colors.get(slot).copied().unwrap_or_default()),
            depth: it.depth_attachment_format,
            stencil: it.stencil_attachment_format,
            view_mask: it.view_mask,
        }
    }
}

/// # Safety
/// `info` must follow valid usage.
unsafe fn vertex_input(
    state: &mut GraphicsState,
    info: &vk::PipelineVertexInputStateCreateInfo,
) -> VkResult<()> {
    // SAFETY: the caller's promise.
    let (divisors, bindings, attributes) = unsafe {
        let divisors = find::<vk::PipelineVertexInputDivisorStateCreateInfoKHR>(info.p_next);
        (
            divisors.map_or(&[][..], |it| {
                slice(it.p_vertex_binding_divisors, it.vertex_binding_divisor_count)
            }),
            slice(info.p_vertex_binding_descriptions, info.vertex_binding_description_count),
            slice(info.p_vertex_attribute_descriptions, info.vertex_attribute_description_count),
        )
    };
    for &vk::VertexInputBindingDescription { binding, stride, input_rate } in bindings {
        state.set(State::VertexStride { binding, stride });
        let divisor = divisors.iter().find(|it| it.binding == binding).map_or(1, |it| it.divisor);
        let divisor = (input_rate == vk::VertexInputRate::INSTANCE).then_some(divisor);
        for it in attributes.iter().filter(|attribute| attribute.binding == binding) {
            state.set_attribute(it, divisor)?;
        }
    }
    Ok(())
}

fn input_assembly(state: &mut GraphicsState, info: &vk::PipelineInputAssemblyStateCreateInfo) {
    let restart = on(info.primitive_restart_enable);
    state.extend([State::Topology(info.topology), State::PrimitiveRestart(restart)]);
}

fn rasterization(state: &mut GraphicsState, info: &vk::PipelineRasterizationStateCreateInfo) {
    state.depth_clamp = on(info.depth_clamp_enable);
    state.extend([
        State::RasterizerDiscard(on(info.rasterizer_discard_enable)),
        State::CullMode(info.cull_mode),
        State::FrontFace(info.front_face),
        State::LineWidth(info.line_width),
        State::DepthBiasEnable(on(info.depth_bias_enable)),
        State::DepthBias {
            constant: info.depth_bias_constant_factor,
            clamp: info.depth_bias_clamp,
            slope: info.depth_bias_slope_factor,
        },
    ]);
}

/// # Safety
/// `info` must follow valid usage.
unsafe fn viewport(
    state: &mut GraphicsState,
    info: &vk::PipelineViewportStateCreateInfo,
    dynamic: &[vk::DynamicState],
) {
    use vk::DynamicState as Name;
    let count = |count, names: [Name; 2]| match names.iter().any(|name| dynamic.contains(name)) {
        true => 0,
        false => count,
    };
    // SAFETY: the caller's promise.
    let (viewports, scissors) = unsafe {
        (
            slice(
                info.p_viewports,
                count(info.viewport_count, [Name::VIEWPORT, Name::VIEWPORT_WITH_COUNT]),
            ),
            slice(
                info.p_scissors,
                count(info.scissor_count, [Name::SCISSOR, Name::SCISSOR_WITH_COUNT]),
            ),
        )
    };
    state.extend(viewports.first().copied().map(State::Viewport));
    state.extend(scissors.first().copied().map(State::Scissor));
}

/// # Safety
/// `info` must follow valid usage.
unsafe fn multisample(state: &mut GraphicsState, info: &vk::PipelineMultisampleStateCreateInfo) {
    state.multisample = Multisample {
        samples: info.rasterization_samples.as_raw(),
        // SAFETY: the caller's promise.
        mask: unsafe { info.p_sample_mask.as_ref() }.copied().unwrap_or(u32::MAX),
        min_shading: on(info.sample_shading_enable).then_some(info.min_sample_shading),
        alpha_to_coverage: on(info.alpha_to_coverage_enable),
        alpha_to_one: on(info.alpha_to_one_enable),
    };
}

fn depth_stencil(state: &mut GraphicsState, info: &vk::PipelineDepthStencilStateCreateInfo) {
    state.extend([
        State::DepthTest(on(info.depth_test_enable)),
        State::DepthWrite(on(info.depth_write_enable)),
        State::DepthCompare(info.depth_compare_op),
        State::StencilTest(on(info.stencil_test_enable)),
    ]);
    for (faces, it) in
        [(vk::StencilFaceFlags::FRONT, info.front), (vk::StencilFaceFlags::BACK, info.back)]
    {
        state.extend([
            State::StencilOps {
                faces,
                fail: it.fail_op,
                pass: it.pass_op,
                depth_fail: it.depth_fail_op,
                compare: it.compare_op,
            },
            State::StencilCompareMask(faces, it.compare_mask),
            State::StencilWriteMask(faces, it.write_mask),
            State::StencilReference(faces, it.reference),
        ]);
    }
}

/// # Safety
/// `info` must follow valid usage.
unsafe fn blend(state: &mut GraphicsState, info: &vk::PipelineColorBlendStateCreateInfo) {
    // SAFETY: the caller's promise.
    let attachments = unsafe { slice(info.p_attachments, info.attachment_count) };
    for (target, &blend) in state.targets.iter_mut().zip(attachments) {
        target.blend = blend;
    }
    state.logic_op = on(info.logic_op_enable).then_some(info.logic_op);
    state.set(State::BlendConstants(info.blend_constants));
}
