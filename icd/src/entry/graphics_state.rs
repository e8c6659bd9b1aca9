//! Reads the fixed-function state of a `VkGraphicsPipelineCreateInfo`.
//!
//! A pointer to state that Vulkan ignores may be anything at all, so none is followed until the
//! state is known to count.

use ash::{prelude::VkResult, vk};
use embla_driver::api::{GraphicsState, Multisample, State, TargetFormats, VertexAttribute};

use super::{Device, on, rendering};
use crate::ffi::In;
use crate::ffi::call::Arg;

pub(super) fn decode(
    device: &Device,
    info: In<vk::GraphicsPipelineCreateInfo>,
    dynamic: &[vk::DynamicState],
) -> VkResult<GraphicsState> {
    let mut state = GraphicsState::default();
    let raster = info.p_rasterization_state();
    let rasterizes = !on(raster.rasterizer_discard_enable)
        || dynamic.contains(&vk::DynamicState::RASTERIZER_DISCARD_ENABLE);
    let formats = target_formats(info, rasterizes);
    for (target, format) in state.targets.iter_mut().zip(formats.colors) {
        target.format = format;
    }
    (state.view_mask, state.tile_map) = (formats.view_mask, formats.tile_map.clone());

    if !dynamic.contains(&vk::DynamicState::VERTEX_INPUT_EXT) {
        // SAFETY: a pipeline must have vertex input state, unless that is dynamic.
        vertex_input(&mut state, unsafe { In::decode(info.p_vertex_input_state) })?;
    }
    if info.p_stages().iter().any(|it| it.stage == vk::ShaderStageFlags::TESSELLATION_CONTROL) {
        // SAFETY: the pointer counts in a pipeline that tessellates.
        tessellation(&mut state, unsafe { Option::<In<_>>::decode(info.p_tessellation_state) });
    }
    input_assembly(&mut state, &info.p_input_assembly_state());
    rasterization(&mut state, raster);
    if !rasterizes {
        return Ok(state);
    }

    // SAFETY: a pipeline that rasterizes must have viewport and multisample state.
    let (viewports, samples) =
        unsafe { (In::decode(info.p_viewport_state), In::decode(info.p_multisample_state)) };
    viewport(&mut state, viewports, dynamic);
    multisample(&mut state, samples);
    let present = |format| format != vk::Format::UNDEFINED;
    let tests = match present(formats.depth) || present(formats.stencil) {
        // SAFETY: the pointer counts if the pipeline rasterizes to depth or stencil.
        true => unsafe { info.p_depth_stencil_state.as_ref() }.copied(),
        false => None,
    };
    depth_stencil(&mut state, &tests.unwrap_or_default());
    if formats.colors.into_iter().any(present) {
        // SAFETY: a pipeline that rasterizes to a colour attachment must have blend state.
        blend(&mut state, unsafe { In::decode(info.p_color_blend_state) });
    }
    if info.render_pass().is_none() {
        rendering::local_read(info).apply(device, &formats, &mut state);
    }
    Ok(state)
}

fn target_formats(info: In<vk::GraphicsPipelineCreateInfo>, rasterizes: bool) -> TargetFormats {
    if let Some(pass) = info.render_pass() {
        return pass.formats(info.subpass as usize);
    }
    let it = info.find::<vk::PipelineRenderingCreateInfo>().map(|it| *it).unwrap_or_default();
    if !rasterizes {
        // Such a pipeline has no fragment output state, so only the view mask counts.
        return TargetFormats { view_mask: it.view_mask, ..Default::default() };
    }
    // SAFETY: the formats count in a pipeline with fragment output state and no render pass.
    let colors = unsafe { In::array(it.p_color_attachment_formats, it.color_attachment_count) };
    TargetFormats {
        colors: std::array::from_fn(|slot| colors.get(slot).copied().unwrap_or_default()),
        depth: it.depth_attachment_format,
        stencil: it.stencil_attachment_format,
        view_mask: it.view_mask,
        tile_map: None,
    }
}

fn vertex_input(
    state: &mut GraphicsState,
    info: In<vk::PipelineVertexInputStateCreateInfo>,
) -> VkResult<()> {
    let divisors = info.find::<vk::PipelineVertexInputDivisorStateCreateInfoKHR>();
    let divisors = divisors.map(|it| it.p_vertex_binding_divisors()).unwrap_or_default();
    let bindings = info.p_vertex_binding_descriptions().into_ref();
    let attributes = info.p_vertex_attribute_descriptions();
    for &vk::VertexInputBindingDescription { binding, stride, input_rate } in bindings {
        state.set(State::VertexStride { binding, stride });
        let divisor = divisors.iter().find(|it| it.binding == binding).map_or(1, |it| it.divisor);
        let divisor = (input_rate == vk::VertexInputRate::INSTANCE).then_some(divisor);
        for it in attributes.iter().filter(|attribute| attribute.binding == binding) {
            let (location, attribute) = VertexAttribute::new(it, divisor)?;
            state.set(State::Attribute(location, attribute));
        }
    }
    Ok(())
}

/// There may be none where the size of a patch is dynamic. The shaders are then compiled for
/// triangles, until a draw asks for something else.
fn tessellation(
    state: &mut GraphicsState,
    info: Option<In<vk::PipelineTessellationStateCreateInfo>>,
) {
    let size = info.map(|it| it.patch_control_points).filter(|size| (1..=32).contains(size));
    state.set(State::PatchSize(size.unwrap_or(3) as u8));
    let origin =
        info.and_then(|it| it.find::<vk::PipelineTessellationDomainOriginStateCreateInfo>());
    state.lower_left_domain =
        origin.is_some_and(|it| it.domain_origin == vk::TessellationDomainOrigin::LOWER_LEFT);
}

fn input_assembly(state: &mut GraphicsState, info: &vk::PipelineInputAssemblyStateCreateInfo) {
    let restart = on(info.primitive_restart_enable);
    state.extend([State::Topology(info.topology), State::PrimitiveRestart(restart)]);
}

fn rasterization(state: &mut GraphicsState, info: In<vk::PipelineRasterizationStateCreateInfo>) {
    let provoking = info.find::<vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT>();
    state.provoking_vertex_last = provoking
        .is_some_and(|it| it.provoking_vertex_mode == vk::ProvokingVertexModeEXT::LAST_VERTEX);
    let stream = info.find::<vk::PipelineRasterizationStateStreamCreateInfoEXT>();
    state.rasterized_stream = stream.map_or(0, |it| it.rasterization_stream as u8);
    state.polygon_mode = info.polygon_mode;
    state.depth_clamp = on(info.depth_clamp_enable);
    let clip = info.find::<vk::PipelineRasterizationDepthClipStateCreateInfoEXT>();
    state.no_depth_clip = clip.map_or(state.depth_clamp, |it| !on(it.depth_clip_enable));
    let lines = info.find::<vk::PipelineRasterizationLineStateCreateInfoKHR>();
    state.bresenham_lines = lines
        .is_some_and(|it| it.line_rasterization_mode == vk::LineRasterizationModeKHR::BRESENHAM);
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

fn viewport(
    state: &mut GraphicsState,
    info: In<vk::PipelineViewportStateCreateInfo>,
    dynamic: &[vk::DynamicState],
) {
    use vk::DynamicState as Name;
    let control = info.find::<vk::PipelineViewportDepthClipControlCreateInfoEXT>();
    state.negative_one_to_one = control.is_some_and(|it| on(it.negative_one_to_one));
    let count = |count, names: [Name; 2]| match names.iter().any(|name| dynamic.contains(name)) {
        true => 0,
        false => count,
    };
    let viewports = count(info.viewport_count, [Name::VIEWPORT, Name::VIEWPORT_WITH_COUNT]);
    let scissors = count(info.scissor_count, [Name::SCISSOR, Name::SCISSOR_WITH_COUNT]);
    // SAFETY: each array has its count of elements, unless its state is dynamic and none is read.
    let (viewports, scissors) =
        unsafe { (In::array(info.p_viewports, viewports), In::array(info.p_scissors, scissors)) };
    state.set(State::ViewportCount(info.viewport_count as u8));
    state.extend((0..).zip(viewports.iter()).map(|(nth, &it)| State::Viewport(nth, it)));
    state.extend((0..).zip(scissors.iter()).map(|(nth, &it)| State::Scissor(nth, it)));
}

fn multisample(state: &mut GraphicsState, info: In<vk::PipelineMultisampleStateCreateInfo>) {
    state.multisample = Multisample {
        samples: info.rasterization_samples.as_raw(),
        mask: info.p_sample_mask().map_or(u32::MAX, |mask| *mask),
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

fn blend(state: &mut GraphicsState, info: In<vk::PipelineColorBlendStateCreateInfo>) {
    for (target, &blend) in state.targets.iter_mut().zip(info.p_attachments().iter()) {
        target.blend = blend;
    }
    state.logic_op = on(info.logic_op_enable).then_some(info.logic_op);
    state.set(State::BlendConstants(info.blend_constants));
}
