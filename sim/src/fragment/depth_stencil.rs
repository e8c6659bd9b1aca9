//! Depth values, and the depth and stencil tests.
//!
//! Source: Mesa's `pan_cmdstream.c`, which maps OpenGL's state onto the renderer state.

use embla_hw::desc::{CompareFunc, RendererState, Stencil, StencilOp, Viewport};

use crate::raster::Plane;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DepthFormat {
    Fixed(u32),
    Float,
}

impl DepthFormat {
    /// What the tile buffer keeps. A fixed-point depth is its integer, which a float holds exactly.
    #[inline]
    pub(super) fn quantise(self, depth: f32) -> f32 {
        match self {
            Self::Fixed(bits) => {
                (f64::from(depth.clamp(0.0, 1.0)) * f64::from((1 << bits) - 1) + 0.5) as i32 as f32
            }
            Self::Float => depth,
        }
    }

    pub(super) fn dequantise(self, kept: f32) -> f32 {
        match self {
            Self::Fixed(bits) => kept / ((1 << bits) - 1) as f32,
            Self::Float => kept,
        }
    }

    /// The offset of a triangle whose greatest depth is `farthest`. One fixed-point unit can be
    /// lost to rounding, which is why Mesa doubles OpenGL's.
    pub(super) fn bias(self, state: &RendererState, depth: &Plane, farthest: f32) -> f32 {
        let unit = match self {
            Self::Fixed(bits) => 1.0 / (1 << bits) as f32,
            Self::Float => f32::from_bits(farthest.to_bits() & 0xff << 23) * f32::EPSILON,
        };
        let slope = depth.dx.abs().max(depth.dy.abs()) as f32;
        let bias = slope * state.depth_factor + unit * state.depth_units;
        match state.depth_bias_clamp {
            limit if limit > 0.0 => bias.min(limit),
            limit if limit < 0.0 => bias.max(limit),
            _ => bias,
        }
    }
}

/// The bits of a function say whether less, equal and greater pass.
#[inline]
pub(super) fn passes<T: PartialOrd>(func: CompareFunc, new: T, old: T) -> bool {
    let outcome = u16::from(new < old) | u16::from(new == old) << 1 | u16::from(new > old) << 2;
    func.into_bits() & outcome != 0 || func == CompareFunc::Always
}

/// The stencil state of one face.
#[derive(Clone, Copy)]
struct Face {
    state: Stencil,
    write_mask: u8,
}

impl Face {
    fn update(self, op: StencilOp, reference: u8, stored: &mut u8) {
        let new = match op {
            StencilOp::Replace => reference,
            StencilOp::Zero => 0,
            StencilOp::Invert => !*stored,
            StencilOp::IncrementWrap => stored.wrapping_add(1),
            StencilOp::DecrementWrap => stored.wrapping_sub(1),
            StencilOp::IncrementSaturate => stored.saturating_add(1),
            StencilOp::DecrementSaturate => stored.saturating_sub(1),
            StencilOp::Keep | StencilOp::Invalid => return,
        };
        *stored ^= (*stored ^ new) & self.write_mask;
    }
}

pub(super) struct Tests {
    format: DepthFormat,
    pub(super) depth_func: CompareFunc,
    depth_write: bool,
    /// The back face, then the front.
    stencil: Option<[Face; 2]>,
    /// What interpolated depth is clamped to.
    range: [f32; 2],
    shader_range: [f32; 2],
    /// Samples whose depth lies outside this are not drawn.
    pub(super) clip: [f32; 2],
}

/// A sample's own values for the tests.
#[derive(Clone, Copy)]
pub(super) struct Incoming {
    /// Clamped and quantised.
    pub(super) depth: f32,
    /// In place of the state's.
    pub(super) reference: Option<u8>,
    pub(super) front: bool,
}

impl Tests {
    pub(super) fn new(format: DepthFormat, state: &RendererState, viewport: &Viewport) -> Self {
        let (misc, masks) = (state.multisample, state.stencil_misc);
        let range = |fixed| if fixed { [0.0, 1.0] } else { [viewport.min_z, viewport.max_z] };
        let back = Face { state: state.stencil_back, write_mask: masks.write_mask_back() };
        let front = Face { state: state.stencil_front, write_mask: masks.write_mask_front() };
        Self {
            format,
            depth_func: misc.depth_function(),
            depth_write: misc.depth_write(),
            stencil: masks.stencil_enable().then_some([back, front]),
            range: range(misc.fixed_function_depth_range_fixed()),
            shader_range: range(misc.shader_depth_range_fixed()),
            clip: [
                if misc.fixed_function_near_discard() { viewport.min_z } else { f32::NEG_INFINITY },
                if misc.fixed_function_far_discard() { viewport.max_z } else { f32::INFINITY },
            ],
        }
    }

    pub(super) fn has_stencil(&self) -> bool {
        self.stencil.is_some()
    }

    /// Whether any sample could fail.
    pub(super) fn can_fail(&self) -> bool {
        self.has_stencil() || self.depth_func != CompareFunc::Always
    }

    pub(super) fn can_write(&self) -> bool {
        self.has_stencil() || self.depth_write
    }

    #[inline]
    pub(super) fn clamp(&self, depth: f32) -> f32 {
        depth.max(self.range[0]).min(self.range[1])
    }

    #[inline]
    pub(super) fn interpolated(&self, depth: f32) -> f32 {
        self.format.quantise(self.clamp(depth))
    }

    #[inline]
    pub(super) fn exported(&self, depth: f32) -> f32 {
        self.format.quantise(depth.max(self.shader_range[0]).min(self.shader_range[1]))
    }

    /// Tests one sample and updates it.
    #[inline]
    pub(super) fn run(&self, incoming: Incoming, depth: &mut f32, stencil: &mut u8) -> bool {
        let mut passed = passes(self.depth_func, incoming.depth, *depth);
        if let Some(faces) = &self.stencil {
            let face = faces[usize::from(incoming.front)];
            let (state, mask) = (face.state, face.state.compare_mask());
            let reference = incoming.reference.unwrap_or(state.reference());
            let op = if !passes(state.compare(), reference & mask, *stencil & mask) {
                passed = false;
                state.stencil_fail()
            } else if passed {
                state.depth_pass()
            } else {
                state.depth_fail()
            };
            face.update(op, reference, stencil);
        }
        if passed && self.depth_write {
            *depth = incoming.depth;
        }
        passed
    }
}
