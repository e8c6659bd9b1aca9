//! Makes any case one that Vulkan allows, so that neither the generator nor the shrinker need
//! know the rules. Each rule only takes something away.

use ash::vk::{self, PrimitiveTopology as Topology};

use super::case::{
    Attachment, Blend, Call, Case, DEPTH, Draw, Formats, Frame, Input, PerSample, STENCIL, Shaders,
    Step,
};
use super::front::{Domain, Front};

pub(super) fn make_valid(case: &mut Case) {
    let frame = &mut case.frame;
    frame.size = frame.size.map(|side| side.max(1));
    frame.linear_tiling &= frame.samples == 1 && frame.layers == 1;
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
            Step::Clear { slot, rect, layer, .. } => {
                *rect = rect.within(area);
                *layer = layer.map(|it| it % frame.layers);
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
    front(draw);
    size(draw);
    shaders(draw, frame);
    outputs(draw, frame, attached);
    indices(draw);
    // The validation layer takes a pipeline that ignores its multisample state for single-sampled.
    draw.state.rasterizer_discard &= draw.fixed.dynamic || frame.samples == 1;
    clipping(draw);
}

fn front(draw: &mut Draw) {
    let Draw { front, state, shaders, .. } = draw;
    if let Some(tessellation) = &mut front.tessellation {
        state.topology = Topology::PATCH_LIST;
        // Nothing may show how a patch was cut up, or the order of its parts.
        if shaders.input != Input::White {
            shaders.input = Input::Flat;
        }
        front.polygon_mode = vk::PolygonMode::FILL;
        front.geometry.take_if(|it| tessellation.domain != Domain::Points || it.corners == 3);
        front.geometry.iter_mut().for_each(|it| it.invocations = 1);
    } else if state.topology == Topology::PATCH_LIST {
        state.topology = Topology::TRIANGLE_LIST;
    }
    front.reads_ids &= !shaders.no_fragment_shader;
    if front.viewports == 1 {
        front.viewport_step = [0; 2];
    }
    if !front.captures {
        (draw.call.captured, draw.call.room) = (0, Call::default().room);
    }
}

/// Keeps a draw from being large in two ways at once, and its hidden parts out of sight.
fn size(draw: &mut Draw) {
    const MANY: usize = 64;
    let ((first, further), corners) = (draw.assembly(), draw.corners());
    let Draw { front: Front { tessellation, geometry, .. }, call, shaders, .. } = draw;
    if let Some(it) =
        tessellation.as_mut().filter(|it| matches!(it.domain, Domain::Points | Domain::Isolines))
    {
        it.level = it.level.min(3);
    }
    if let Some(it) = geometry.as_mut().filter(|it| !it.varies) {
        it.invocations = it.invocations.min(3);
    }
    let amplifies = tessellation.is_some_and(|it| it.level > 3)
        || geometry.is_some_and(|it| it.invocations > 3 || it.spare > 3);
    if amplifies || call.index_bytes == 1 {
        call.lead %= MANY;
    }
    if amplifies || call.lead >= MANY || shaders.divisor != Some(1) {
        call.instances = call.instances.min(if call.lead >= MANY { 2 } else { 5 });
    }
    if call.instances as usize >= MANY || corners == 2 && first != further {
        call.lead = 0;
    }
    if first == further {
        call.lead -= call.lead % further;
    }
    if call.lead > 0 {
        call.index_step = 1;
    }
}

/// Only a filled triangle may reach behind the eye. An unfilled one would gain edges by clipping.
pub(super) fn clipping(draw: &mut Draw) {
    let is_unfilled = draw.corners() != draw.made_corners();
    let stays_in_front = draw.corners() != 3 || draw.front.tessellation.is_some();
    if is_unfilled {
        draw.shaders.clip_distances = 0;
    }
    for vertex in draw.vertices.iter_mut().flatten() {
        vertex.w = if stays_in_front { vertex.w.abs() } else { vertex.w };
        vertex.z = if is_unfilled { vertex.z.clamp(0.0, 1.0) } else { vertex.z };
    }
}

fn shaders(draw: &mut Draw, frame: &Frame) {
    let (makes_points, shaders) = (draw.made_corners() == 1, &mut draw.shaders);
    shaders.overruns &= frame.robust;
    if shaders.no_fragment_shader {
        let Shaders { divisor, overruns, clip_distances, cull_distance, .. } = *shaders;
        let vertex = Shaders { divisor, overruns, clip_distances, ..Shaders::default() };
        *shaders = Shaders { cull_distance, no_fragment_shader: true, ..vertex };
    }
    if shaders.input == Input::PointCoord && !makes_points {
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
    if !state.restart || call.index_bytes == 0 {
        vertices.retain(Option::is_some);
    }
    if call.index_bytes == 0 {
        *call = Call { first_index: 0, least_index: 0, index_step: 1, descending: false, ..*call };
        return;
    }
    // The vertex offset is signed.
    let greatest = (u32::MAX >> (32 - 8 * call.index_bytes)).min(i32::MAX as u32);
    let greatest = greatest - u32::from(state.restart);
    let steps = (call.lead + vertices.len()).max(2) as u32 - 1;
    call.index_step = call.index_step.min(greatest / steps);
    call.least_index = call.least_index.min(greatest - steps * call.index_step);
}
