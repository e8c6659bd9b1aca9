//! What a shader is decoded into: blocks of steps on whole rows.
//!
//! Swizzles, masks, widths and modifiers are all resolved by then. A step reads every source
//! before it writes a result.

use super::kernel::Kernel;
use super::{Counts, Dimension, Filtering, Interpolation, Level, Row, Slot, TileTarget, ValueType};

/// The index of a row in a batch's register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Word(pub u32);

/// The registers that outlive a bundle. They fill the first rows of the file, four rows each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Register {
    Work(u8),
    /// r26 and r27, as the load/store pipe reads them.
    LoadStore(u8),
    /// r28 and r29 as they are written, and as they are read: these are separate.
    TextureOperand(u8),
    TextureResult(u8),
    LocalId,
    GroupId,
    GlobalId,
}

impl Register {
    pub(super) const WORDS: usize = 25 * 4;

    pub(super) fn word(self, component: usize) -> Word {
        let index = match self {
            Self::Work(n) => n,
            Self::LoadStore(n) => 16 + n,
            Self::TextureOperand(n) => 18 + n,
            Self::TextureResult(n) => 20 + n,
            Self::LocalId => 22,
            Self::GroupId => 23,
            Self::GlobalId => 24,
        };
        Word(u32::from(index) * 4 + component as u32)
    }

    pub(super) fn words(self) -> [Word; 4] {
        [0, 1, 2, 3].map(|component| self.word(component))
    }
}

impl Word {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }

    pub(super) fn is_register(self) -> bool {
        self.index() < Register::WORDS
    }
}

/// What a row after the registers holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Extra {
    /// A value that dies with its bundle.
    Temporary,
    Constant(u32),
    /// A word of the uniform registers, counted from r23.x.
    Uniform(u8),
}

pub(super) enum Step {
    Lanewise { kernel: Kernel, sources: [Word; 3], dest: Word },
    Request(Box<Request>),
}

/// A step with up to four results.
pub(super) struct Request {
    pub action: Action,
    pub results: [Option<Word>; 4],
    /// The bundle's address, for faults.
    pub address: u64,
}

/// A function of two 64-bit lanes, each given as its low and its high row.
pub(super) type WideKernel = fn(&mut [Row], [&Row; 4]);

pub(super) enum Action {
    Wide {
        kernel: WideKernel,
        sources: [Word; 4],
    },
    Address(Address),
    /// Bit n of `kept` is set if byte n reaches a register.
    Load {
        address: Address,
        bytes: u8,
        kept: u16,
    },
    /// Bit n of `byte_mask` stores byte n.
    Store {
        address: Address,
        value: [Word; 4],
        byte_mask: u16,
    },
    Atomic(Atomic),
    /// Refuses a pair of accesses that share a byte; each has a mask of those from its address.
    Disjoint([(Address, u16); 2]),
    /// The slot is `slot.index` plus `index`.
    Typed {
        access: Typed,
        slot: Slot,
        index: Option<Word>,
    },
    Coverage,
    SampleId,
    /// A raw load names its sample.
    LoadTile {
        target: TileTarget,
        sample: Option<Word>,
    },
    Texture(Texture),
    /// The difference between the lanes of a quad that are `step` apart.
    Derivative {
        sources: [Word; 2],
        step: u8,
        skip_helpers: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Space {
    Global,
    Stack,
    Shared,
    UniformBuffer(u8),
}

/// What a shader reads as the address of its workgroup's memory. Nothing is mapped there, so only
/// atomics, which look for it, can use it.
pub(super) const SHARED_ADDRESS: u64 = 0x5ade_0000_1000;

/// `base + (index << shift) + offset`, in 64 bits; each pair is a low and a high word.
pub(super) struct Address {
    pub space: Space,
    pub base: [Word; 2],
    pub index: [Word; 2],
    pub shift: u8,
    pub offset: i32,
    /// Every lane has the same address.
    pub uniform: bool,
}

pub(super) struct Atomic {
    pub address: Address,
    pub wide: bool,
    /// The new contents, from the old ones, the operand and the value compared with.
    pub update: fn(u64, u64, u64) -> u64,
    pub operand: [Word; 2],
    pub compared: [Word; 2],
}

/// An access through an attribute descriptor.
#[derive(Clone, Copy)]
pub(super) enum Typed {
    LoadAttribute,
    LoadVarying(Interpolation),
    StoreVarying([Word; 4]),
    LoadImage([Word; 3]),
    ImageAddress([Word; 3]),
    StoreImage([Word; 3], [Word; 4]),
}

pub(super) struct Texture {
    pub texture: Word,
    pub sampler: Word,
    /// Either handle comes from a register, so lanes may differ.
    pub indirect: bool,
    pub dimension: Dimension,
    pub level: Level,
    pub filtering: Filtering,
    pub ty: ValueType,
    pub coords: [Word; 4],
    pub direction: Option<[Word; 3]>,
    pub lod: Word,
    pub offset: Option<[Word; 3]>,
    pub skip_helpers: bool,
}

/// The index of a block; they are in address order.
pub(super) type BlockId = u32;

/// Where a thread goes when the shader ends.
pub(super) const END: BlockId = BlockId::MAX;

/// Which threads take a branch.
#[derive(Clone, Copy)]
pub(super) enum Test {
    Always,
    True(Word),
    False(Word),
}

/// Which optional words of r1 a writeout's bundle wrote.
#[derive(Clone, Copy)]
pub(super) struct WriteoutState {
    pub depth: bool,
    pub stencil: bool,
    pub target: bool,
}

/// What happens at the end of a block, before threads go on to the next.
#[derive(Clone, Copy)]
pub(super) enum Exit {
    Continue,
    Branch { test: Test, target: BlockId },
    Discard(Test),
    WaitForTile,
    Writeout { state: WriteoutState, retry: BlockId },
    EndHelpers,
    Barrier,
}

pub(super) struct Block {
    pub steps: Vec<Step>,
    pub exit: Exit,
    pub next: BlockId,
    /// The bundles that one thread executes.
    pub counts: Counts,
    /// The uniform registers that it reads, counted from r23, each with a mask of the bytes.
    pub uniforms: Vec<(u8, u16)>,
    /// The address of the last bundle.
    pub exit_address: u64,
}

/// A decoded shader.
#[derive(Default)]
pub(super) struct Code {
    pub blocks: Vec<Block>,
    pub extras: Vec<Extra>,
    /// The register words that a thread may read before it writes them.
    pub read_first: Vec<Word>,
}
