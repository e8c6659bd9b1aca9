//! Draw state that no shader depends on, so that a program or a command may set it.

use std::ops::{BitOr, BitOrAssign};

use ash::vk;
use embla_hw::desc::{CompareFunc, Stencil, StencilOp};

use super::limits;
use super::rect::Rect;

/// One piece of draw state. It holds until it is set again, by a command or by binding a program
/// that lists it.
#[derive(Clone, Copy, Debug)]
pub enum State {
    Viewport(vk::Viewport),
    Scissor(vk::Rect2D),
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
    /// Must be of the same class (points, lines or triangles) as the program's.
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

/// Kinds of change, which say what a draw must emit again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Dirty(u16);

impl Dirty {
    pub(super) const NONE: Self = Self(0);
    pub(super) const PROGRAM: Self = Self(1 << 0);
    pub(super) const SETS: Self = Self(1 << 1);
    pub(super) const PUSH_CONSTANTS: Self = Self(1 << 2);
    pub(super) const VERTEX_BUFFERS: Self = Self(1 << 3);
    pub(super) const VIEWPORT: Self = Self(1 << 4);
    pub(super) const SCISSOR: Self = Self(1 << 5);
    /// How primitives are assembled and culled.
    pub(super) const PRIMITIVE: Self = Self(1 << 6);
    /// What the fragment shader's renderer state holds.
    pub(super) const TESTS: Self = Self(1 << 7);
    pub(super) const BLEND_CONSTANTS: Self = Self(1 << 8);
    /// A draw's own arguments.
    pub(super) const ARGUMENTS: Self = Self(1 << 9);
    pub(super) const ALL: Self = Self(!0);

    pub(super) fn any(self, of: Self) -> bool {
        self.0 & of.0 != 0
    }
}

impl BitOr for Dirty {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Dirty {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The last value of each [`State`]. Pairs are front, then back.
#[derive(Clone, Default)]
pub(super) struct DrawState {
    pub(super) viewport: vk::Viewport,
    pub(super) scissor: Rect,
    pub(super) line_width: f32,
    pub(super) depth_bias_enable: bool,
    /// Constant, clamp and slope.
    pub(super) depth_bias: [f32; 3],
    pub(super) blend_constants: [f32; 4],
    pub(super) cull: vk::CullModeFlags,
    pub(super) front_face: vk::FrontFace,
    pub(super) topology: vk::PrimitiveTopology,
    pub(super) restart: bool,
    pub(super) discard: bool,
    pub(super) depth_test: bool,
    pub(super) depth_write: bool,
    pub(super) depth_compare: CompareFunc,
    pub(super) stencil_test: bool,
    pub(super) stencil: [Stencil; 2],
    pub(super) stencil_write_mask: [u8; 2],
    pub(super) strides: [u32; limits::VERTEX_BUFFERS],
}

impl DrawState {
    #[inline]
    pub(super) fn set(&mut self, state: &State) -> Dirty {
        match *state {
            State::Viewport(viewport) => {
                let words =
                    |v: vk::Viewport| [v.x, v.y, v.width, v.height, v.min_depth, v.max_depth];
                let old = std::mem::replace(&mut self.viewport, viewport);
                if words(old) == words(viewport) { Dirty::NONE } else { Dirty::VIEWPORT }
            }
            State::Scissor(rect) => update(&mut self.scissor, rect.into(), Dirty::SCISSOR),
            State::LineWidth(width) => update(&mut self.line_width, width, Dirty::PRIMITIVE),
            State::DepthBiasEnable(on) => update(&mut self.depth_bias_enable, on, Dirty::TESTS),
            State::DepthBias { constant, clamp, slope } => {
                update(&mut self.depth_bias, [constant, clamp, slope], Dirty::TESTS)
            }
            State::BlendConstants(color) => {
                update(&mut self.blend_constants, color, Dirty::BLEND_CONSTANTS)
            }
            State::CullMode(mode) => update(&mut self.cull, mode, Dirty::PRIMITIVE),
            State::FrontFace(face) => update(&mut self.front_face, face, Dirty::PRIMITIVE),
            State::Topology(topology) => update(&mut self.topology, topology, Dirty::PRIMITIVE),
            State::PrimitiveRestart(on) => update(&mut self.restart, on, Dirty::PRIMITIVE),
            State::RasterizerDiscard(on) => update(&mut self.discard, on, Dirty::PRIMITIVE),
            State::DepthTest(on) => update(&mut self.depth_test, on, Dirty::TESTS),
            State::DepthWrite(on) => update(&mut self.depth_write, on, Dirty::TESTS),
            State::DepthCompare(op) => {
                update(&mut self.depth_compare, compare_func(op), Dirty::TESTS)
            }
            State::StencilTest(on) => update(&mut self.stencil_test, on, Dirty::TESTS),
            State::StencilOps { faces, fail, pass, depth_fail, compare } => {
                update_faces(&mut self.stencil, faces, |stencil| {
                    stencil
                        .with_stencil_fail(stencil_op(fail))
                        .with_depth_pass(stencil_op(pass))
                        .with_depth_fail(stencil_op(depth_fail))
                        .with_compare(compare_func(compare))
                })
            }
            State::StencilCompareMask(faces, mask) => {
                update_faces(&mut self.stencil, faces, |stencil| {
                    stencil.with_compare_mask(mask as u8)
                })
            }
            State::StencilWriteMask(faces, mask) => {
                update_faces(&mut self.stencil_write_mask, faces, |_| mask as u8)
            }
            State::StencilReference(faces, value) => {
                update_faces(&mut self.stencil, faces, |stencil| {
                    stencil.with_reference(value as u8)
                })
            }
            State::VertexStride { binding, stride } => {
                update(&mut self.strides[binding as usize], stride, Dirty::VERTEX_BUFFERS)
            }
        }
    }
}

fn update<T: PartialEq>(field: &mut T, value: T, dirty: Dirty) -> Dirty {
    if *field == value {
        return Dirty::NONE;
    }
    *field = value;
    dirty
}

fn update_faces<T: Copy>(
    pair: &mut [T; 2],
    faces: vk::StencilFaceFlags,
    new: impl Fn(T) -> T,
) -> Dirty {
    for (value, face) in
        pair.iter_mut().zip([vk::StencilFaceFlags::FRONT, vk::StencilFaceFlags::BACK])
    {
        if faces.contains(face) {
            *value = new(*value);
        }
    }
    Dirty::TESTS
}

/// Vulkan and the hardware number the comparisons alike. A disabled test's may be any number.
pub(super) fn compare_func(op: vk::CompareOp) -> CompareFunc {
    CompareFunc::from_bits(op.as_raw() as u16 & 7)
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
