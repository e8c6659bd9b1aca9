//! The intermediate representation: typed SSA with vectors and structured control flow.
//!
//! # Shape
//!
//! A [`Shader`] is one flat list of instructions; calls are already inlined. A [`Value`] is the
//! position of the instruction that defines it, so side tables are vectors, and **every use comes
//! after its definition**. A [`Src`] reads lanes of a value through a swizzle and knows its type.
//! Passes sweep the list with [`Shader::rewrite`], and nothing needs recursion.
//!
//! Control flow is markers in the list. There are no phis: a marker or `break` passes its sources
//! to the [`Op::Param`]s that directly follow the marker where control arrives.
//!
//! ```text
//! if cond             loop first...            block
//!   ...                 param...                 ...
//! else results...       ...                      break %block results...
//!   ...                 break %loop results...   ...
//! endif results...    endloop next...          endblock results...
//! param...            param...                 param...
//! ```
//!
//! - Every `if` has an `else`. `endloop` is a loop's only back edge, so the parameters at the head
//!   have two inputs, `first` and `next`, and those after the loop have one for each `break`.
//! - `break` leaves any enclosing loop or block, however deep. Midgard's threads branch on their
//!   own, so this is one jump. `continue`, `switch` and early returns are breaks from a block.
//! - A `break` is last in its region. The marker after it has no sources.
//! - A value is visible only until the `else` or `end*` of the region that defines it. It leaves
//!   through parameters.
//!
//! # What the front end emits
//!
//! Every [`Op`] but [`Op::Lowered`], unoptimised: dead code, repeated constants, `vec` chains.
//!
//! - Structs, arrays and matrices are gone, as is all of GLSL.std.450 that [`Alu`] does not list.
//! - Variables and phis are [`Local`]s, one for each struct member path. Passes make them SSA
//!   values, or move those with run-time indices to [`Space::Private`].
//! - Pointers are integers, with layouts applied: see [`Space`]. An access through a generic
//!   pointer is a branch on its class around ordinary accesses.
//! - Descriptors are [`Resource`]s, one for each member path, arrays of arrays flattened.
//!   [`Op::Descriptor`] gives a handle, an `i32` that may flow through selects and locals.
//! - Inputs and outputs are read and written where the shader does, any number of times, with
//!   16- or 32-bit lanes. Indices into them and into locals are not clamped.
//! - Projection is divided out, and a `ConstOffsets` gather is four gathers.
//! - A compute shader's subgroup operations are [`Op::Ballot`], [`Op::Shuffle`] and [`Op::Reduce`],
//!   for [`Modes::subgroup_size`] lanes. In other stages an invocation is alone, so they are arithmetic.
//! - Rounding and fast-math modes, `NoContraction` and `RelaxedPrecision` are [`Flags`] of each
//!   instruction; relaxed arithmetic is still 32 bits wide. The other float controls are in [`Modes`].

mod alu;
mod builder;
pub mod eval;
mod inst;
pub mod interp;
mod io;
pub mod lowered;
mod memory;
mod op;
mod rewrite;
mod shader;
mod text;
mod texture;
mod types;
mod validate;

pub use alu::{Alu, Signature};
pub use builder::Builder;
pub use inst::{Flags, Inst, Rounding, Src, Srcs, Swizzle, Value};
pub use io::{Feedback, Interpolation, Io, Sampling, Slot, SystemValue};
pub use memory::{Access, AtomicOp, Local, LocalId, Resource, ResourceId, ResourceKind, Space};
pub use op::{Axis, Effect, Op, Scope, Span, Trips};
pub use rewrite::{Remap, Rewrite};
pub use shader::{
    DepthLayout, DerivativeGroup, FloatControls, GeometryModes, KernelArg, KernelArgKind, Modes,
    Primitive, QUAD_SIZE, Shader, Spacing, Stage, SubgroupSize, TessellationModes,
};
pub use text::{ParseError, parse};
pub use texture::{Dim, Image, ImageOp, ImageShape, Tex, TexOp, TexSrcs};
pub use types::{NumClass, Scalar, Type};
pub(crate) use validate::alu_types_fit;
pub use validate::{Invalid, validate};

/// Declares an enum of plain variants along with the words that stand for them in IR text.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[$doc])* $variant,)*
        }

        impl $name {
            /// Every variant, in the order of declaration.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The word for this variant in IR text.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            /// The variant that `name` stands for.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.name() == name)
            }
        }

        impl $crate::ir::text::Field for $name {
            fn show(&self) -> String {
                self.name().into()
            }

            fn read(text: &str) -> Option<Self> {
                Self::from_name(text)
            }
        }
    };
}
use named_enum;
