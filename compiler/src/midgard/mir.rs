//! The machine IR: Midgard's instructions on virtual registers, before they are put in bundles.
//!
//! It is not in SSA form. A register may be written in parts, and after coalescing more than once.
//! Loads, stores and texture operations name their operands as plain values: getting those into
//! r26 to r29 is left to the scheduler, which knows when there is room.

use embla_hw::isa::{
    AluOp, BranchOp, FloatOutMod, IntOutMod, LdStClass, LdStOp, LdStWord, TexOp, TexWord,
};
use half::f16;

use super::view::{Four, Lanes, Reg, Shifts, View, Width};
use crate::formula::ExprId;

/// Blocks in address order. Each runs on into the next unless it ends in a jump; the last one ends
/// the shader.
#[derive(Clone, Debug, Default)]
pub(super) struct Program {
    pub blocks: Vec<Block>,
    /// One more than the highest register number.
    pub regs: usize,
    pub stack_bytes: u32,
    /// The shader itself, and then its loops in the order of their heads.
    pub loops: Vec<Loop>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Loop {
    /// The position of the loop around it.
    pub parent: usize,
    pub depth: u32,
    /// The most times that its head runs each time that it is entered.
    pub trips: Option<ExprId>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Block {
    pub insts: Vec<Inst>,
    pub loop_depth: u32,
    /// A position in [`Program::loops`]: the block runs at most once in each trip of that loop.
    pub in_loop: usize,
}

impl Program {
    pub(super) fn new_reg(&mut self) -> Reg {
        self.regs += 1;
        Reg(self.regs as u32 - 1)
    }

    pub(super) fn insts(&self) -> impl DoubleEndedIterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    pub(super) fn successors(&self, block: usize) -> impl Iterator<Item = usize> + use<> {
        let jump = self.blocks[block].jump();
        let runs_on = jump.is_none_or(|(_, conditional)| conditional);
        let next = (runs_on && block + 1 < self.blocks.len()).then_some(block + 1);
        next.into_iter().chain(jump.map(|(target, _)| target))
    }

    pub(super) fn predecessors(&self) -> Vec<Vec<usize>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for block in 0..self.blocks.len() {
            self.successors(block).for_each(|successor| predecessors[successor].push(block));
        }
        predecessors
    }
}

impl Block {
    /// A guess at how often it runs.
    pub(super) fn weight(&self) -> u64 {
        8u64.pow(self.loop_depth.min(4))
    }

    /// The target of the jump that ends the block, and whether it is conditional.
    pub(super) fn jump(&self) -> Option<(usize, bool)> {
        match self.insts.last()?.kind {
            Kind::Branch(Branch { to: Goal::Block(target), when }) => {
                Some((target, when.is_some()))
            }
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Inst {
    pub dest: Option<View>,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Alu(Alu),
    Pipe(Pipe),
    Branch(Branch),
    /// Ends a block. The scheduler expands it into two bundles.
    Writeout(Writeout),
    /// No code: accesses to memory that other threads can see keep to their side of it.
    Fence,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Alu {
    pub op: AluOp,
    /// The width of the computation. Sources and the destination have this width or half of it.
    pub mode: Width,
    pub first: Source,
    pub second: Option<Source>,
    /// A select's condition.
    pub condition: Option<View>,
    pub outmod: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source {
    /// Lanes of a register, with the hardware's source modifier.
    Reg(View, u8),
    /// Lanes as wide as the operation. A 64-bit lane is two entries, low word first.
    Const(Four<u32>),
}

/// A load/store or texture instruction.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Pipe {
    /// The instruction word, but for the fields that name registers and lanes.
    pub word: PipeWord,
    /// The component that each lane of the destination receives, or that each word stored goes to.
    pub components: Lanes,
    /// The operands, largest first, in which order they always fit two empty registers.
    pub operands: Vec<Operand>,
    pub order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PipeWord {
    LoadStore(LdStWord),
    Texture(TexWord),
}

/// 32-bit words that must be in one of a pipe's two operand registers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Operand {
    pub role: Role,
    pub words: Four<Word>,
}

/// The fields that an operand goes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// What a store writes.
    Data,
    /// A base address, image coordinates or a sample number.
    Arg,
    /// The direction whose cube face is wanted.
    Direction,
    Index,
    AtomicValue,
    Coord,
    Offset,
    Lod,
    Texture,
    Sampler,
    /// The texture in the low 16 bits, and the sampler in the high ones.
    Handles,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Word {
    Const(u32),
    Lane(Reg, u8),
}

impl Default for Word {
    fn default() -> Self {
        Self::Const(0)
    }
}

impl Word {
    pub(super) fn view(self) -> Option<View> {
        match self {
            Self::Const(_) => None,
            Self::Lane(reg, lane) => Some(View::word(reg, lane)),
        }
    }
}

/// What a load, store or texture operation must keep its order with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    /// Only discards: it reads what never changes.
    Constant,
    /// Other accesses to the space, if either writes and they may overlap.
    Access { space: Space, writes: bool, bytes: Option<Bytes> },
    /// It is a fence.
    Fence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Space {
    /// Buffers and images.
    Global,
    Shared,
    Stack,
    Tile,
    Varying(u8),
    Spill(u32),
}

/// A range of bytes from an address that is the same wherever `base` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Bytes {
    pub base: u32,
    pub start: i32,
    pub end: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Branch {
    pub to: Goal,
    /// A boolean, and the value of it that takes the branch.
    pub when: Option<(View, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Goal {
    Block(usize),
    Discard,
    /// The branch's own bundle, until the tile is ready or has taken the colour.
    Retry(BranchOp),
    /// The shader's end if the tile takes the colour, and otherwise the next bundle, which retries.
    FirstTry,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Writeout {
    pub colour: Source,
    pub second: Option<View>,
    pub depth: Option<View>,
    pub stencil: Option<View>,
    /// What goes in r1.z, if anything.
    pub target: Option<u32>,
    /// The shader ends with it.
    pub is_last: bool,
}

impl Source {
    pub(super) fn plain(view: View) -> Self {
        Self::Reg(view, 0)
    }

    /// Lanes of `width` as one source, if they are all constants or one swizzle reaches them.
    pub(super) fn of_words(parts: &[Word], width: Width) -> Option<Source> {
        match parts[0] {
            Word::Const(_) => {
                let bits =
                    |part: &Word| if let Word::Const(bits) = *part { Some(bits) } else { None };
                parts.iter().map(bits).collect::<Option<_>>().map(Source::Const)
            }
            Word::Lane(reg, first) => {
                let lane = |part: &Word| match *part {
                    Word::Lane(other, lane) if other == reg && lane / 4 == first / 4 => Some(lane),
                    _ => None,
                };
                let lanes = parts.iter().map(lane).collect::<Option<_>>()?;
                Some(Source::plain(View { reg, width, lanes }))
            }
        }
    }

    pub(super) fn splat(bits: u32, lanes: usize) -> Self {
        Self::Const(Four::one(bits).padded(lanes))
    }

    pub(super) fn view(self) -> Option<View> {
        match self {
            Self::Reg(view, _) => Some(view),
            Self::Const(_) => None,
        }
    }

    pub(super) fn splat_constant(self) -> Option<u32> {
        match self {
            Self::Const(lanes) if lanes.is_splat() => Some(lanes[0]),
            _ => None,
        }
    }

    pub(super) fn pick(self, positions: &[u8]) -> Self {
        match self {
            Self::Reg(view, modifier) => Self::Reg(view.pick(positions), modifier),
            Self::Const(lanes) => Self::Const(lanes.pick(positions)),
        }
    }

    fn edit(&mut self, edit: &mut impl FnMut(View) -> View) {
        if let Self::Reg(view, _) = self {
            *view = edit(*view);
        }
    }
}

impl Alu {
    pub(super) fn new(op: AluOp, mode: Width, first: Source, second: Option<Source>) -> Self {
        let outmod =
            if op.writes_int() { IntOutMod::KeepLow as u8 } else { FloatOutMod::None as u8 };
        Self { op, mode, first, second, condition: None, outmod }
    }

    /// The 16 bits that can stand for the last source in the instruction itself.
    pub(super) fn inline_constant(&self) -> Option<u16> {
        let source = if self.op.is_move() { self.first } else { self.second? };
        let bits = source.splat_constant()?;
        match self.mode {
            Width::B16 => Some(bits as u16),
            Width::B32 if self.op.reads_int() => i16::try_from(bits as i32).ok().map(|n| n as u16),
            Width::B32 => {
                let half = f16::from_f32(f32::from_bits(bits));
                let exact = half.to_f32().to_bits() == bits;
                (exact && (half.is_normal() || bits == 0)).then(|| half.to_bits())
            }
            _ => None,
        }
    }

    /// The sources that need the bundle's constant block.
    pub(super) fn embedded_constants(&self) -> impl Iterator<Item = Four<u32>> + use<> {
        let sources = match self.inline_constant() {
            None => [Some(self.first), self.second],
            Some(_) => [self.second.and(Some(self.first)), None],
        };
        sources.into_iter().flatten().filter_map(|source| match source {
            Source::Const(lanes) => Some(lanes),
            Source::Reg(..) => None,
        })
    }

    pub(super) fn reads_bytes(&self) -> bool {
        let views = [Some(self.first), self.second].map(|source| source?.view());
        views.into_iter().flatten().any(|view| view.width.bytes() == 1)
    }

    /// Whether lanes can be dropped, repeated and reordered.
    pub(super) fn is_per_lane(&self) -> bool {
        self.mode != Width::B64 && self.op.reduced_lanes().is_none() && !self.op.is_one_lane()
    }
}

impl Pipe {
    pub(super) fn is_texture(&self) -> bool {
        matches!(self.word, PipeWord::Texture(_))
    }

    pub(super) fn load_store_op(&self) -> Option<LdStOp> {
        match self.word {
            PipeWord::LoadStore(word) => word.op(),
            PipeWord::Texture(_) => None,
        }
    }

    /// Whether it goes to memory at an address, rather than through a table.
    pub(super) fn is_addressed(&self) -> bool {
        let class = self.load_store_op().map(LdStOp::class);
        matches!(class, Some(LdStClass::Load | LdStClass::Store | LdStClass::Atomic))
    }

    pub(super) fn accesses_image(&self) -> bool {
        let class = self.load_store_op().map(LdStOp::class);
        matches!(class, Some(LdStClass::LoadImage | LdStClass::StoreImage))
    }

    /// Whether it takes its level of detail, or its result, from the rest of the quad.
    pub(super) fn needs_helpers(&self) -> bool {
        matches!(self.word, PipeWord::Texture(word)
            if matches!(word.op(), TexOp::Sample | TexOp::Derivative))
    }

    /// Whether the result has no swizzle to move it to other lanes.
    pub(super) fn has_fixed_lanes(&self) -> bool {
        matches!(self.load_store_op(), Some(LdStOp::CubeCoords | LdStOp::LeaImage))
    }

    /// Whether it needs no operands and gives the same value whenever it runs.
    pub(super) fn is_repeatable(&self) -> bool {
        self.operands.is_empty() && self.order == Order::Constant
    }

    pub(super) fn has_effects(&self) -> bool {
        matches!(self.order, Order::Fence | Order::Access { writes: true, .. })
    }

    pub(super) fn words(&self) -> impl Iterator<Item = Word> {
        self.operands.iter().flat_map(|operand| operand.words.iter().copied())
    }
}

impl Inst {
    pub(super) fn alu(dest: View, alu: Alu) -> Self {
        Self { dest: Some(dest), kind: Kind::Alu(alu) }
    }

    pub(super) fn branch(to: Goal, when: Option<(View, bool)>) -> Self {
        Self { dest: None, kind: Kind::Branch(Branch { to, when }) }
    }

    /// A move that keeps every bit.
    pub(super) fn copy(dest: View, source: Source) -> Self {
        let [int, float] =
            [AluOp::IMov, AluOp::FMov].map(|op| Alu::new(op, dest.width, source, None));
        let only_float_inlines =
            int.inline_constant().is_none() && float.inline_constant().is_some();
        Self::alu(dest, if only_float_inlines { float } else { int })
    }

    /// The destination and source, if this is a plain move between registers.
    pub(super) fn as_copy(&self) -> Option<(View, View)> {
        let Kind::Alu(Alu { op: AluOp::IMov, mode, first: Source::Reg(source, _), .. }) = self.kind
        else {
            return None;
        };
        self.dest.filter(|dest| dest.width == mode && source.width == mode).zip(Some(source))
    }

    pub(super) fn as_alu(&self) -> Option<&Alu> {
        match &self.kind {
            Kind::Alu(alu) => Some(alu),
            _ => None,
        }
    }

    pub(super) fn as_pipe(&self) -> Option<&Pipe> {
        match &self.kind {
            Kind::Pipe(pipe) => Some(pipe),
            _ => None,
        }
    }

    pub(super) fn is_texture(&self) -> bool {
        self.as_pipe().is_some_and(Pipe::is_texture)
    }

    /// Whether nothing may follow it in its block.
    pub(super) fn ends_block(&self) -> bool {
        match self.kind {
            Kind::Branch(branch) => branch.to != Goal::Discard,
            Kind::Writeout(_) => true,
            _ => false,
        }
    }

    /// The destination, if it is a work register.
    pub(super) fn work_dest(&self) -> Option<View> {
        self.dest.filter(|dest| dest.reg.is_work())
    }

    /// Calls `visit` with each view that is read.
    #[inline]
    pub(super) fn reads(&self, mut visit: impl FnMut(View)) {
        match &self.kind {
            Kind::Alu(alu) => {
                if let Source::Reg(view, _) = alu.first {
                    visit(view);
                }
                if let Some(Source::Reg(view, _)) = alu.second {
                    visit(view);
                }
                alu.condition.into_iter().for_each(visit);
            }
            Kind::Pipe(pipe) => {
                for operand in &pipe.operands {
                    operand.words.iter().filter_map(|word| word.view()).for_each(&mut visit);
                }
            }
            Kind::Branch(branch) => branch.when.into_iter().for_each(|(view, _)| visit(view)),
            Kind::Writeout(out) => {
                let views = [out.colour.view(), out.second, out.depth, out.stencil];
                views.into_iter().flatten().for_each(visit)
            }
            Kind::Fence => {}
        }
    }

    /// Calls `visit` with each view of a work register that is read.
    #[inline]
    pub(super) fn work_reads(&self, mut visit: impl FnMut(View)) {
        self.reads(|view| {
            if view.reg.is_work() {
                visit(view);
            }
        });
    }

    /// Replaces each view that is read.
    pub(super) fn edit_reads(&mut self, mut edit: impl FnMut(View) -> View) {
        match &mut self.kind {
            Kind::Alu(alu) => {
                alu.first.edit(&mut edit);
                alu.second.iter_mut().for_each(|source| source.edit(&mut edit));
                alu.condition = alu.condition.map(edit);
            }
            Kind::Pipe(pipe) => {
                let mut edit = |word: &Word| match word.view().map(&mut edit) {
                    Some(view) => Word::Lane(view.reg, view.lanes[0]),
                    None => *word,
                };
                for operand in &mut pipe.operands {
                    operand.words = operand.words.iter().map(&mut edit).collect();
                }
            }
            Kind::Branch(branch) => {
                branch.when = branch.when.map(|(view, when)| (edit(view), when))
            }
            Kind::Writeout(out) => {
                out.colour.edit(&mut edit);
                out.second = out.second.map(&mut edit);
                out.depth = out.depth.map(&mut edit);
                out.stencil = out.stencil.map(edit);
            }
            Kind::Fence => {}
        }
    }

    /// Replaces each view that is read or written.
    pub(super) fn edit_views(&mut self, mut edit: impl FnMut(View) -> View) {
        self.dest = self.dest.map(&mut edit);
        self.edit_reads(edit);
    }

    /// Narrows each register's entry in `shifts` to the places where this can use it.
    pub(super) fn restrict(&self, shifts: &mut [Shifts]) {
        let mut allow = |reg: Reg, allowed| shifts[reg.index()] = shifts[reg.index()].and(allowed);
        self.reads(|view| allow(view.reg, view.shifts()));
        if let Some(dest) = self.dest {
            let fixed = self.as_pipe().is_some_and(Pipe::has_fixed_lanes);
            allow(dest.reg, if fixed { Shifts::ONLY_ZERO } else { dest.shifts() });
        }
    }

    /// Whether [`Self::pick_lanes`] may drop, repeat and reorder lanes.
    pub(super) fn is_per_lane(&self) -> bool {
        match &self.kind {
            Kind::Alu(alu) => alu.is_per_lane(),
            Kind::Pipe(pipe) => !pipe.has_fixed_lanes() && !pipe.has_effects(),
            _ => false,
        }
    }

    /// Computes only the lanes at `positions` of the destination, in that order.
    pub(super) fn pick_lanes(&mut self, positions: &[u8]) {
        self.dest = self.dest.map(|dest| dest.pick(positions));
        match &mut self.kind {
            Kind::Alu(alu) => {
                alu.first = alu.first.pick(positions);
                alu.second = alu.second.map(|source| source.pick(positions));
                if alu.op.selects_per_lane() {
                    alu.condition = alu.condition.map(|view| view.pick(positions));
                }
            }
            Kind::Pipe(pipe) => pipe.components = pipe.components.pick(positions),
            _ => {}
        }
    }
}
