//! A case as plain data: attachments, and passes of draws and clears over them.

use std::{array, fmt};

use ash::vk::{self, ImageAspectFlags as Aspect, PrimitiveTopology as Topology};

use super::format::Format;
use super::front::Front;
use super::settings::settings;

/// Slots are the eight colour locations, and then these two.
pub(super) const DEPTH: usize = 8;
pub(super) const STENCIL: usize = DEPTH + 1;
pub(super) const SLOTS: usize = DEPTH + 2;

/// An x from which nothing reaches the frame. Large draws have most of their vertices there.
pub(super) const FAR: f32 = -256.0;

/// What multisampled attachments start with, since no buffer can be copied to them.
pub(super) const BACKGROUND: [f32; 4] = [0.8125, 0.1875, 0.5625, 0.3125];

#[derive(Clone, PartialEq)]
pub(super) struct Case {
    pub frame: Frame,
    pub passes: Vec<Pass>,
}

settings! {
    /// The device and the attachments.
    Frame {
        robust: bool = false,
        anisotropy: bool = false,
        size: [i32; 2] = [0; 2],
        samples: usize = 1,
        layers: u32 = 1,
        linear_tiling: bool = false,
        colors: [Option<vk::Format>; DEPTH] = [None; DEPTH],
        depth_stencil: Option<vk::Format> = None,
        /// The slot of an aspect that the passes leave out.
        unattached: Option<usize> = None,
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct Pass {
    pub scope: Scope,
    pub attachments: [Attachment; SLOTS],
    pub steps: Vec<Step>,
}

settings! {
    Scope {
        /// By default, the whole frame.
        area: Option<Rect> = None,
        occlusion_query: bool = false,
        /// The pass is suspended and resumed after this many steps.
        suspends_after: Option<usize> = None,
    }
}

settings! {
    Attachment {
        load: vk::AttachmentLoadOp = vk::AttachmentLoadOp::LOAD,
        /// For [`Format::clear_value`].
        clear: [f32; 4] = [0.0; 4],
        store: vk::AttachmentStoreOp = vk::AttachmentStoreOp::STORE,
        resolve: bool = false,
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Step {
    /// Of one layer, or else of all.
    Clear {
        slot: usize,
        rect: Rect,
        layer: Option<u32>,
        value: [f32; 4],
    },
    Draw(Box<Draw>),
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Draw {
    pub shaders: Shaders,
    pub front: Front,
    pub fixed: Fixed,
    pub blends: [Blend; DEPTH],
    pub state: State,
    /// Front and back.
    pub stencil: [Stencil; 2],
    pub call: Call,
    /// In the order of drawing. `None` restarts.
    pub vertices: Vec<Option<Vertex>>,
}

/// Where a fragment's colour starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Input {
    White,
    Flat,
    Smooth,
    NoPerspective,
    FragCoord,
    PointCoord,
}

/// What makes the fragment shader run for each sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PerSample {
    State,
    Decoration,
    SampleId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Discard {
    Kill,
    /// Comes before the texture is sampled.
    Demote,
}

settings! {
    /// What the shaders do. `shaders` says how.
    Shaders {
        /// Of an input that moves each instance.
        divisor: Option<u32> = None,
        reads_indices: bool = false,
        /// An input lies far outside its buffer.
        overruns: bool = false,
        clip_distances: usize = 0,
        cull_distance: bool = false,
        no_fragment_shader: bool = false,
        input: Input = Input::White,
        relaxed: bool = false,
        per_sample: Option<PerSample> = None,
        reads_facing: bool = false,
        /// The level that is sampled, and the log of the footprint's aspect ratio.
        texture: Option<(u32, u32)> = None,
        /// A fragment's key depends on its pixel.
        patterned: bool = false,
        /// It marks its pixel in a storage buffer, unless it has been demoted.
        stores: bool = false,
        discard: Option<Discard> = None,
        writes_depth: bool = false,
        writes_mask: bool = false,
        early_tests: bool = false,
        /// Whether targets with an empty write mask get no output.
        omits_masked: bool = false,
    }
}

settings! {
    /// State that only a pipeline can set.
    Fixed {
        /// Whether [`State`] and [`Stencil`] are dynamic.
        dynamic: bool = false,
        provoking_last: bool = false,
        depth_clamp: bool = false,
        sample_mask: u32 = !0,
        alpha_to_coverage: bool = false,
        alpha_to_one: bool = false,
        logic_op: Option<vk::LogicOp> = None,
    }
}

/// The operation, and the factors of the source and the destination.
pub(super) type Equation = (vk::BlendOp, vk::BlendFactor, vk::BlendFactor);
const REPLACE: Equation = (vk::BlendOp::ADD, vk::BlendFactor::ONE, vk::BlendFactor::ZERO);

settings! {
    Blend {
        enable: bool = false,
        color: Equation = REPLACE,
        alpha: Equation = REPLACE,
        write_mask: vk::ColorComponentFlags = vk::ColorComponentFlags::RGBA,
    }
}

settings! {
    /// State that commands can set too.
    State {
        topology: Topology = Topology::TRIANGLE_LIST,
        restart: bool = false,
        /// By default, the whole frame.
        viewport: Option<Rect> = None,
        flip_y: bool = false,
        depth_range: [f32; 2] = [0.0, 1.0],
        /// Cut to the render area.
        scissor: Option<Rect> = None,
        rasterizer_discard: bool = false,
        cull: vk::CullModeFlags = vk::CullModeFlags::NONE,
        front_face: vk::FrontFace = vk::FrontFace::COUNTER_CLOCKWISE,
        line_width: f32 = 1.0,
        /// The constant factor, the clamp and the slope factor.
        depth_bias: Option<[f32; 3]> = None,
        depth_test: bool = false,
        depth_compare: vk::CompareOp = vk::CompareOp::ALWAYS,
        depth_write: bool = false,
        stencil_test: bool = false,
        blend_constants: [f32; 4] = [0.0; 4],
    }
}

settings! {
    Stencil {
        compare: vk::CompareOp = vk::CompareOp::ALWAYS,
        fail: vk::StencilOp = vk::StencilOp::KEEP,
        depth_fail: vk::StencilOp = vk::StencilOp::KEEP,
        pass: vk::StencilOp = vk::StencilOp::KEEP,
        reference: u8 = 0,
        compare_mask: u8 = !0,
        write_mask: u8 = !0,
    }
}

settings! {
    /// The draw command, and where its vertices lie.
    Call {
        /// Zero if the draw has no indices.
        index_bytes: u32 = 0,
        first_index: u32 = 0,
        /// The vertex offset makes up the difference from `first_vertex`.
        least_index: u32 = 0,
        /// From one vertex that an index names to the next.
        index_step: u32 = 1,
        descending: bool = false,
        first_vertex: u32 = 0,
        /// So many vertices that lie [`FAR`] come before the draw's own.
        lead: usize = 0,
        instances: u32 = 1,
        first_instance: u32 = 0,
        indirect: bool = false,
        /// A push constant that multiplies the colour.
        tint: [f32; 4] = [1.0; 4],
        /// The vertices that transform feedback's buffer already holds, and has room for.
        captured: u32 = 0,
        room: u32 = 100,
    }
}

settings! {
    Vertex {
        /// In pixels, on the grid of subpixels.
        at: [f32; 2] = [0.0; 2],
        /// After the division by `w`.
        z: f32 = 0.25,
        /// A power of two, so that dividing by it is exact.
        w: f32 = 1.0,
        color: [f32; 4] = [1.0; 4],
        key: u32 = 0,
        clip: [f32; 2] = [1.0; 2],
        cull: f32 = 1.0,
        point_size: f32 = 1.0,
    }
}

/// The pixels from `min` up to `max`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Rect {
    pub min: [i32; 2],
    pub max: [i32; 2],
}

impl Rect {
    pub(super) fn size(self) -> [i32; 2] {
        [0, 1].map(|axis| self.max[axis] - self.min[axis])
    }

    pub(super) fn is_empty(self) -> bool {
        self.size().contains(&0)
    }

    pub(super) fn within(self, outer: Self) -> Self {
        let clamp = |at: [i32; 2]| [0, 1].map(|i| at[i].clamp(outer.min[i], outer.max[i]));
        Self { min: clamp(self.min), max: clamp(self.max) }
    }

    pub(super) fn moved(self, by: [i32; 2]) -> Self {
        let [min, max] = [self.min, self.max].map(|[x, y]| [x + by[0], y + by[1]]);
        Self { min, max }
    }

    pub(super) fn pixels(self) -> impl Iterator<Item = [i32; 2]> {
        let row = move |y| (self.min[0]..self.max[0]).map(move |x| [x, y]);
        (self.min[1]..self.max[1]).flat_map(row)
    }
}

impl From<Rect> for vk::Rect2D {
    fn from(rect: Rect) -> Self {
        let ([x, y], [width, height]) = (rect.min, rect.size().map(i32::cast_unsigned));
        Self { offset: vk::Offset2D { x, y }, extent: vk::Extent2D { width, height } }
    }
}

impl fmt::Debug for Rect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "x {}..{} y {}..{}", self.min[0], self.max[0], self.min[1], self.max[1])
    }
}

/// By slot.
pub(super) type Formats = [Option<Format>; SLOTS];

impl Frame {
    pub(super) fn rect(&self) -> Rect {
        Rect { min: [0; 2], max: self.size }
    }

    /// Of all layers.
    pub(super) fn pixel_count(&self) -> usize {
        (self.size[0] * self.size[1]) as usize * self.layers as usize
    }

    pub(super) fn pixel_number(&self, [x, y]: [i32; 2], layer: u32) -> usize {
        ((layer as i32 * self.size[1] + y) * self.size[0] + x) as usize
    }

    /// The numbers of a rectangle's pixels, in one layer or else in all.
    pub(super) fn pixel_numbers(
        &self,
        rect: Rect,
        layer: Option<u32>,
    ) -> impl Iterator<Item = usize> {
        let layers = layer.map_or(0..self.layers, |it| it..it + 1);
        layers.flat_map(move |layer| rect.pixels().map(move |at| self.pixel_number(at, layer)))
    }

    /// Of every aspect that the images have.
    pub(super) fn formats(&self) -> Formats {
        array::from_fn(|slot| match slot {
            DEPTH => Format::new(self.depth_stencil?, Aspect::DEPTH),
            STENCIL => Format::new(self.depth_stencil?, Aspect::STENCIL),
            _ => Format::new(self.colors[slot]?, Aspect::COLOR),
        })
    }

    /// Of the aspects that passes draw to.
    pub(super) fn attached(&self) -> Formats {
        let mut formats = self.formats();
        self.unattached.inspect(|&slot| formats[slot] = None);
        formats
    }

    /// Counts the unused locations below the last.
    pub(super) fn color_count(&self) -> usize {
        self.colors.iter().rposition(Option::is_some).map_or(0, |last| last + 1)
    }
}

impl Case {
    pub(super) fn draws(&self) -> impl Iterator<Item = &Draw> {
        self.passes.iter().flat_map(|pass| &pass.steps).filter_map(|step| match step {
            Step::Draw(draw) => Some(&**draw),
            Step::Clear { .. } => None,
        })
    }

    /// Whether a slot's image has a single-sampled one beside it.
    pub(super) fn resolves(&self, slot: usize) -> bool {
        let sharing = if slot < DEPTH { slot..slot + 1 } else { DEPTH..SLOTS };
        self.passes.iter().any(|pass| pass.attachments[sharing.clone()].iter().any(|it| it.resolve))
    }
}

impl Pass {
    pub(super) fn area(&self, frame: &Frame) -> Rect {
        self.scope.area.unwrap_or(frame.rect())
    }
}

impl State {
    pub(super) fn viewport(&self, frame: &Frame) -> Rect {
        self.viewport.unwrap_or(frame.rect())
    }

    pub(super) fn scissor(&self, area: Rect) -> Rect {
        self.scissor.map_or(area, |scissor| scissor.within(area))
    }
}

impl Blend {
    pub(super) fn is_dual_source(&self) -> bool {
        let factors = [self.color.1, self.color.2, self.alpha.1, self.alpha.2];
        factors.iter().any(|&factor| factor >= vk::BlendFactor::SRC1_COLOR)
    }
}

impl Draw {
    /// The vertices that the command names, with the lead and the restarts.
    pub(super) fn count(&self) -> usize {
        self.call.lead + self.vertices.len()
    }

    pub(super) fn vertex(&self, nth: usize) -> Option<Vertex> {
        match nth.checked_sub(self.call.lead) {
            Some(own) => self.vertices[own],
            None => Some(Vertex { at: [FAR, 0.0], key: nth as u32, ..Vertex::default() }),
        }
    }

    /// How far the `nth` vertex lies beyond the first in their buffer. Equal vertices share an index.
    pub(super) fn place(&self, nth: usize) -> u32 {
        if self.call.index_bytes == 0 {
            return nth as u32;
        }
        let mut earlier = self.call.lead..nth;
        let first = earlier.find(|&it| self.vertex(it) == self.vertex(nth)).unwrap_or(nth);
        let rank = if self.call.descending { self.count() - 1 - first } else { first };
        rank as u32 * self.call.index_step
    }

    /// The pixels by which one element of the per-instance input moves a vertex.
    pub(super) fn shift(element: u32) -> [f32; 2] {
        let is_seen = element < 10 || element % 1024 == 1000;
        [if is_seen { (element * 3 % 7) as f32 } else { FAR }, -((element * 2 % 5) as f32)]
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// A line for each element that is not plain.
        fn list<T: fmt::Debug + Default + PartialEq>(
            f: &mut fmt::Formatter<'_>,
            indent: &str,
            all: &[T],
        ) -> fmt::Result {
            let mut odd = all.iter().enumerate().filter(|(_, it)| **it != T::default());
            odd.try_for_each(|(index, it)| writeln!(f, "{indent}{index}: {it:?}"))
        }
        writeln!(f, "  {:?}", self.frame)?;
        for pass in &self.passes {
            writeln!(f, "  pass: {:?}", pass.scope)?;
            list(f, "    slot ", &pass.attachments)?;
            for step in &pass.steps {
                match step {
                    Step::Clear { slot, rect, layer, value } => {
                        writeln!(f, "    clear: slot {slot}, {rect:?}, {layer:?}, to {value:?}")?
                    }
                    Step::Draw(draw) => {
                        let Draw { shaders, front, fixed, blends, state, stencil, call, vertices } =
                            &**draw;
                        writeln!(f, "    draw: {call:?}\n      {shaders:?}")?;
                        writeln!(f, "      {front:?}\n      {fixed:?}\n      {state:?}")?;
                        list(f, "      slot ", blends)?;
                        list(f, "      face ", stencil)?;
                        vertices.iter().try_for_each(|vertex| match vertex {
                            Some(vertex) => writeln!(f, "      {vertex:?}"),
                            None => writeln!(f, "      restart"),
                        })?;
                    }
                }
            }
        }
        Ok(())
    }
}
