//! The operations, and what each allows a pass to do with it.

use super::lowered::Lowered;
use super::{
    Access, Alu, AtomicOp, Image, ImageOp, Io, LocalId, ResourceId, SystemValue, Tex, Value,
    named_enum,
};
use crate::formula::ExprId;

named_enum! {
    /// A direction within a quad.
    Axis {
        X = "x",
        Y = "y",
    }
}

named_enum! {
    /// The invocations that wait for each other at a barrier.
    Scope {
        Subgroup = "subgroup",
        Workgroup = "workgroup",
    }
}

named_enum! {
    /// Which invocations of a cluster count towards one's result.
    Span {
        All = "all",
        /// Those up to it.
        Inclusive = "inclusive",
        /// Those before it.
        Exclusive = "exclusive",
    }
}

/// What an instruction does. Sources are listed in brackets; indices and handles are one `i32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of each lane, zero-extended; true is 1. Unused lanes are zero.
    Const([u64; 4]),
    /// Any value.
    Undef,
    /// `[lanes...]`: one single-lane source for each lane of the result.
    Vec,
    Alu(Alu),

    /// `[condition]`
    If,
    /// `[results of the first arm...]`
    Else,
    /// `[results of the second arm...]`
    EndIf,
    /// `[first values of the loop's parameters...]`
    Loop(Trips),
    /// `[next values of the loop's parameters...]`: goes round again.
    EndLoop,
    Block,
    /// `[results...]`
    EndBlock,
    /// `[results...]`: goes to the end of the enclosing loop or block that the value names.
    Break(Value),
    /// The nth of the parameters that directly follow a marker receives the nth source passed.
    Param,

    /// `[element]`: the whole element.
    LoadLocal(LocalId),
    /// `[element, value]`: writes the value's lanes from `first_lane` on, and keeps the others.
    StoreLocal {
        local: LocalId,
        first_lane: u8,
    },

    /// `[index]`, or `[index, vertex]` where the input is per vertex. See [`Io`] for the index.
    LoadInput(Io),
    /// `[index, offset]`: a fragment input, at an `f32x2` offset from the pixel's centre.
    InterpolateAtOffset(Io),
    /// `[index, sample]`
    InterpolateAtSample(Io),
    /// `[index]` or `[index, vertex]`: what was last stored.
    LoadOutput(Io),
    /// `[value, index]` or `[value, index, vertex]`
    StoreOutput(Io),
    System(SystemValue),

    /// `[element]`: the handle of one of the resource's descriptors.
    Descriptor(ResourceId),
    /// `[handle]`: the size in bytes of a storage buffer's bound range.
    BufferSize,
    /// `[address...]`: consecutive lanes. [`super::Space`] says what an address is.
    Load(Access),
    /// `[address..., value]`
    Store(Access),
    /// `[address..., value]`, or `[address..., value, expected]`. Gives the old value.
    Atomic(AtomicOp, Access),
    /// Sources as in [`super::TexSrcs`].
    Tex(Tex),
    /// Sources as in [`ImageOp`].
    Image(Image),

    /// `[value]`: unless `fine`, a quad may share one difference.
    Derivative {
        axis: Axis,
        fine: bool,
    },
    /// Ends the invocation. It is no jump: well-formed code follows it, which a helper may run.
    Discard,
    /// Makes the invocation a helper.
    Demote,
    /// Whether the invocation is a helper, from the start or by now.
    IsHelper,
    /// Waits for the other invocations, and orders memory like [`Op::MemoryBarrier`].
    Barrier(Scope),
    /// No access to shared, buffer or image memory moves across it.
    MemoryBarrier,
    /// `[condition]`: an `i32` with a bit for each active invocation of the subgroup where it holds.
    Ballot,
    /// `[value, invocation]`: that invocation's value; anything if it is inactive or out of range.
    Shuffle,
    /// `[value]`: the values of the active invocations in an aligned `cluster` of the subgroup,
    /// combined in rising order, starting from the operation's [identity](Alu::identity).
    Reduce {
        op: Alu,
        span: Span,
        cluster: u8,
    },
    /// The subgroup clock as an `i32x2`, low word first.
    Clock,
    EmitVertex {
        stream: u8,
    },
    EndPrimitive {
        stream: u8,
    },

    /// An operation that only lowering makes.
    Lowered(Lowered),
}

/// Bounds on how often a loop's head runs each time that the loop is entered. Only the compiler's
/// passes set them, and IR text leaves them out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Trips {
    /// `None` until the loop has been examined.
    pub(crate) most: Option<ExprId>,
    /// The bound once the test at its top has moved to its bottom.
    pub(crate) once_rotated: Option<ExprId>,
}

impl Trips {
    pub(crate) const fn at_most(most: Option<ExprId>) -> Self {
        Self { most, once_rotated: most }
    }
}

/// How freely an instruction may be moved, merged or dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Depends on its sources alone, and is harmless anywhere.
    Pure,
    /// Reads memory that never changes during the shader. It may be merged or dropped, but could
    /// fault if it ran where the shader does not run it.
    ReadsConstant,
    /// Reads other invocations' values. It may be dropped, but stays in its control flow.
    Convergent,
    /// Reads something that changes. It may be dropped, but keeps its order with writes.
    Reads,
    /// Changes something. It stays, in order.
    Writes,
    /// A marker, jump or parameter.
    Control,
}

impl Op {
    /// A new loop.
    pub const LOOP: Self = Self::Loop(Trips::at_most(None));

    pub fn is_loop(&self) -> bool {
        matches!(self, Self::Loop(_))
    }

    /// Whether it sees or waits for the rest of its subgroup.
    pub fn needs_subgroup(&self) -> bool {
        use Op::*;
        matches!(self, Ballot | Shuffle | Reduce { .. } | Barrier(Scope::Subgroup))
    }

    pub fn effect(&self) -> Effect {
        match self {
            Self::Const(_) | Self::Undef | Self::Vec | Self::Alu(_) => Effect::Pure,
            Self::System(_) | Self::Descriptor(_) => Effect::Pure,
            Self::LoadInput(_) | Self::BufferSize => Effect::ReadsConstant,
            Self::Load(access) if access.volatile => Effect::Writes,
            Self::Load(access) if access.constant => Effect::ReadsConstant,
            Self::Tex(tex) if tex.op.needs_derivatives() => Effect::Convergent,
            Self::Tex(_) => Effect::ReadsConstant,
            Self::Image(image) => match image.op {
                ImageOp::Size | ImageOp::Samples => Effect::ReadsConstant,
                ImageOp::Load if !image.volatile => Effect::Reads,
                ImageOp::Load | ImageOp::Store | ImageOp::Atomic(_) => Effect::Writes,
            },
            Self::InterpolateAtOffset(_) | Self::InterpolateAtSample(_) => Effect::Convergent,
            Self::Derivative { .. } | Self::Ballot | Self::Shuffle => Effect::Convergent,
            Self::Reduce { .. } => Effect::Convergent,
            Self::Load(_) | Self::LoadLocal(_) | Self::LoadOutput(_) => Effect::Reads,
            Self::IsHelper => Effect::Reads,
            Self::StoreLocal { .. } | Self::StoreOutput(_) => Effect::Writes,
            Self::Store(_) | Self::Atomic(..) | Self::Clock => Effect::Writes,
            Self::Discard | Self::Demote | Self::Barrier(_) | Self::MemoryBarrier => Effect::Writes,
            Self::EmitVertex { .. } | Self::EndPrimitive { .. } => Effect::Writes,
            Self::If | Self::Else | Self::EndIf | Self::Loop(_) | Self::EndLoop => Effect::Control,
            Self::Block | Self::EndBlock | Self::Break(_) | Self::Param => Effect::Control,
            Self::Lowered(lowered) => lowered.effect(),
        }
    }

    /// Whether the effect is [`Effect::Control`].
    pub fn is_control(&self) -> bool {
        use Op::*;
        matches!(self, If | Else | EndIf | Loop(_) | EndLoop | Block | EndBlock | Break(_) | Param)
    }

    /// Whether a region starts after this marker. `else` both closes and opens one.
    pub fn opens_region(&self) -> bool {
        matches!(self, Self::If | Self::Else | Self::Loop(_) | Self::Block)
    }

    /// Whether a region ends at this marker.
    pub fn closes_region(&self) -> bool {
        matches!(self, Self::Else | Self::EndIf | Self::EndLoop | Self::EndBlock)
    }
}

impl From<Alu> for Op {
    fn from(alu: Alu) -> Self {
        Self::Alu(alu)
    }
}

impl From<Lowered> for Op {
    fn from(lowered: Lowered) -> Self {
        Self::Lowered(lowered)
    }
}
