//! One form for vector and scalar operations: which bytes each lane reads and writes.
//!
//! Source: `mir_pack_swizzle` and `vector_to_scalar_alu` in Mesa's `midgard_emit.c`, and for the
//! forms that Mesa never emits, `print_vec_swizzle` in `disassemble.c`.

use embla_hw::isa::{
    AluOp, AluRegs, Expand, ScalarInst, ScalarSrc, Shrink, Unit, VectorInst, VectorSrc,
};
use smallvec::SmallVec;

use crate::fault::{Fault, Result, known};
use crate::planted::{self, Defect};

#[derive(Clone, Copy)]
pub(super) enum Origin {
    Register(u8),
    Inline(u16),
}

#[derive(Clone, Copy)]
pub(super) struct Source {
    pub origin: Origin,
    pub modifier: u8,
    /// Its lanes have half the operation's width.
    pub widens: bool,
    /// The byte at which each lane starts. A 64-bit lane that does not widen takes its high word
    /// from the entry two further on.
    pub offsets: [u8; 16],
    pub expand: Option<Expand>,
}

pub(super) struct Operation {
    pub unit: Unit,
    pub op: AluOp,
    /// The bytes of a lane while it is computed.
    pub width: usize,
    pub sources: [Source; 2],
    pub dest: u8,
    /// Results are stored at half the width.
    pub shrinks: bool,
    pub outmod: u8,
    /// Each lane that is written, with the byte at which its result starts.
    pub lanes: SmallVec<[(usize, usize); 8]>,
}

fn opcode(code: u8) -> Result<AluOp> {
    AluOp::from_code(code).ok_or_else(|| Fault::unknown(format!("arithmetic opcode {code:#04x}")))
}

fn origins(regs: AluRegs, inline: Option<u16>) -> [Origin; 2] {
    [Origin::Register(regs.src1()), inline.map_or(Origin::Register(regs.src2()), Origin::Inline)]
}

/// Which of its two sources an opcode reads.
pub(super) fn sources_read(op: AluOp) -> [bool; 2] {
    [!op.is_move(), !op.is_unary()]
}

fn vector_source(origin: Origin, word: VectorSrc, width: usize) -> Result<Source> {
    let mut source =
        Source { origin, modifier: word.modifier(), widens: false, offsets: [0; 16], expand: None };
    if let Origin::Inline(_) = origin {
        known!(word.modifier() == 0, "a modifier on an inline constant");
        return Ok(source);
    }
    let (expand, swizzle) = (word.expand(), word.swizzle());
    source.widens = expand.widens();
    source.expand = Some(expand);
    // Below 32 bits the four selectors serve both halves of the result; these say where each
    // half's source starts.
    let starts = match expand {
        Expand::Pass => [0, 8],
        Expand::RepeatLow => [0, 0],
        Expand::RepeatHigh => [8, 8],
        Expand::Swap => [8, 0],
        Expand::Low => [0, 4],
        Expand::High => [8, 12],
        Expand::LowSwap => [4, 0],
        Expand::HighSwap => [12, 8],
    };
    let allowed = match width {
        1 => !expand.widens(),
        2 => true,
        _ => matches!(expand, Expand::Pass | Expand::Low | Expand::High),
    };
    known!(allowed, "{expand:?} on a source of a {}-bit operation", 8 * width);
    let size = if source.widens { width / 2 } else { width };
    for (lane, offset) in source.offsets.iter_mut().enumerate() {
        *offset = match width {
            1 => starts[lane / 8] + 2 * swizzle.get(lane / 2 % 4) + lane % 2,
            2 => starts[lane / 4 % 2] + size * swizzle.get(lane % 4),
            4 => starts[0] + size * swizzle.get(lane % 4),
            _ if source.widens => starts[0] + swizzle.get(lane % 2 * 2) / 2 * 4,
            _ => 4 * swizzle.get(lane % 2 * 2 + lane / 2 % 2),
        } as u8;
    }
    Ok(source)
}

impl Operation {
    pub(super) fn of_vector(unit: Unit, inst: VectorInst) -> Result<Self> {
        let word = inst.word;
        let width = word.mode().lane_bytes();
        let (start, size) = match word.shrink() {
            Shrink::None => (0, width),
            Shrink::Lower => (0, width / 2),
            Shrink::Upper => (8, width / 2),
            Shrink::Invalid => return Err(Fault::unknown("shrink mode 3")),
        };
        known!(size > 0, "shrinking an 8-bit result");
        let mut lanes = SmallVec::new();
        let whole = (1 << width.div_ceil(2)) - 1;
        for lane in 0..16 / width {
            let bits = word.mask() >> (lane * width / 2) & whole;
            known!(bits == 0 || bits == whole, "a mask that splits a lane");
            if bits != 0 {
                lanes.push((lane, start + lane * size));
            }
        }
        let [first, second] = origins(inst.regs, inst.inline());
        Ok(Self {
            unit,
            op: opcode(word.opcode())?,
            width,
            sources: [
                vector_source(first, word.src1(), width)?,
                vector_source(second, word.src2(), width)?,
            ],
            dest: inst.regs.dest(),
            shrinks: size < width,
            outmod: word.outmod(),
            lanes,
        })
    }

    /// A scalar unit computes in 16 bits when nothing that it reads or writes has 32: Mesa gives
    /// such sources no meaningful extension.
    pub(super) fn of_scalar(unit: Unit, inst: ScalarInst) -> Result<Self> {
        let word = inst.word;
        let op = opcode(word.opcode())?;
        known!(!word.reserved(), "the reserved bit of a scalar operation");
        known!(inst.inline().is_some() || word.src2_high() == 0, "stray bits in a scalar source");
        let origins = origins(inst.regs, inst.inline());
        let words = [word.src1(), word.src2()];
        let is_register =
            |n: usize| sources_read(op)[n] && matches!(origins[n], Origin::Register(_));
        let full = word.dest_full() || (0..2).any(|n| is_register(n) && words[n].full());
        let is_odd = |word: ScalarSrc| word.full() && !word.component().is_multiple_of(2);
        known!(
            !(0..2).any(|n| is_register(n) && is_odd(words[n]))
                && (!word.dest_full() || word.dest_component().is_multiple_of(2)),
            "a 32-bit scalar at an odd half"
        );
        let source = |n: usize| Source {
            origin: origins[n],
            modifier: if is_register(n) { words[n].modifier() } else { 0 },
            widens: is_register(n) && full && !words[n].full(),
            offsets: [2 * words[n].component(); 16],
            expand: None,
        };
        Ok(Self {
            unit,
            op,
            width: if full { 4 } else { 2 },
            sources: [source(0), source(1)],
            dest: inst.regs.dest(),
            shrinks: full && !word.dest_full(),
            outmod: word.outmod(),
            lanes: SmallVec::from_slice(&[(0, 2 * usize::from(word.dest_component()))]),
        })
    }

    /// What a chip with the planted fault would take this for.
    pub(super) fn with_planted_fault(mut self) -> Self {
        match (self.op, self.op.rounding()) {
            (op, _) if op.is_one_lane() && planted::is(Defect::TableOpsUnclamped) => {
                self.outmod = 0
            }
            (AluOp::IMin, _) if self.width == 2 && planted::is(Defect::ShortsUnsigned) => {
                self.op = AluOp::UMin
            }
            (op, _) if self.width == 2 && !op.reads_int() && planted::is(Defect::FourHalves) => {
                self.sources.iter_mut().for_each(|source| source.offsets.copy_within(0..4, 4))
            }
            _ if self.width == 2 && planted::is(Defect::FirstWordsBytes) => {
                let bytes = self.sources.iter_mut().filter(|source| source.widens);
                bytes.flat_map(|source| &mut source.offsets).for_each(|offset| *offset %= 4)
            }
            (_, Some((even @ (AluOp::FAdd | AluOp::FMul), _)))
                if planted::is(Defect::RoundsToEven) =>
            {
                self.op = even
            }
            _ => {}
        }
        self
    }

    /// The bytes of a lane as it is stored.
    pub(super) fn result_bytes(&self) -> usize {
        if self.shrinks { self.width / 2 } else { self.width }
    }
}
