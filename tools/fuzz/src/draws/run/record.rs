//! Records a case's passes, setting only the state that changes from one draw to the next.

use std::array;

use ash::vk::{self, RenderingFlags as Flags};
use embla_tests::{Access, Bindings, Commands, Pipeline};

use super::capture::Captures;
use super::images::{Images, clear_value};
use super::{Device, pipeline, vertices};
use crate::draws::case::{DEPTH, Draw, Formats, Frame, Pass, Rect, SLOTS, STENCIL, Step};

pub(super) struct Recorder<'a, 'gpu> {
    device: &'a Device,
    commands: &'a Commands<'a>,
    bindings: Bindings,
    frame: &'a Frame,
    attached: Formats,
    captures: &'a mut Captures<'gpu>,
    /// With its render area.
    last: Option<(&'a Draw, Rect)>,
}

impl<'a, 'gpu> Recorder<'a, 'gpu> {
    pub(super) fn new(
        device: &'a Device,
        commands: &'a Commands<'a>,
        bindings: Bindings,
        frame: &'a Frame,
        captures: &'a mut Captures<'gpu>,
    ) -> Self {
        Self { device, commands, bindings, frame, attached: frame.attached(), captures, last: None }
    }

    pub(super) fn passes(&mut self, passes: &'a [Pass], images: &Images, pool: vk::QueryPool) {
        let (device, raw, mut queries) = (self.commands.device, self.commands.raw, 0..);
        for (nth, pass) in passes.iter().enumerate() {
            if nth > 0 {
                self.commands.barrier(Access::ATTACHMENTS, Access::ATTACHMENTS);
            }
            let suspends_after = pass.scope.suspends_after.filter(|&it| it < pass.steps.len());
            let flags = suspends_after.map_or(Flags::empty(), |_| Flags::SUSPENDING);
            self.begin(pass, images, flags);
            let query = pass.scope.occlusion_query.then(|| queries.next()).flatten();
            if let Some(query) = query {
                unsafe { device.cmd_begin_query(raw, pool, query, vk::QueryControlFlags::PRECISE) };
            }
            for (done, step) in pass.steps.iter().enumerate() {
                if suspends_after == Some(done) {
                    unsafe { self.device.rendering.cmd_end_rendering(raw) };
                    self.begin(pass, images, Flags::RESUMING);
                }
                match step {
                    &Step::Clear { slot, rect, layer, value } => {
                        self.clear(slot, rect, layer, value)
                    }
                    Step::Draw(draw) => self.draw(draw, pass.area(self.frame)),
                }
            }
            if let Some(query) = query {
                unsafe { device.cmd_end_query(raw, pool, query) };
            }
            unsafe { self.device.rendering.cmd_end_rendering(raw) };
        }
    }

    fn begin(&self, pass: &Pass, images: &Images, flags: Flags) {
        let layout = vk::ImageLayout::GENERAL;
        let view = |slot, resolved| images.find(slot, resolved).expect("the slot is in use").view;
        let attachments: [_; SLOTS] = array::from_fn(|slot| {
            let (it, unused) = (&pass.attachments[slot], vk::RenderingAttachmentInfo::default());
            let Some(format) = &self.attached[slot] else { return unused };
            let info = unused.image_view(view(slot, false)).image_layout(layout);
            let info =
                info.load_op(it.load).store_op(it.store).clear_value(clear_value(format, it.clear));
            let mode = match slot >= DEPTH || format.is_integer() {
                _ if !it.resolve => return info,
                true => vk::ResolveModeFlags::SAMPLE_ZERO,
                false => vk::ResolveModeFlags::AVERAGE,
            };
            info.resolve_mode(mode)
                .resolve_image_view(view(slot, true))
                .resolve_image_layout(layout)
        });
        let info = vk::RenderingInfo::default()
            .flags(flags)
            .render_area(pass.area(self.frame).into())
            .layer_count(self.frame.layers)
            .color_attachments(&attachments[..self.frame.color_count()])
            .depth_attachment(&attachments[DEPTH])
            .stencil_attachment(&attachments[STENCIL]);
        unsafe { self.device.rendering.cmd_begin_rendering(self.commands.raw, &info) };
    }

    fn clear(&self, slot: usize, rect: Rect, layer: Option<u32>, value: [f32; 4]) {
        let format = self.attached[slot].expect("the slot is in use");
        let attachment = [vk::ClearAttachment {
            aspect_mask: format.aspect,
            color_attachment: slot as u32,
            clear_value: clear_value(&format, value),
        }];
        let (base_array_layer, layer_count) = layer.map_or((0, self.frame.layers), |it| (it, 1));
        let rect = [vk::ClearRect { rect: rect.into(), base_array_layer, layer_count }];
        unsafe {
            self.commands.device.cmd_clear_attachments(self.commands.raw, &attachment, &rect)
        };
    }

    fn draw(&mut self, draw: &'a Draw, area: Rect) {
        let (last, bindings) = (self.last.replace((draw, area)), self.bindings);
        let mut bound = Pipeline {
            raw: vk::Pipeline::null(),
            bind_point: vk::PipelineBindPoint::GRAPHICS,
            bindings,
        };
        if !last.is_some_and(|(last, _)| pipeline::is_shared(last, draw)) {
            bound.raw = pipeline::create(&self.device.gpu, bindings.layout, draw, self.frame, area);
            self.commands.bind(&bound);
        }
        let constants = |draw: &Draw| {
            let viewport = pipeline::viewport(&draw.state, self.frame);
            [draw.call.tint, [2.0 / viewport.width, 2.0 / viewport.height, 0.0, 0.0]]
        };
        if last.is_none_or(|(last, _)| constants(last) != constants(draw)) {
            self.commands.push(&bound, &constants(draw));
        }
        if draw.fixed.dynamic {
            self.set_state(draw, area, last.filter(|(last, _)| last.fixed.dynamic));
        }
        let viewport = pipeline::viewport(&draw.state, self.frame);
        let (gpu, commands) = (&self.device.gpu, self.commands);
        let call = || vertices::draw(gpu, commands, draw, &viewport);
        if draw.front.captures { self.captures.around(commands, &draw.call, call) } else { call() }
    }

    fn set_state(&self, draw: &Draw, area: Rect, last: Option<(&Draw, Rect)>) {
        let (core, raw, state) = (self.commands.device, self.commands.raw, &draw.state);
        let Device { dynamic, dynamic2, .. } = self.device;
        /// Makes the call if any of the fields differs from the last draw's.
        macro_rules! set {
            ($($part:ident $([$index:expr])? . $field:ident),+ => $call:expr) => {
                let differs =
                    |last: &Draw| $(last.$part$([$index])?.$field != draw.$part$([$index])?.$field)||+;
                if last.is_none_or(|(last, _)| differs(last)) {
                    unsafe { $call };
                }
            };
        }
        let views = |draw: &Draw, area| pipeline::views(&draw.front, &draw.state, self.frame, area);
        let (viewports, scissors) = views(draw, area);
        if last.is_none_or(|(last, area_then)| views(last, area_then).1 != scissors) {
            unsafe { core.cmd_set_scissor(raw, 0, &scissors) };
        }
        set!(state.viewport, state.flip_y, state.depth_range, front.viewports, front.viewport_step =>
            core.cmd_set_viewport(raw, 0, &viewports));
        set!(state.topology => dynamic.cmd_set_primitive_topology(raw, state.topology));
        set!(state.restart => dynamic2.cmd_set_primitive_restart_enable(raw, state.restart));
        let discard = state.rasterizer_discard;
        set!(state.rasterizer_discard => dynamic2.cmd_set_rasterizer_discard_enable(raw, discard));
        set!(state.cull => dynamic.cmd_set_cull_mode(raw, state.cull));
        set!(state.front_face => dynamic.cmd_set_front_face(raw, state.front_face));
        set!(state.line_width => core.cmd_set_line_width(raw, state.line_width));
        let [constant, clamp, slope] = state.depth_bias.unwrap_or([5e3, 0.0, 1.0]);
        set!(state.depth_bias => dynamic2.cmd_set_depth_bias_enable(raw, state.depth_bias.is_some()));
        set!(state.depth_bias => core.cmd_set_depth_bias(raw, constant, clamp, slope));
        set!(state.depth_test => dynamic.cmd_set_depth_test_enable(raw, state.depth_test));
        set!(state.depth_compare => dynamic.cmd_set_depth_compare_op(raw, state.depth_compare));
        set!(state.depth_write => dynamic.cmd_set_depth_write_enable(raw, state.depth_write));
        set!(state.stencil_test => dynamic.cmd_set_stencil_test_enable(raw, state.stencil_test));
        set!(state.blend_constants => core.cmd_set_blend_constants(raw, &state.blend_constants));
        for (i, face) in
            [vk::StencilFaceFlags::FRONT, vk::StencilFaceFlags::BACK].into_iter().enumerate()
        {
            let it = draw.stencil[i];
            set!(stencil[i].fail, stencil[i].pass, stencil[i].depth_fail, stencil[i].compare =>
                dynamic.cmd_set_stencil_op(raw, face, it.fail, it.pass, it.depth_fail, it.compare));
            let [reference, compared, written] =
                [it.reference, it.compare_mask, it.write_mask].map(u32::from);
            set!(stencil[i].reference => core.cmd_set_stencil_reference(raw, face, reference));
            set!(stencil[i].compare_mask => core.cmd_set_stencil_compare_mask(raw, face, compared));
            set!(stencil[i].write_mask => core.cmd_set_stencil_write_mask(raw, face, written));
        }
    }
}
