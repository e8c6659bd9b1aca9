//! A stage's inputs, outputs and system values.

use super::{NumClass, Scalar, Type, named_enum};

named_enum! {
    /// The kind of an input or output.
    Slot {
        /// An attribute, varying or colour, at [`Io::location`].
        Generic = "generic",
        Position = "position",
        PointSize = "point_size",
        /// An array of scalars.
        ClipDistance = "clip_distance",
        /// An array of scalars.
        CullDistance = "cull_distance",
        /// An array of scalars.
        TessLevelOuter = "tess_level_outer",
        /// An array of scalars.
        TessLevelInner = "tess_level_inner",
        /// Only an output, like the rest below: as inputs they are [`SystemValue`]s.
        Layer = "layer",
        ViewportIndex = "viewport_index",
        PrimitiveId = "primitive_id",
        FragDepth = "frag_depth",
        FragStencil = "frag_stencil",
        SampleMask = "sample_mask",
    }
}

named_enum! {
    /// How a fragment input varies over its primitive.
    Interpolation {
        Smooth = "smooth",
        Flat = "flat",
        NoPerspective = "noperspective",
    }
}

named_enum! {
    /// Where in the pixel a fragment input is evaluated.
    Sampling {
        Center = "center",
        Centroid = "centroid",
        Sample = "sample",
    }
}

/// Which input or output an instruction accesses. It covers as many components as it has lanes.
///
/// The instruction's `index` source, below `count`, is added to `location`. In the built-in arrays
/// of scalars, both count elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Io {
    pub slot: Slot,
    pub location: u8,
    /// The number of locations in the array that holds this one; 1 if there is none.
    pub count: u8,
    /// The first component within the location.
    pub component: u8,
    pub class: NumClass,
    pub interpolation: Interpolation,
    pub sampling: Sampling,
    /// One for a whole tessellation patch.
    pub patch: bool,
    /// The second colour of dual-source blending.
    pub second_source: bool,
}

impl Io {
    /// The attribute, varying or colour at `location`. Integers are flat.
    pub const fn generic(location: u8, class: NumClass) -> Self {
        let interpolation = match class {
            NumClass::Float => Interpolation::Smooth,
            NumClass::Unsigned | NumClass::Signed => Interpolation::Flat,
        };
        Self {
            slot: Slot::Generic,
            location,
            count: 1,
            component: 0,
            class,
            interpolation,
            sampling: Sampling::Center,
            patch: false,
            second_source: false,
        }
    }

    /// A built-in input or output.
    pub const fn builtin(slot: Slot) -> Self {
        let class = match slot {
            Slot::Layer | Slot::ViewportIndex | Slot::PrimitiveId => NumClass::Unsigned,
            Slot::FragStencil | Slot::SampleMask => NumClass::Unsigned,
            _ => NumClass::Float,
        };
        Self { slot, ..Self::generic(0, class) }
    }
}

/// Words of one location of an output, and where transform feedback puts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Feedback {
    pub io: Io,
    pub words: u8,
    pub stream: u8,
    pub buffer: u8,
    pub offset: u32,
    /// The bytes from one vertex to the next in that buffer.
    pub stride: u32,
}

named_enum! {
    /// A value that is fixed for an invocation, with the meaning of SPIR-V's built-in of that name.
    SystemValue {
        VertexIndex = "vertex_index",
        InstanceIndex = "instance_index",
        BaseVertex = "base_vertex",
        BaseInstance = "base_instance",
        DrawIndex = "draw_index",
        ViewIndex = "view_index",
        FragCoord = "frag_coord",
        FrontFacing = "front_facing",
        PointCoord = "point_coord",
        SampleId = "sample_id",
        SamplePosition = "sample_position",
        SampleMaskIn = "sample_mask_in",
        Layer = "layer",
        ViewportIndex = "viewport_index",
        PrimitiveId = "primitive_id",
        InvocationId = "invocation_id",
        PatchVertices = "patch_vertices",
        TessCoord = "tess_coord",
        LocalInvocationId = "local_invocation_id",
        LocalInvocationIndex = "local_invocation_index",
        GlobalInvocationId = "global_invocation_id",
        WorkgroupId = "workgroup_id",
        NumWorkgroups = "num_workgroups",
        /// The front end uses it only where the size is given at dispatch.
        WorkgroupSize = "workgroup_size",
        SubgroupId = "subgroup_id",
        /// `SubgroupLocalInvocationId`
        SubgroupInvocation = "subgroup_invocation",
    }
}

impl SystemValue {
    pub const fn ty(self) -> Type {
        match self {
            Self::FragCoord => Scalar::F32.x(4),
            Self::TessCoord => Scalar::F32.x(3),
            Self::PointCoord | Self::SamplePosition => Scalar::F32.x(2),
            Self::FrontFacing => Type::BOOL,
            Self::LocalInvocationId
            | Self::GlobalInvocationId
            | Self::WorkgroupId
            | Self::NumWorkgroups
            | Self::WorkgroupSize => Scalar::I32.x(3),
            _ => Type::I32,
        }
    }
}
