//! A whole shader: its instructions, its tables and what it declares about itself.

use std::ops::{Index, IndexMut};

use super::{Feedback, Inst, Local, Op, Resource, Rounding, Scalar, Src, Value, named_enum};

/// The number of invocations that share derivatives.
pub const QUAD_SIZE: u32 = 4;

named_enum! {
    /// A pipeline stage. An OpenCL-style kernel is a compute shader with [`Modes::kernel`].
    Stage {
        Vertex = "vert",
        TessControl = "tesc",
        TessEval = "tese",
        Geometry = "geom",
        Fragment = "frag",
        Compute = "comp",
    }
}

/// One entry point, with everything that it calls inlined.
#[derive(Clone, Debug, PartialEq)]
pub struct Shader {
    pub stage: Stage,
    pub modes: Modes,
    pub insts: Vec<Inst>,
    pub locals: Vec<Local>,
    pub resources: Vec<Resource>,
    /// Bytes of [`super::Space::Shared`].
    pub shared_size: u32,
    /// Bytes of [`super::Space::Private`].
    pub private_size: u32,
    /// A kernel's parameters, in order.
    pub kernel_args: Vec<KernelArg>,
}

impl Shader {
    /// The instructions that a shader may have at any time. Past this, a pass may give up and leave
    /// it invalid, so whoever runs one must check.
    pub const MAX_INSTS: usize = 1 << 18;

    /// A shader that does nothing.
    pub fn new(stage: Stage) -> Self {
        Self {
            stage,
            modes: Modes::default(),
            insts: Vec::new(),
            locals: Vec::new(),
            resources: Vec::new(),
            shared_size: 0,
            private_size: 0,
            kernel_args: Vec::new(),
        }
    }

    /// The instructions in order, with their names.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Value, &Inst)> + ExactSizeIterator {
        self.insts.iter().enumerate().map(|(index, inst)| (Value(index as u32), inst))
    }

    /// The whole result of an instruction.
    pub fn src(&self, value: Value) -> Src {
        Src::new(value, self[value].ty)
    }

    pub fn is_constant(&self, src: Src) -> bool {
        matches!(self[src.value].op, Op::Const(_))
    }

    /// The lanes that `src` reads, if it reads a constant. Unused lanes are zero.
    pub fn constant(&self, src: Src) -> Option<[u64; 4]> {
        let Op::Const(bits) = &self[src.value].op else { return None };
        let mut lanes = [0; 4];
        for (lane, pick) in lanes.iter_mut().zip(src.picks()) {
            *lane = bits[usize::from(pick)];
        }
        Some(lanes)
    }

    /// The constant that every lane of `src` holds, if there is one.
    pub fn splat_constant(&self, src: Src) -> Option<u64> {
        let Op::Const(bits) = &self[src.value].op else { return None };
        let first = bits[usize::from(src.swizzle.get(0))];
        src.picks().skip(1).all(|lane| bits[usize::from(lane)] == first).then_some(first)
    }

    /// The parameters that directly follow `marker`.
    pub fn params(&self, marker: Value) -> impl ExactSizeIterator<Item = Value> + use<> {
        let after = &self.insts[marker.index() + 1..];
        let count = after.iter().take_while(|inst| matches!(inst.op, Op::Param)).count() as u32;
        (marker.0 + 1..marker.0 + 1 + count).map(Value)
    }

    /// The marker that a parameter follows, and the parameter's position after it.
    pub(crate) fn marker_of(&self, param: Value) -> (Value, usize) {
        let before = self.insts[..param.index()].iter().rev();
        let position = before.take_while(|inst| matches!(inst.op, Op::Param)).count();
        (Value(param.0 - 1 - position as u32), position)
    }

    /// A side table that leads from each marker to the next of its construct, and from the last
    /// back to the first: `if`, `else`, `endif`, `if`. Other instructions lead to themselves.
    pub fn partners(&self) -> Vec<Value> {
        let mut partners: Vec<_> = (0..self.insts.len() as u32).map(Value).collect();
        let mut open: Vec<(Value, Value)> = Vec::new();
        for (value, inst) in self.iter().filter(|(_, inst)| inst.op.is_control()) {
            let mut first = value;
            if inst.op.closes_region() {
                let previous;
                (first, previous) = open.pop().expect("markers are balanced");
                partners[previous.index()] = value;
                partners[value.index()] = first;
            }
            if inst.op.opens_region() {
                open.push((first, value));
            }
        }
        partners
    }
}

impl Index<Value> for Shader {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}

impl IndexMut<Value> for Shader {
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value.index()]
    }
}

/// What a shader declares about itself: SPIR-V's execution modes, and two for the driver's own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Modes {
    /// The controls for floats of 16, 32 and 64 bits; see [`Modes::float`].
    pub float_controls: [FloatControls; 3],

    /// A compute shader's workgroup size; `None` if it is given at dispatch.
    pub workgroup_size: Option<[u32; 3]>,
    pub derivative_group: Option<DerivativeGroup>,
    pub subgroup_size: SubgroupSize,
    /// The shader is an OpenCL-style kernel.
    pub kernel: bool,

    /// The position is in window coordinates already: no viewport transform.
    pub window_space_position: bool,
    /// The position is `Invariant`: other shaders that compute it alike must get the same bits.
    pub invariant_position: bool,

    /// Colours are raw bits, which each target reads as its own type.
    pub untyped_color_outputs: bool,
    pub origin_lower_left: bool,
    pub pixel_center_integer: bool,
    pub early_fragment_tests: bool,
    /// The interface has `SampleId`, `SamplePosition` or a `Sample` input, used or not.
    pub sample_shading: bool,
    pub depth_layout: Option<DepthLayout>,

    pub tessellation: TessellationModes,
    pub geometry: GeometryModes,
    /// The outputs that transform feedback captures. IR text leaves them out.
    pub feedback: Vec<Feedback>,
}

impl Modes {
    /// The controls for floats as wide as `scalar`.
    pub fn float(&self, scalar: Scalar) -> FloatControls {
        self.float_controls[FloatControls::index(scalar)]
    }
}

/// How floats of one width must behave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FloatControls {
    /// What the shader declares. The front end has copied it to each instruction's flags.
    pub rounding: Option<Rounding>,
    /// Arithmetic must give zero for a denormal.
    pub flush_denormals: bool,
    /// No rewrite may lose a signed zero, an infinity or a NaN.
    pub preserve_specials: bool,
}

impl FloatControls {
    /// Where in [`Modes::float_controls`] those for `scalar` are.
    pub const fn index(scalar: Scalar) -> usize {
        scalar.bits() as usize / 32
    }
}

named_enum! {
    /// How many invocations make a subgroup. Programs such as ggml go wrong with fewer than eight,
    /// so only a pipeline that asks for four gets them.
    #[derive(Default, serde::Serialize, serde::Deserialize)]
    SubgroupSize {
        Four = "4",
        #[default]
        Eight = "8",
    }
}

impl SubgroupSize {
    pub const fn get(self) -> u32 {
        match self {
            Self::Four => 4,
            Self::Eight => 8,
        }
    }
}

named_enum! {
    /// Which four invocations of a workgroup make a quad. A subgroup is one or two quads.
    DerivativeGroup {
        /// Two by two in x and y.
        Quads = "quads",
        /// Four consecutive indices.
        Linear = "linear",
    }
}

named_enum! {
    /// How the depth that a shader writes compares with the interpolated one.
    DepthLayout {
        Greater = "greater",
        Less = "less",
        Unchanged = "unchanged",
    }
}

named_enum! {
    /// What tessellation makes, or a geometry shader takes or makes.
    #[derive(serde::Serialize, serde::Deserialize)]
    Primitive {
        Points = "points",
        Lines = "lines",
        LinesAdjacency = "lines_adjacency",
        LineStrip = "line_strip",
        Triangles = "triangles",
        TrianglesAdjacency = "triangles_adjacency",
        TriangleStrip = "triangle_strip",
        Quads = "quads",
        Isolines = "isolines",
    }
}

named_enum! {
    /// How tessellation divides an edge.
    #[derive(serde::Serialize, serde::Deserialize)]
    Spacing {
        Equal = "equal",
        FractionalEven = "fractional_even",
        FractionalOdd = "fractional_odd",
    }
}

/// The modes of tessellation. Either of its stages may declare each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TessellationModes {
    pub primitive: Option<Primitive>,
    pub spacing: Option<Spacing>,
    pub clockwise: Option<bool>,
    pub point_mode: bool,
    pub output_vertices: Option<u32>,
}

/// The modes of a geometry shader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GeometryModes {
    pub input: Option<Primitive>,
    pub output: Option<Primitive>,
    pub output_vertices: Option<u32>,
    pub invocations: Option<u32>,
}

/// One parameter of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelArg {
    pub kind: KernelArgKind,
    /// Where in the push constants the kernel expects it.
    pub offset: u32,
    pub size: u32,
}

named_enum! {
    /// What the caller of a kernel passes.
    KernelArgKind {
        /// Plain bytes, in OpenCL's layout.
        Value = "value",
        /// The GPU address of a buffer.
        Global = "global",
        /// An offset into shared memory, past [`Shader::shared_size`].
        Shared = "shared",
        /// No bytes: an image or sampler in set 0, whose binding is the parameter's position.
        Descriptor = "descriptor",
    }
}
