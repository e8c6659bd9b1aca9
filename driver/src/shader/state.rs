//! Graphics state. A pipeline has one value of it, and so has a list as it runs; binding copies
//! from the first to the second. Mesa's `vk_dynamic_graphics_state` has the same shape.

use std::sync::Arc;

use ash::vk;
use bitflags::bitflags;
use embla_hw::desc::{CompareFunc, Stencil, StencilOp};
use embla_hw::format::PixelFormat;

use super::tile_map::TileMap;
use crate::error::{Error, Result};
use crate::resource::format::FormatInfo;
use crate::resource::{Output, Outputs, Rect, Slot, compare_func, limits};

/// A piece of [`GraphicsState`] that a pipeline may leave to commands.
#[derive(Clone, Copy, Debug)]
pub enum State {
    /// The first is its index, here and in the next.
    Viewport(u8, vk::Viewport),
    Scissor(u8, vk::Rect2D),
    ViewportCount(u8),
    PatchSize(u8),
    /// No location has an input until it is given one again.
    NoAttributes,
    Attribute(u8, VertexAttribute),
    LineWidth(f32),
    DepthBiasEnable(bool),
    DepthBias {
        constant: f32,
        clamp: f32,
        slope: f32,
    },
    BlendConstants([f32; 4]),
    CullMode(vk::CullModeFlags),
    FrontFace(vk::FrontFace),
    /// Must be of the same class (points, lines or triangles) as the pipeline's.
    Topology(vk::PrimitiveTopology),
    PrimitiveRestart(bool),
    RasterizerDiscard(bool),
    DepthTest(bool),
    DepthWrite(bool),
    DepthCompare(vk::CompareOp),
    StencilTest(bool),
    StencilOps {
        faces: vk::StencilFaceFlags,
        fail: vk::StencilOp,
        pass: vk::StencilOp,
        depth_fail: vk::StencilOp,
        compare: vk::CompareOp,
    },
    StencilCompareMask(vk::StencilFaceFlags, u32),
    StencilWriteMask(vk::StencilFaceFlags, u32),
    StencilReference(vk::StencilFaceFlags, u32),
    VertexStride {
        binding: u32,
        stride: u32,
    },
}

bitflags! {
    /// Kinds of change, which say what a draw must encode again.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Dirty: u32 {
        const PROGRAM = 1 << 0;
        /// A bit for each set's descriptors, and eight that all dynamic offsets share.
        const DESCRIPTORS = 0xff << 16;
        const SETS = 0xffff << 16;
        const PUSH_CONSTANTS = 1 << 2;
        const VERTEX_BUFFERS = 1 << 3;
        const INDEX_BUFFER = 1 << 4;
        const VIEWPORT = 1 << 5;
        const SCISSOR = 1 << 6;
        /// How primitives are assembled and culled.
        const PRIMITIVE = 1 << 7;
        /// What the fragment shader's renderer state holds.
        const TESTS = 1 << 8;
        const BLEND_CONSTANTS = 1 << 9;
        /// A draw's own arguments.
        const ARGUMENTS = 1 << 10;
        /// What the planner reckons that a vertex or a fragment takes.
        const TARIFF = 1 << 11;
        /// A set with a null descriptor is bound, or was.
        const NULLS = 1 << 12;
        /// Those that reach no further than a stage's uniforms and descriptor tables.
        const TABLES = Self::SETS.bits() | Self::PUSH_CONSTANTS.bits();
    }
}

impl Dirty {
    pub(crate) fn of_descriptors(set: u32) -> Self {
        const { assert!(limits::DESCRIPTOR_SETS <= 8) };
        Self::from_bits_retain(1 << 16 << set)
    }

    pub(crate) fn of_offset(set: u32, nth: u32) -> Self {
        Self::from_bits_retain(1 << 24 << ((3 * set + nth) % 8))
    }

    /// The changes that replace a descriptor, or move its buffer.
    pub(crate) fn of_slot(slot: Slot) -> Self {
        match slot {
            Slot::NONE => Self::empty(),
            Slot { set, dynamic: u32::MAX, .. } => Self::of_descriptors(set),
            Slot { set, dynamic, .. } => Self::of_descriptors(set) | Self::of_offset(set, dynamic),
        }
    }
}

/// How one vertex input is read. Its stride is a [`State`].
#[derive(Clone, Copy, Debug)]
pub struct VertexAttribute {
    binding: u8,
    bytes: u8,
    by_instance: bool,
    pub(crate) format: PixelFormat,
    pub(crate) offset: u32,
    divisor: u32,
}

impl VertexAttribute {
    /// Also gives its location. `divisor` is `None` for an input that advances by vertex.
    pub fn new(
        desc: &vk::VertexInputAttributeDescription,
        divisor: Option<u32>,
    ) -> Result<(u8, Self)> {
        let &vk::VertexInputAttributeDescription { location, binding, format, offset } = desc;
        if location as usize >= limits::VERTEX_ATTRIBUTES
            || binding as usize >= limits::VERTEX_BUFFERS
        {
            return Err(Error::Unsupported(format!(
                "vertex input {location} from binding {binding}"
            )));
        }
        let info = FormatInfo::of(format)?;
        let attribute = Self {
            binding: binding as u8,
            bytes: info.bytes as u8,
            by_instance: divisor.is_some(),
            format: info.pixel,
            offset,
            divisor: divisor.unwrap_or(0),
        };
        Ok((location as u8, attribute))
    }

    pub(crate) fn binding(self) -> usize {
        self.binding.into()
    }

    /// Where it ends in a vertex.
    pub(crate) fn end(self) -> u32 {
        self.offset + u32::from(self.bytes)
    }

    /// `None` advances by vertex, and `Some(n)` every n instances.
    pub(crate) fn divisor(self) -> Option<u32> {
        self.by_instance.then_some(self.divisor)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ColorTarget {
    /// `UNDEFINED` where the pass has no attachment.
    pub format: vk::Format,
    pub blend: vk::PipelineColorBlendAttachmentState,
}

#[derive(Clone, Copy, Debug)]
pub struct Multisample {
    pub samples: u32,
    pub mask: u32,
    /// `Some(minSampleShading)` if sample shading is enabled.
    pub min_shading: Option<f32>,
    pub alpha_to_coverage: bool,
    pub alpha_to_one: bool,
}

impl Default for Multisample {
    fn default() -> Self {
        Self {
            samples: 1,
            mask: !0,
            min_shading: None,
            alpha_to_coverage: false,
            alpha_to_one: false,
        }
    }
}

/// Declares each piece once: its field, Vulkan's name for it as dynamic state, and what a change to
/// it outdates.
macro_rules! graphics_state {
    (
        output { $($(#[$told:meta])* $output:ident: $output_ty:ty,)* }
        compiled { $($(#[$about:meta])* $vis:vis $compiled:ident: $compiled_ty:ty,)* }
        dynamic { $($(#[$doc:meta])* $field:ident: $ty:ty, $name:ident, $dirty:ident;)* }
    ) => {
        /// Pairs are front, then back.
        #[derive(Clone, Default)]
        pub struct GraphicsState {
            $($(#[$told])* pub $output: $output_ty,)*
            $($(#[$about])* $vis $compiled: $compiled_ty,)*
            $($(#[$doc])* pub(crate) $field: $ty,)*
            /// By location.
            pub(crate) attributes: [Option<VertexAttribute>; limits::VERTEX_ATTRIBUTES],
            /// No location from this one on has any.
            locations: usize,
            pub(crate) has_dynamic_inputs: bool,
            /// Those after the first, which few programs have.
            further_viewports: Vec<ViewportTransform>,
            further_scissors: Vec<Rect>,
            given: Given,
        }

        /// Whether each dynamic piece has been given a value.
        #[derive(Clone, Copy, Default)]
        struct Given {
            $($field: bool,)*
        }

        impl GraphicsState {
            /// Leaves a piece to commands.
            pub(crate) fn make_dynamic(&mut self, name: vk::DynamicState) {
                match name {
                    $(vk::DynamicState::$name => self.given.$field = false,)*
                    vk::DynamicState::VERTEX_INPUT_EXT => self.has_dynamic_inputs = true,
                    _ => {}
                }
            }

            /// Takes what a pipeline's shaders are compiled for. Its output is all in its programs.
            pub(crate) fn copy_compiled(&mut self, from: &Self) {
                $(self.$compiled = from.$compiled;)*
                if !from.has_dynamic_inputs {
                    let stale = std::mem::replace(&mut self.locations, from.locations);
                    let used = ..stale.max(from.locations);
                    self.attributes[used].copy_from_slice(&from.attributes[used]);
                }
            }

            /// Takes the dynamic pieces that a pipeline has been given.
            pub(crate) fn copy_given(&mut self, from: &Self) -> Dirty {
                let has_further = !(from.further_viewports.is_empty() && from.further_scissors.is_empty());
                let mut dirty = if has_further { self.copy_further(from) } else { Dirty::empty() };
                $(if from.given.$field {
                    dirty |= self.$field(|_| from.$field);
                })*
                dirty
            }

            $(fn $field(&mut self, new: impl FnOnce($ty) -> $ty) -> Dirty {
                let (old, new) = (self.$field, new(self.$field));
                (self.$field, self.given.$field) = (new, true);
                if new == old { Dirty::empty() } else { Dirty::$dirty }
            })*
        }
    };
}

graphics_state! {
    output {
        /// By location.
        targets: [ColorTarget; limits::COLOR_TARGETS],
        logic_op: Option<vk::LogicOp>,
        view_mask: u32,
        tile_map: Option<Arc<TileMap>>,
        /// The map is the pipeline's own, as in dynamic rendering, and no subpass's.
        owns_tile_map: bool,
        polygon_mode: vk::PolygonMode,
        rasterized_stream: u8,
        lower_left_domain: bool,
    }
    compiled {
        pub provoking_vertex_last: bool,
        pub depth_clamp: bool,
        pub no_depth_clip: bool,
        /// The near plane is at -w, as in OpenGL.
        pub negative_one_to_one: bool,
        pub bresenham_lines: bool,
        pub multisample: Multisample,
    }
    dynamic {
        strides: [u32; limits::VERTEX_BUFFERS], VERTEX_INPUT_BINDING_STRIDE, VERTEX_BUFFERS;
        /// A pipeline's gives the class of primitive, even if it is dynamic.
        topology: vk::PrimitiveTopology, PRIMITIVE_TOPOLOGY, PRIMITIVE;
        restart: bool, PRIMITIVE_RESTART_ENABLE, PRIMITIVE;
        patch_size: u8, PATCH_CONTROL_POINTS_EXT, PRIMITIVE;
        viewport_count: u8, VIEWPORT_WITH_COUNT, VIEWPORT;
        viewport: ViewportTransform, VIEWPORT, VIEWPORT;
        scissor: Rect, SCISSOR, SCISSOR;
        discard: bool, RASTERIZER_DISCARD_ENABLE, PRIMITIVE;
        cull: vk::CullModeFlags, CULL_MODE, PRIMITIVE;
        front_face: vk::FrontFace, FRONT_FACE, PRIMITIVE;
        line_width: f32, LINE_WIDTH, PRIMITIVE;
        depth_bias_enable: bool, DEPTH_BIAS_ENABLE, TESTS;
        /// The constant, the clamp and the slope.
        depth_bias: [f32; 3], DEPTH_BIAS, TESTS;
        depth_test: bool, DEPTH_TEST_ENABLE, TESTS;
        depth_write: bool, DEPTH_WRITE_ENABLE, TESTS;
        depth_compare: CompareFunc, DEPTH_COMPARE_OP, TESTS;
        stencil_test: bool, STENCIL_TEST_ENABLE, TESTS;
        /// Only the operations and the comparison count.
        stencil_ops: [Stencil; 2], STENCIL_OP, TESTS;
        stencil_compare_mask: [u8; 2], STENCIL_COMPARE_MASK, TESTS;
        stencil_write_mask: [u8; 2], STENCIL_WRITE_MASK, TESTS;
        stencil_reference: [u8; 2], STENCIL_REFERENCE, TESTS;
        blend_constants: [f32; 4], BLEND_CONSTANTS, BLEND_CONSTANTS;
    }
}

/// A `VkViewport` that can be compared.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct ViewportTransform {
    pub(crate) x: f32,
    pub(crate) y: f32,
    pub(crate) width: f32,
    pub(crate) height: f32,
    pub(crate) min_depth: f32,
    pub(crate) max_depth: f32,
}

impl GraphicsState {
    pub fn set(&mut self, state: State) {
        self.change(&state);
    }

    pub(crate) fn attribute(&self, location: u32) -> Option<VertexAttribute> {
        *self.attributes.get(location as usize)?
    }

    /// A bit for each location that advances by instance, and for each whose divisor is not one.
    pub(crate) fn instanced_locations(&self) -> [u32; 2] {
        let divisors = self.attributes.iter().map(|it| it.and_then(VertexAttribute::divisor));
        divisors.rfold([0; 2], |[all, divided], divisor| {
            [
                all << 1 | u32::from(divisor.is_some()),
                divided << 1 | u32::from(divisor.is_some_and(|it| it != 1)),
            ]
        })
    }

    /// Each viewport, with its scissor.
    pub(crate) fn viewports(&self) -> impl Iterator<Item = (ViewportTransform, Rect)> {
        let further =
            self.further_viewports.iter().copied().zip(self.further_scissors.iter().copied());
        [(self.viewport, self.scissor)]
            .into_iter()
            .chain(further)
            .take(self.viewport_count.max(1).into())
    }

    #[cold]
    fn copy_further(&mut self, from: &Self) -> Dirty {
        (1..)
            .zip(&from.further_viewports)
            .for_each(|(nth, &it)| _ = set_further(&mut self.further_viewports, nth, it));
        (1..)
            .zip(&from.further_scissors)
            .for_each(|(nth, &it)| _ = set_further(&mut self.further_scissors, nth, it));
        Dirty::VIEWPORT
    }

    /// Whether the viewport has been given and has no depth, so the hardware cannot clip against it.
    pub(crate) fn has_flat_depth(&self) -> bool {
        let ViewportTransform { min_depth, max_depth, .. } = self.viewport;
        self.given.viewport && min_depth == max_depth && !self.no_depth_clip
    }

    /// Whether these channels of the blend constants differ, or `None` until those are given.
    pub(crate) fn constants_differ(&self, channels: u8) -> Option<bool> {
        let used = (0..4).filter(|channel| channels >> channel & 1 != 0);
        let mut values = used.map(|channel| self.blend_constants[channel].clamp(0.0, 1.0));
        let first = values.next();
        self.given.blend_constants.then(|| values.any(|value| Some(value) != first))
    }

    /// What draws write to, of depth and stencil.
    pub(crate) fn tests_write(&self) -> Outputs {
        let keeps = |ops: &Stencil| {
            [ops.stencil_fail(), ops.depth_fail(), ops.depth_pass()] == [StencilOp::Keep; 3]
        };
        let mut faces = self.stencil_ops.iter().zip(self.stencil_write_mask);
        let stencil = self.stencil_test && faces.any(|(ops, mask)| mask != 0 && !keeps(ops));
        let depth = self.depth_test && self.depth_write;
        [depth.then_some(Output::Depth), stencil.then_some(Output::Stencil)]
            .into_iter()
            .flatten()
            .collect()
    }

    pub(crate) fn change(&mut self, state: &State) -> Dirty {
        match *state {
            State::Viewport(0, viewport) => self.viewport(|_| viewport.into()),
            State::Viewport(nth, viewport) => {
                set_further(&mut self.further_viewports, nth, viewport.into())
            }
            State::Scissor(0, rect) => self.scissor(|_| rect.into()),
            State::Scissor(nth, rect) => set_further(&mut self.further_scissors, nth, rect.into()),
            State::ViewportCount(count) => self.viewport_count(|_| count),
            State::PatchSize(size) => self.patch_size(|_| size),
            State::NoAttributes => {
                self.attributes = [None; _];
                Dirty::VERTEX_BUFFERS
            }
            State::Attribute(location, attribute) => {
                self.attributes[usize::from(location)] = Some(attribute);
                self.locations = self.locations.max(usize::from(location) + 1);
                Dirty::VERTEX_BUFFERS
            }
            State::LineWidth(width) => self.line_width(|_| width),
            State::DepthBiasEnable(on) => self.depth_bias_enable(|_| on),
            State::DepthBias { constant, clamp, slope } => {
                self.depth_bias(|_| [constant, clamp, slope])
            }
            State::BlendConstants(color) => self.blend_constants(|_| color),
            State::CullMode(mode) => self.cull(|_| mode),
            State::FrontFace(face) => self.front_face(|_| face),
            State::Topology(topology) => self.topology(|_| topology),
            State::PrimitiveRestart(on) => self.restart(|_| on),
            State::RasterizerDiscard(on) => self.discard(|_| on),
            State::DepthTest(on) => self.depth_test(|_| on),
            State::DepthWrite(on) => self.depth_write(|_| on),
            State::DepthCompare(op) => self.depth_compare(|_| compare_func(op)),
            State::StencilTest(on) => self.stencil_test(|_| on),
            State::StencilOps { faces, fail, pass, depth_fail, compare } => {
                let ops = Stencil::new()
                    .with_stencil_fail(stencil_op(fail))
                    .with_depth_pass(stencil_op(pass))
                    .with_depth_fail(stencil_op(depth_fail))
                    .with_compare(compare_func(compare));
                self.stencil_ops(on_faces(faces, ops))
            }
            State::StencilCompareMask(faces, mask) => {
                self.stencil_compare_mask(on_faces(faces, mask as u8))
            }
            State::StencilWriteMask(faces, mask) => {
                self.stencil_write_mask(on_faces(faces, mask as u8))
            }
            State::StencilReference(faces, value) => {
                self.stencil_reference(on_faces(faces, value as u8))
            }
            State::VertexStride { binding, stride } => self.strides(|mut strides| {
                if let Some(slot) = strides.get_mut(binding as usize) {
                    *slot = stride;
                }
                strides
            }),
        }
    }
}

impl Extend<State> for GraphicsState {
    fn extend<I: IntoIterator<Item = State>>(&mut self, pieces: I) {
        pieces.into_iter().for_each(|piece| self.set(piece));
    }
}

impl From<vk::Viewport> for ViewportTransform {
    fn from(vk::Viewport { x, y, width, height, min_depth, max_depth }: vk::Viewport) -> Self {
        Self { x, y, width, height, min_depth, max_depth }
    }
}

/// The vertices of a point, a line or a triangle, without the adjacent ones.
pub(crate) fn corners(topology: vk::PrimitiveTopology) -> u32 {
    use vk::PrimitiveTopology as Topology;
    match topology {
        Topology::POINT_LIST => 1,
        Topology::LINE_LIST | Topology::LINE_LIST_WITH_ADJACENCY => 2,
        Topology::LINE_STRIP | Topology::LINE_STRIP_WITH_ADJACENCY => 2,
        _ => 3,
    }
}

#[cold]
fn set_further<T: Copy + Default>(further: &mut Vec<T>, nth: u8, value: T) -> Dirty {
    further.resize(further.len().max(nth.into()), T::default());
    further[usize::from(nth) - 1] = value;
    Dirty::VIEWPORT
}

fn on_faces<T: Copy>(faces: vk::StencilFaceFlags, new: T) -> impl FnOnce([T; 2]) -> [T; 2] {
    let pick = move |face, old| if faces.contains(face) { new } else { old };
    move |[front, back]| {
        [pick(vk::StencilFaceFlags::FRONT, front), pick(vk::StencilFaceFlags::BACK, back)]
    }
}

fn stencil_op(op: vk::StencilOp) -> StencilOp {
    match op {
        vk::StencilOp::ZERO => StencilOp::Zero,
        vk::StencilOp::REPLACE => StencilOp::Replace,
        vk::StencilOp::INCREMENT_AND_CLAMP => StencilOp::IncrementSaturate,
        vk::StencilOp::DECREMENT_AND_CLAMP => StencilOp::DecrementSaturate,
        vk::StencilOp::INVERT => StencilOp::Invert,
        vk::StencilOp::INCREMENT_AND_WRAP => StencilOp::IncrementWrap,
        vk::StencilOp::DECREMENT_AND_WRAP => StencilOp::DecrementWrap,
        _ => StencilOp::Keep,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn binding_leaves_dynamic_pieces_as_commands_set_them() {
        let (mut pipeline, mut bound) = (GraphicsState::default(), GraphicsState::default());
        pipeline.set(State::LineWidth(2.0));
        pipeline.set(State::DepthTest(true));
        pipeline.make_dynamic(vk::DynamicState::LINE_WIDTH);
        bound.set(State::LineWidth(5.0));
        assert_eq!(bound.copy_given(&pipeline), Dirty::TESTS);
        assert_eq!((bound.line_width, bound.depth_test), (5.0, true));
        assert_eq!(bound.copy_given(&pipeline), Dirty::empty());
    }
}
