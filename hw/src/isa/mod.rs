//! Midgard's instruction set: opcodes, instruction words, bundles and a disassembler.
//!
//! A shader is a run of [`Bundle`]s. Each goes to one of three pipes: arithmetic (up to five
//! operations and a branch), load/store (two operations) or texture (one). The words are plain
//! bitfields that hold any value, legal or not: deciding what is legal is left to the compiler,
//! which must obey the rules, and to the model, which enforces them.
//!
//! Source: Mesa 25.0.7, `src/panfrost/midgard`: `midgard.h` for the layouts, `midgard_ops.c` for
//! the units, and `midgard_emit.c` wherever a comment and the emitter disagree.

mod alu;
mod alu_ops;
mod branch;
mod bundle;
mod disasm;
mod ldst;
mod ldst_ops;
mod opcodes;
pub mod reg;
mod swizzle;
mod tag;
mod tex;

pub use alu::{
    AluRegs, Expand, FloatOutMod, IntOutMod, IntSrcMod, RegMode, SRC_ABS, SRC_NEG, ScalarAlu,
    ScalarInst, ScalarSrc, Shrink, VectorAlu, VectorInst, VectorSrc,
};
pub use alu_ops::{AluOp, Rounding, Unit};
pub use branch::{Branch, BranchOp, CallMode, CompactBranch, Condition, ExtendedBranch, Jump};
pub use bundle::{AluBundle, Body, Bundle, DecodeError, QUADWORD, bundles};
pub use disasm::disassemble;
pub use ldst::{IndexFormat, LdStReg, LdStWord, VaryingModifier, VaryingParams};
pub use ldst_ops::{LdStClass, LdStOp};
pub use swizzle::Swizzle;
pub use tag::Tag;
pub use tex::{
    HelperMode, SamplerType, TexDim, TexOffsetReg, TexOp, TexRegSelect, TexWord, tex_mode,
};
