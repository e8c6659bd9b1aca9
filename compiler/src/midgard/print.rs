//! The machine IR as text, for `EMBLA_DEBUG=ir`.
//!
//! `v40.32.xy` names two 32-bit lanes of a virtual register, `v40@3` one that the spiller has placed
//! in r3, and `r3` a register of the chip.

use std::fmt::{self, Display, Formatter};

use super::bundle::Bundle;
use super::mir::{Inst, Kind, PipeWord, Program, Source, Word};
use super::view::{Reg, View, Width};

impl Display for Reg {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_virtual() { 'v' } else { 'r' }, self.index())?;
        if self.storage() != *self { write!(f, "@{}", self.storage().0) } else { Ok(()) }
    }
}

impl Display for View {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let width = match self.width {
            Width::B8 => "8",
            Width::B16 => "16",
            Width::B32 => "32",
            Width::B64 => "64",
            Width::Twin => "2x16",
            Width::TwinBytes => "2x8",
        };
        write!(f, "{}.{width}.", self.reg)?;
        self.lanes
            .iter()
            .try_for_each(|&lane| write!(f, "{}", b"xyzwefghijklmnop"[lane as usize] as char))
    }
}

impl Display for Source {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reg(view, 0) => write!(f, "{view}"),
            Self::Reg(view, modifier) => write!(f, "{view}[mod {modifier}]"),
            Self::Const(lanes) => write!(f, "#{:x?}", &**lanes),
        }
    }
}

impl Display for Inst {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.dest.iter().try_for_each(|dest| write!(f, "{dest} = "))?;
        match &self.kind {
            Kind::Alu(alu) => {
                write!(f, "{} {}", alu.op.name(), alu.first)?;
                alu.second.iter().try_for_each(|second| write!(f, ", {second}"))?;
                alu.condition.iter().try_for_each(|condition| write!(f, " if {condition}"))
            }
            Kind::Pipe(pipe) => {
                match (pipe.word, pipe.load_store_op()) {
                    (PipeWord::Texture(word), _) => write!(f, "{:?}", word.op())?,
                    (_, op) => write!(f, "{}", op.map_or("?", |op| op.name()))?,
                }
                for operand in &pipe.operands {
                    write!(f, " {:?}:", operand.role)?;
                    operand.words.iter().try_for_each(|&word| match word {
                        Word::Const(bits) => write!(f, " #{bits:x}"),
                        Word::Lane(reg, lane) => write!(f, " {}", View::word(reg, lane)),
                    })?;
                }
                write!(f, " ; {:?}", pipe.order)
            }
            Kind::Branch(branch) => {
                write!(f, "branch {:?}", branch.to)?;
                branch.when.iter().try_for_each(|(view, when)| write!(f, " if {view} is {when}"))
            }
            Kind::Writeout(writeout) => write!(f, "writeout {}", writeout.colour),
            Kind::Fence => write!(f, "fence"),
        }
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, block) in self.blocks.iter().enumerate() {
            writeln!(f, "block {index}, in {} loops:", block.loop_depth)?;
            block.insts.iter().try_for_each(|inst| writeln!(f, "  {inst}"))?;
        }
        Ok(())
    }
}

/// Blocks of bundles.
pub(super) struct Listing<'a>(pub &'a [Vec<Bundle>]);

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, block) in self.0.iter().enumerate() {
            writeln!(f, "block {index}:")?;
            for (slot, issued) in block.iter().flat_map(|bundle| bundle.issued.iter().enumerate()) {
                let unit = issued.unit.map_or("", |unit| unit.name());
                writeln!(f, "  {} {unit:4} {}", if slot == 0 { '*' } else { ' ' }, issued.inst)?;
            }
        }
        Ok(())
    }
}
