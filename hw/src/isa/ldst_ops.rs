//! The load/store pipe's opcodes. Source: Mesa's `midgard.h` and `midgard_ops.c`.
//!
//! Mesa also names byte-swapping loads, stores and atomics, special and tile stores, and a trap.
//! Nothing emits them, so here they are unknown opcodes.

use super::opcodes::opcodes;

/// Opcodes of one class read the fields of their [`LdStWord`](super::LdStWord) the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LdStClass {
    Nop,
    /// Register to register: the source is `arg_reg` under `swizzle`.
    Convert,
    /// `lea`.
    Address,
    /// `lea_image`.
    ImageAddress,
    Atomic,
    Load,
    LoadAttribute,
    LoadVarying,
    LoadSpecial,
    LoadUbo,
    LoadImage,
    LoadTile,
    Store,
    StoreVarying,
    StoreImage,
}

macro_rules! ldst_ops {
    ($($op:ident, $text:literal, $code:literal, $class:ident, $bytes:literal;)*) => {
        opcodes! {
            /// A load/store opcode; `op as u8` is its encoding.
            LdStOp { $($op, $text, $code;)* }
        }

        impl LdStOp {
            pub const fn class(self) -> LdStClass {
                match self {
                    $(Self::$op => LdStClass::$class,)*
                }
            }

            /// The size of an untyped access, or of one component of a typed one.
            pub const fn bytes(self) -> usize {
                match self {
                    $(Self::$op => $bytes,)*
                }
            }
        }
    };
}

ldst_ops! {
    // variant, text, opcode, class, bytes
    Nop, "nop", 0x03, Nop, 0;
    UnpackF32, "unpack.f32", 0x04, Convert, 4;
    UnpackF16, "unpack.f16", 0x05, Convert, 2;
    UnpackU32, "unpack.u32", 0x06, Convert, 4;
    UnpackI32, "unpack.i32", 0x07, Convert, 4;
    PackF32, "pack.f32", 0x08, Convert, 4;
    PackF16, "pack.f16", 0x09, Convert, 2;
    PackU32, "pack.u32", 0x0a, Convert, 4;
    PackI32, "pack.i32", 0x0b, Convert, 4;
    Lea, "lea", 0x0c, Address, 8;
    LeaImage, "lea_image", 0x0d, ImageAddress, 8;
    CubeCoords, "cube_coords", 0x0e, Convert, 4;
    Mov, "mov", 0x10, Convert, 4;
    ProjectY, "project.y", 0x11, Convert, 4;
    ProjectZ, "project.z", 0x12, Convert, 4;
    ProjectW, "project.w", 0x13, Convert, 4;
    AtomicAdd, "atomic.add", 0x40, Atomic, 4;
    AtomicAdd64, "atomic.add.64", 0x41, Atomic, 8;
    AtomicAnd, "atomic.and", 0x44, Atomic, 4;
    AtomicAnd64, "atomic.and.64", 0x45, Atomic, 8;
    AtomicOr, "atomic.or", 0x48, Atomic, 4;
    AtomicOr64, "atomic.or.64", 0x49, Atomic, 8;
    AtomicXor, "atomic.xor", 0x4c, Atomic, 4;
    AtomicXor64, "atomic.xor.64", 0x4d, Atomic, 8;
    AtomicIMin, "atomic.imin", 0x50, Atomic, 4;
    AtomicIMin64, "atomic.imin.64", 0x51, Atomic, 8;
    AtomicUMin, "atomic.umin", 0x54, Atomic, 4;
    AtomicUMin64, "atomic.umin.64", 0x55, Atomic, 8;
    AtomicIMax, "atomic.imax", 0x58, Atomic, 4;
    AtomicIMax64, "atomic.imax.64", 0x59, Atomic, 8;
    AtomicUMax, "atomic.umax", 0x5c, Atomic, 4;
    AtomicUMax64, "atomic.umax.64", 0x5d, Atomic, 8;
    AtomicXchg, "atomic.xchg", 0x60, Atomic, 4;
    AtomicXchg64, "atomic.xchg.64", 0x61, Atomic, 8;
    AtomicCmpXchg, "atomic.cmpxchg", 0x64, Atomic, 4;
    AtomicCmpXchg64, "atomic.cmpxchg.64", 0x65, Atomic, 8;
    LdU8, "ld.u8", 0x80, Load, 1;
    LdI8, "ld.i8", 0x81, Load, 1;
    LdU16, "ld.u16", 0x84, Load, 2;
    LdI16, "ld.i16", 0x85, Load, 2;
    Ld32, "ld.32", 0x88, Load, 4;
    Ld64, "ld.64", 0x8c, Load, 8;
    Ld128, "ld.128", 0x90, Load, 16;
    LdAttrF32, "ld_attr.f32", 0x94, LoadAttribute, 4;
    LdAttrF16, "ld_attr.f16", 0x95, LoadAttribute, 2;
    LdAttrU32, "ld_attr.u32", 0x96, LoadAttribute, 4;
    LdAttrI32, "ld_attr.i32", 0x97, LoadAttribute, 4;
    LdVaryF32, "ld_vary.f32", 0x98, LoadVarying, 4;
    LdVaryF16, "ld_vary.f16", 0x99, LoadVarying, 2;
    LdVaryU32, "ld_vary.u32", 0x9a, LoadVarying, 4;
    LdVaryI32, "ld_vary.i32", 0x9b, LoadVarying, 4;
    LdSpecialF32, "ld_special.f32", 0x9c, LoadSpecial, 4;
    LdSpecialF16, "ld_special.f16", 0x9d, LoadSpecial, 2;
    LdSpecialU32, "ld_special.u32", 0x9e, LoadSpecial, 4;
    LdSpecialI32, "ld_special.i32", 0x9f, LoadSpecial, 4;
    LdUboU8, "ld_ubo.u8", 0xa0, LoadUbo, 1;
    LdUboI8, "ld_ubo.i8", 0xa1, LoadUbo, 1;
    LdUboU16, "ld_ubo.u16", 0xa4, LoadUbo, 2;
    LdUboI16, "ld_ubo.i16", 0xa5, LoadUbo, 2;
    LdUbo32, "ld_ubo.32", 0xa8, LoadUbo, 4;
    LdUbo64, "ld_ubo.64", 0xac, LoadUbo, 8;
    LdUbo128, "ld_ubo.128", 0xb0, LoadUbo, 16;
    LdImageF32, "ld_image.f32", 0xb4, LoadImage, 4;
    LdImageF16, "ld_image.f16", 0xb5, LoadImage, 2;
    LdImageU32, "ld_image.u32", 0xb6, LoadImage, 4;
    LdImageI32, "ld_image.i32", 0xb7, LoadImage, 4;
    LdTileF32, "ld_tile.f32", 0xb8, LoadTile, 4;
    LdTileF16, "ld_tile.f16", 0xb9, LoadTile, 2;
    LdTileRaw, "ld_tile.raw", 0xba, LoadTile, 4;
    StU8, "st.u8", 0xc0, Store, 1;
    StI8, "st.i8", 0xc1, Store, 1;
    StU16, "st.u16", 0xc4, Store, 2;
    StI16, "st.i16", 0xc5, Store, 2;
    St32, "st.32", 0xc8, Store, 4;
    St64, "st.64", 0xcc, Store, 8;
    St128, "st.128", 0xd0, Store, 16;
    StVaryF32, "st_vary.f32", 0xd4, StoreVarying, 4;
    StVaryF16, "st_vary.f16", 0xd5, StoreVarying, 2;
    StVaryU32, "st_vary.u32", 0xd6, StoreVarying, 4;
    StVaryI32, "st_vary.i32", 0xd7, StoreVarying, 4;
    StImageF32, "st_image.f32", 0xd8, StoreImage, 4;
    StImageF16, "st_image.f16", 0xd9, StoreImage, 2;
    StImageU32, "st_image.u32", 0xda, StoreImage, 4;
    StImageI32, "st_image.i32", 0xdb, StoreImage, 4;
}

impl LdStOp {
    /// Whether `reg` names a source (0 for r26, 1 for r27) rather than the destination.
    pub const fn is_store(self) -> bool {
        matches!(self.class(), LdStClass::Store | LdStClass::StoreVarying | LdStClass::StoreImage)
    }

    /// Whether the index field holds the value to compare with.
    pub const fn is_compare_exchange(self) -> bool {
        matches!(self, Self::AtomicCmpXchg | Self::AtomicCmpXchg64)
    }
}
