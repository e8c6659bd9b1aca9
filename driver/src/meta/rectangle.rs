//! Drawing a rectangle into one output of a pass.

use std::sync::{Arc, LazyLock};

use ash::vk;
use embla_compiler::abi::Numeric;
use embla_compiler::ir::NumClass;

use super::rectangle_shader::{self as shader, Paint};
use super::{Programs, cached};
use crate::pipe::format::raw_format;
use crate::pipe::{
    Attachment, BindPoint, BindingDesc, DescriptorSet, Device, GraphicsProgram, GraphicsState,
    ImageView, Load, Output, PassDesc, Recorder, Rect, Result, Sampler, SetLayout, State,
};

/// One texture with its sampler.
static SET_LAYOUT: LazyLock<Arc<SetLayout>> = LazyLock::new(|| {
    let ty = vk::DescriptorType::COMBINED_IMAGE_SAMPLER;
    SetLayout::new(vec![BindingDesc { binding: 0, ty, count: 1, immutable_samplers: Vec::new() }])
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) output: Output,
    /// What the shader takes a colour target for, and the channels that it writes.
    pub(super) format: vk::Format,
    pub(super) channels: vk::ColorComponentFlags,
    pub(super) samples: u32,
    pub(super) paint: Paint,
}

impl Key {
    pub(super) fn new(output: Output, target: &ImageView, paint: Paint) -> Self {
        let format =
            if let Output::Color(_) = output { target.format() } else { vk::Format::UNDEFINED };
        Self {
            output,
            format,
            channels: vk::ColorComponentFlags::RGBA,
            samples: target.samples(),
            paint,
        }
    }

    fn compile(self, device: &Device) -> Result<Arc<GraphicsProgram>> {
        let (faces, topology) =
            (vk::StencilFaceFlags::FRONT_AND_BACK, vk::PrimitiveTopology::TRIANGLE_STRIP);
        let mut state = GraphicsState {
            topology,
            fixed: vec![State::Topology(topology)],
            ..Default::default()
        };
        state.multisample.samples = self.samples;
        let (compare, replace) = (vk::CompareOp::ALWAYS, vk::StencilOp::REPLACE);
        match self.output {
            Output::Color(location) => {
                state.targets[location].format = self.format;
                state.targets[location].blend.color_write_mask = self.channels;
            }
            Output::Depth => {
                state.fixed.extend([
                    State::DepthTest(true),
                    State::DepthWrite(true),
                    State::DepthCompare(compare),
                ]);
            }
            Output::Stencil => state.fixed.extend([
                State::StencilTest(true),
                State::StencilOps {
                    faces,
                    fail: replace,
                    pass: replace,
                    depth_fail: replace,
                    compare,
                },
                State::StencilCompareMask(faces, 0xff),
                State::StencilWriteMask(faces, 0xff),
            ]),
        }
        let fragment = shader::fragment(self.output, self.paint);
        let sets = std::slice::from_ref(&*SET_LAYOUT);
        GraphicsProgram::internal(device, sets, &shader::vertex(), fragment.as_ref(), state)
    }
}

/// The format in which a view's texels pass through the tile buffer unchanged.
pub(super) fn exact_format(view: &ImageView) -> vk::Format {
    if view.info.blendable.is_some() { view.format() } else { raw_format(view.info.bytes) }
}

/// The class of number that sampling a colour view gives.
pub(super) fn class(view: &ImageView) -> NumClass {
    match view.info.numeric {
        Numeric::Uint => NumClass::Unsigned,
        Numeric::Sint => NumClass::Signed,
        _ => NumClass::Float,
    }
}

impl Recorder {
    /// Begins a pass over every layer of one colour target.
    pub(super) fn begin_color_pass(
        &mut self,
        view: &Arc<ImageView>,
        area: Rect,
        load: Load<[u32; 4]>,
    ) {
        let mut pass =
            PassDesc { area: area.into(), layers: view.layers.len() as u32, ..Default::default() };
        pass.colors[0] =
            Some(Attachment { view: Arc::clone(view), load, store: true, resolve: None });
        self.begin_pass(pass);
    }

    pub(super) fn bind_texture(&mut self, view: Arc<ImageView>, sampler: Sampler) {
        let mut set = DescriptorSet::new(&SET_LAYOUT);
        let descriptor = &mut set.descriptors_mut(0, 0)[0];
        (descriptor.view, descriptor.sampler) = (view.descriptor(), sampler);
        self.bind_set(BindPoint::Graphics, 0, &set, &[]);
        self.keep(view);
    }

    /// `paint` holds the words that the key's [`Paint`] takes.
    pub(super) fn draw_rectangle(
        &mut self,
        key: Key,
        rect: Rect,
        depth: f32,
        paint: &[u32],
    ) -> Result<()> {
        let device = self.device();
        let program = cached(&Programs::of(device).rectangles, key, || key.compile(device))?;
        self.bind_graphics(&program);
        let [width, height] = rect.max.map(|side| side as f32);
        self.set_state(State::Viewport(vk::Viewport {
            width,
            height,
            max_depth: 1.0,
            ..Default::default()
        }));
        self.set_state(State::Scissor(rect.into()));
        let corners = [rect.min, rect.max].map(|corner| corner.map(|at| (at as f32).to_bits()));
        self.push_words(shader::CORNERS, corners.as_flattened());
        self.push_words(shader::PAINT, paint);
        self.push_words(shader::DEPTH, &[depth.to_bits()]);
        self.draw(vk::DrawIndirectCommand {
            vertex_count: 4,
            instance_count: 1,
            ..Default::default()
        });
        Ok(())
    }
}
