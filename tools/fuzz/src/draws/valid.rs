//! Makes any case one that Vulkan allows, so that neither the generator nor the shrinker need
//! know the rules. Each rule only takes something away.

use ash::vk::{self, PrimitiveTopology as Topology};

use super::case::{
    Attachment, Blend, Call, Case, DEPTH, Draw, Formats, Frame, Input, PerSample, STENCIL, Shaders,
    Step,
};

pub(super) fn make_valid(case: &mut Case) {
    let frame = &mut case.frame;
    frame.size = frame.size.map(|side| side.max(1));
    frame.linear_tiling &= frame.samples == 1;
    let formats = frame.formats();
    if formats[DEPTH].is_none() || formats[STENCIL].is_none() {
        frame.unattached = None;
    }
    let attached = frame.attached();
    for pass in &mut case.passes {
        let area = pass.scope.area.map(|area| area.within(frame.rect()));
        pass.scope.area = area.filter(|area| !area.is_empty());
        pass.scope.occlusion_query &= pass.scope.suspends_after.is_none();
        let area = pass.area(frame);
        for (attachment, format) in pass.attachments.iter_mut().zip(&attached) {
            attachment.resolve &= frame.samples > 1;
            if attachment.load != vk::AttachmentLoadOp::CLEAR {
                attachment.clear = [0.0; 4];
            }
            if format.is_none() {
                *attachment = Attachment::default();
            }
        }
        pass.steps.retain_mut(|step| match step {
            Step::Clear { slot, rect, .. } => {
                *rect = rect.within(area);
                attached[*slot].is_some() && !rect.is_empty()
            }
            Step::Draw(draw) => {
                make_draw_valid(draw, frame, &attached);
                // A device may count samples before or after the shader has dropped some.
                let Shaders { early_tests, discard, writes_mask, .. } = draw.shaders;
                let drops = discard.is_some() || writes_mask || draw.fixed.alpha_to_coverage;
                pass.scope.occlusion_query &= !(early_tests && drops);
                !draw.vertices.is_empty()
            }
        });
    }
}

pub(super) fn make_draw_valid(draw: &mut Draw, frame: &Frame, attached: &Formats) {
    shaders(draw, frame);
    outputs(draw, frame, attached);
    indices(draw);
    // The validation layer takes a pipeline that ignores its multisample state for single-sampled.
    draw.state.rasterizer_discard &= draw.fixed.dynamic || frame.samples == 1;
    if draw.state.corners() != 3 {
        draw.vertices.iter_mut().flatten().for_each(|vertex| vertex.w = vertex.w.abs());
    }
}

fn shaders(Draw { shaders, state, .. }: &mut Draw, frame: &Frame) {
    shaders.overruns &= frame.robust;
    if shaders.no_fragment_shader {
        let Shaders { divisor, overruns, clip_distances, cull_distance, .. } = *shaders;
        let vertex = Shaders { divisor, overruns, clip_distances, ..Shaders::default() };
        *shaders = Shaders { cull_distance, no_fragment_shader: true, ..vertex };
    }
    if shaders.input == Input::PointCoord && state.corners() != 1 {
        shaders.input = Input::Smooth;
    }
    let interpolates = matches!(shaders.input, Input::Smooth | Input::NoPerspective);
    if shaders.per_sample == Some(PerSample::Decoration) && !interpolates {
        shaders.per_sample = Some(PerSample::State);
    }
    if let Some((_, stretch)) = shaders.texture.as_mut().filter(|_| !frame.anisotropy) {
        *stretch = 0;
    }
}

fn outputs(Draw { shaders, fixed, blends, .. }: &mut Draw, frame: &Frame, attached: &Formats) {
    for (blend, format) in blends.iter_mut().zip(attached) {
        let may_blend = format.is_some_and(|format| !format.is_integer());
        if !may_blend || !blend.enable || blend.is_dual_source() && frame.color_count() > 1 {
            *blend = Blend { write_mask: blend.write_mask, ..Blend::default() };
        }
        match format {
            None => *blend = Blend::default(),
            Some(_) if shaders.no_fragment_shader => {
                *blend = Blend { write_mask: vk::ColorComponentFlags::empty(), ..Blend::default() }
            }
            Some(_) => {}
        }
    }
    let is_float = attached[0].map_or(frame.color_count() == 0, |it| !it.is_integer());
    let has_alpha = is_float && !shaders.no_fragment_shader;
    fixed.alpha_to_coverage &= has_alpha;
    fixed.alpha_to_one &= has_alpha;
    shaders.omits_masked &= !(fixed.alpha_to_coverage || blends[0].is_dual_source());
}

fn indices(Draw { state, call, vertices, .. }: &mut Draw) {
    let lists = [Topology::POINT_LIST, Topology::LINE_LIST, Topology::TRIANGLE_LIST];
    state.restart &= !lists.contains(&state.topology);
    if !state.restart || call.index_bytes == 0 {
        vertices.retain(Option::is_some);
    }
    if call.index_bytes == 0 {
        *call = Call { first_index: 0, least_index: 0, index_step: 1, descending: false, ..*call };
        return;
    }
    // The vertex offset is signed.
    let greatest = (u32::MAX >> (32 - 8 * call.index_bytes)).min(i32::MAX as u32);
    let (greatest, steps) = (greatest - u32::from(state.restart), vertices.len().max(2) as u32 - 1);
    call.index_step = call.index_step.min(greatest / steps);
    call.least_index = call.least_index.min(greatest - steps * call.index_step);
}
