//! A draw's pipeline.

use ash::vk::{self, DynamicState as Dynamic, ShaderStageFlags as Stage};
use embla_tests::Gpu;

use super::vertices;
use crate::draws::case::{Blend, DEPTH, Draw, Frame, PerSample, Rect, STENCIL, State, Stencil};
use crate::draws::front::Front;
use crate::draws::shaders;

/// All of [`State`] and [`Stencil`].
const DYNAMIC: &[Dynamic] = &[
    Dynamic::PRIMITIVE_TOPOLOGY,
    Dynamic::PRIMITIVE_RESTART_ENABLE,
    Dynamic::VIEWPORT,
    Dynamic::SCISSOR,
    Dynamic::RASTERIZER_DISCARD_ENABLE,
    Dynamic::CULL_MODE,
    Dynamic::FRONT_FACE,
    Dynamic::LINE_WIDTH,
    Dynamic::DEPTH_BIAS_ENABLE,
    Dynamic::DEPTH_BIAS,
    Dynamic::DEPTH_TEST_ENABLE,
    Dynamic::DEPTH_COMPARE_OP,
    Dynamic::DEPTH_WRITE_ENABLE,
    Dynamic::STENCIL_TEST_ENABLE,
    Dynamic::BLEND_CONSTANTS,
    Dynamic::STENCIL_OP,
    Dynamic::STENCIL_REFERENCE,
    Dynamic::STENCIL_COMPARE_MASK,
    Dynamic::STENCIL_WRITE_MASK,
];

pub(super) fn viewport(state: &State, frame: &Frame) -> vk::Viewport {
    let Rect { min, max } = state.viewport(frame);
    let (top, bottom) = if state.flip_y { (max[1], min[1]) } else { (min[1], max[1]) };
    let [x, y, width, height] = [min[0], top, max[0] - min[0], bottom - top].map(|it| it as f32);
    let [min_depth, max_depth] = state.depth_range;
    vk::Viewport { x, y, width, height, min_depth, max_depth }
}

/// All viewports and scissors.
pub(super) fn views(
    front: &Front,
    state: &State,
    frame: &Frame,
    area: Rect,
) -> (Vec<vk::Viewport>, Vec<vk::Rect2D>) {
    let states = (0..front.viewports).map(|nth| front.view(state, nth, frame, area));
    states.map(|it| (viewport(&it, frame), vk::Rect2D::from(it.scissor(area)))).unzip()
}

/// Whether the dynamic pipeline of one draw serves another.
pub(super) fn is_shared(a: &Draw, b: &Draw) -> bool {
    let key = |draw: &Draw| (draw.shaders, draw.front, draw.fixed, draw.blends, draw.assembly().0);
    a.fixed.dynamic && key(a) == key(b)
}

pub(super) fn create(
    gpu: &Gpu,
    layout: vk::PipelineLayout,
    draw: &Draw,
    frame: &Frame,
    area: Rect,
) -> vk::Pipeline {
    let (attached, Draw { shaders, fixed, .. }) = (frame.attached(), draw);
    // What commands set must not leak in from the pipeline.
    let (state, stencil) = match fixed.dynamic {
        true => (State { topology: draw.state.topology, ..State::default() }, Default::default()),
        false => (draw.state, draw.stencil),
    };
    let stages = shaders::before_rasterizer(draw, frame);
    let mut stages = Vec::from_iter(stages.iter().map(|(stage, spirv)| gpu.stage(*stage, spirv)));
    if !shaders.no_fragment_shader {
        stages.push(gpu.stage(Stage::FRAGMENT, &shaders::fragment(draw, &attached)));
    }

    let (bindings, attributes) = vertices::input(draw);
    let mut input = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&bindings)
        .vertex_attribute_descriptions(&attributes);
    let divisor = [vk::VertexInputBindingDivisorDescriptionEXT {
        binding: vertices::PER_INSTANCE,
        divisor: shaders.divisor.unwrap_or(1),
    }];
    let mut divisors = vk::PipelineVertexInputDivisorStateCreateInfoEXT::default()
        .vertex_binding_divisors(&divisor);
    if divisor[0].divisor != 1 {
        input = input.push_next(&mut divisors);
    }
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
        .topology(state.topology)
        .primitive_restart_enable(state.restart);
    let patches = vk::PipelineTessellationStateCreateInfo::default()
        .patch_control_points(draw.assembly().0 as u32);
    let (viewports, scissors) = views(&draw.front, &state, frame, area);
    let viewport =
        vk::PipelineViewportStateCreateInfo::default().viewports(&viewports).scissors(&scissors);

    let mut provoking = vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT::default()
        .provoking_vertex_mode(vk::ProvokingVertexModeEXT::from_raw(fixed.provoking_last.into()));
    let raster = raster(&state).polygon_mode(draw.front.polygon_mode);
    let raster = raster.depth_clamp_enable(fixed.depth_clamp).push_next(&mut provoking);
    let sample_mask = [fixed.sample_mask];
    let multisample = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::from_raw(frame.samples as u32))
        .sample_shading_enable(shaders.per_sample == Some(PerSample::State))
        .min_sample_shading(1.0)
        .sample_mask(&sample_mask)
        .alpha_to_coverage_enable(fixed.alpha_to_coverage)
        .alpha_to_one_enable(fixed.alpha_to_one);
    let depth_stencil = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(state.depth_test)
        .depth_write_enable(state.depth_write)
        .depth_compare_op(state.depth_compare)
        .stencil_test_enable(state.stencil_test)
        .front(face(stencil[0]))
        .back(face(stencil[1]));
    let targets = attached.iter().zip(draw.blends).take(frame.color_count());
    let targets =
        Vec::from_iter(targets.map(|(it, blend)| it.map(|_| target(blend)).unwrap_or_default()));
    let blend = vk::PipelineColorBlendStateCreateInfo::default()
        .logic_op_enable(fixed.logic_op.is_some())
        .logic_op(fixed.logic_op.unwrap_or_default())
        .attachments(&targets)
        .blend_constants(state.blend_constants);
    let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(if fixed.dynamic {
        DYNAMIC
    } else {
        &[]
    });

    let colors = frame.colors.map(Option::unwrap_or_default);
    let format = |slot: usize| attached[slot].and(frame.depth_stencil).unwrap_or_default();
    let mut rendering = vk::PipelineRenderingCreateInfo::default()
        .color_attachment_formats(&colors[..frame.color_count()])
        .depth_attachment_format(format(DEPTH))
        .stencil_attachment_format(format(STENCIL));
    let info = [vk::GraphicsPipelineCreateInfo::default()
        .stages(&stages)
        .vertex_input_state(&input)
        .input_assembly_state(&assembly)
        .tessellation_state(&patches)
        .viewport_state(&viewport)
        .rasterization_state(&raster)
        .multisample_state(&multisample)
        .depth_stencil_state(&depth_stencil)
        .color_blend_state(&blend)
        .dynamic_state(&dynamic)
        .layout(layout)
        .push_next(&mut rendering)];
    let created = unsafe { gpu.device.create_graphics_pipelines(Default::default(), &info, None) };
    let created = created.map(|pipelines| pipelines[0]).map_err(|(_, error)| error);
    gpu.own(created, ash::Device::destroy_pipeline)
}

fn raster<'a>(state: &State) -> vk::PipelineRasterizationStateCreateInfo<'a> {
    let [constant, clamp, slope] = state.depth_bias.unwrap_or_default();
    vk::PipelineRasterizationStateCreateInfo::default()
        .rasterizer_discard_enable(state.rasterizer_discard)
        .cull_mode(state.cull)
        .front_face(state.front_face)
        .depth_bias_enable(state.depth_bias.is_some())
        .depth_bias_constant_factor(constant)
        .depth_bias_clamp(clamp)
        .depth_bias_slope_factor(slope)
        .line_width(state.line_width)
}

fn face(stencil: Stencil) -> vk::StencilOpState {
    vk::StencilOpState {
        fail_op: stencil.fail,
        pass_op: stencil.pass,
        depth_fail_op: stencil.depth_fail,
        compare_op: stencil.compare,
        compare_mask: stencil.compare_mask.into(),
        write_mask: stencil.write_mask.into(),
        reference: stencil.reference.into(),
    }
}

fn target(blend: Blend) -> vk::PipelineColorBlendAttachmentState {
    vk::PipelineColorBlendAttachmentState {
        blend_enable: blend.enable.into(),
        color_blend_op: blend.color.0,
        src_color_blend_factor: blend.color.1,
        dst_color_blend_factor: blend.color.2,
        alpha_blend_op: blend.alpha.0,
        src_alpha_blend_factor: blend.alpha.1,
        dst_alpha_blend_factor: blend.alpha.2,
        color_write_mask: blend.write_mask,
    }
}
