//! The driver's own rectangles, which leave the application's bindings and last jobs alone.

use ash::vk;

use super::draw::{DrawJobs, DrawPart, DrawSetup};
use super::raster::Tests;
use super::render::RenderEncoder;
use crate::error::Result;
use crate::list::{BindPoint, Bindings, Rectangle};
use crate::resource::Descriptor;
use crate::shader::{Dirty, State};

impl RenderEncoder {
    pub(crate) fn rectangle(&mut self, rectangle: &Rectangle) -> Result<()> {
        let Rectangle { pipeline, output, rect, push_constants, texture, stencil_reference } =
            rectangle;
        let descriptor = texture.as_ref().map(|(view, sampler)| Descriptor {
            view: view.descriptor(),
            sampler: *sampler,
            ..Default::default()
        });
        let [width, height] = rect.max.map(|side| side as f32);
        let viewport = vk::Viewport { width, height, max_depth: 1.0, ..Default::default() };
        let faces = vk::StencilFaceFlags::FRONT_AND_BACK;

        let mut bindings = Bindings::new();
        bindings.bind_graphics(pipeline);
        bindings.bind_set(BindPoint::Graphics, 0, descriptor.as_slice(), &[]);
        bindings.push(0, push_constants);
        bindings.state.set(State::Viewport(0, viewport));
        bindings.state.set(State::StencilReference(faces, *stencil_reference));

        let tests = Tests { attached: (*output).into(), ..Tests::default() };
        let program = pipeline.usual();
        let setup = DrawSetup { program, clip: *rect, rasterizes: true, tests, layer: 0 };
        let triangle = DrawPart { count: 3, vertices: 3, instances: 1, ..Default::default() };
        self.draw(&mut DrawJobs::default(), Dirty::all(), &bindings, &setup, &triangle)
    }
}
