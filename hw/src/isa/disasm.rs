//! Machine code as text: one operation a line, each bundle led by its offset in quadwords.

use half::f16;

use super::*;

const LANES: &[u8; 16] = b"xyzwefghijklmnop";

/// Lists every bundle of `code`. Bytes that do not decode end the listing with the reason.
pub fn disassemble(code: &[u8]) -> String {
    let mut text = String::new();
    for (at, bundle) in bundles(code) {
        let lines = bundle.map_or_else(|error| vec![format!("error: {error}")], |b| b.lines(at));
        for (index, line) in lines.iter().enumerate() {
            let label = if index == 0 { format!("{at}:") } else { String::new() };
            text += &format!("{label:>5} {line}\n");
        }
    }
    text
}

impl Bundle {
    /// The bundle's operations as text, given its offset in quadwords.
    pub fn lines(&self, at: usize) -> Vec<String> {
        let mut lines = match &self.body {
            Body::Alu(alu) => alu_lines(alu, at + self.tag.quadwords()),
            Body::LoadStore(words) => {
                let used = words.iter().filter(|&&word| word != LdStWord::NOP);
                used.map(|&word| format!("ldst {}", load_store(word))).collect()
            }
            Body::Texture(word) => vec![format!("tex  {}", texture(*word))],
        };
        if lines.is_empty() {
            lines.push("nop".into());
        }
        if self.next == Tag::End {
            lines.push("end".into());
        }
        lines
    }
}

fn letters(lanes: impl IntoIterator<Item = usize>) -> String {
    lanes.into_iter().map(|lane| char::from(LANES[lane % 16])).collect()
}

fn set_bits(mask: u8) -> impl Iterator<Item = usize> + Clone {
    (0..8).filter(move |bit| mask >> bit & 1 != 0)
}

fn alu_lines(alu: &AluBundle, next: usize) -> Vec<String> {
    let constants = alu.constants.as_ref();
    let slots = [
        alu.vmul.map(|inst| vector(inst, constants)),
        alu.sadd.map(|inst| scalar(inst, constants)),
        alu.vadd.map(|inst| vector(inst, constants)),
        alu.smul.map(|inst| scalar(inst, constants)),
        alu.vlut.map(|inst| vector(inst, constants)),
    ];
    let operations = Unit::ALL.into_iter().zip(slots);
    operations
        .filter_map(|(unit, text)| Some(format!("{} {}", unit.name(), text?)))
        .chain(alu.branch.map(|word| branch(word, next)))
        .collect()
}

fn branch(branch: Branch, next: usize) -> String {
    let condition = match branch.condition() {
        Some(Condition::Always) => "",
        Some(Condition::True) => ".true",
        Some(Condition::False) => ".false",
        Some(Condition::Never) => ".never",
        None => ".table",
    };
    let unit = if matches!(branch, Branch::Extended(_)) { "brx " } else { "br  " };
    let op = match branch.op() {
        BranchOp::Discard => return format!("{unit} discard{condition}"),
        BranchOp::Jump | BranchOp::Conditional => "jump",
        BranchOp::TilePending => "tile_pending",
        BranchOp::Writeout => "writeout",
        BranchOp::Invalid => "invalid",
    };
    match branch.target_tag() {
        Tag::End => format!("{unit} {op}{condition} end"),
        _ => format!("{unit} {op}{condition} {}", next as i64 + i64::from(branch.offset())),
    }
}

/// An arithmetic source, whichever kind of unit reads it.
struct Source {
    reg: u8,
    lanes: Vec<usize>,
    lane_bytes: usize,
    widened: bool,
    modifier: u8,
}

impl Source {
    fn text(&self, op: AluOp, constants: Option<&[u8; 16]>) -> String {
        let mut text = match constants {
            Some(block) if self.reg == reg::CONSTANT => {
                let values = self.lanes.iter().map(|lane| {
                    let bytes = block.iter().skip(lane * self.lane_bytes).take(self.lane_bytes);
                    let bits = bytes.rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                    number(op, bits, self.lane_bytes)
                });
                format!("<{}>", values.collect::<Vec<_>>().join(", "))
            }
            _ => format!("r{}.{}", self.reg, letters(self.lanes.iter().copied())),
        };
        if op.reads_int() {
            let how = [".sext", ".zext", ".rep", ".shl"][usize::from(self.modifier)];
            return if self.widened { text + how } else { text };
        }
        if self.widened {
            text += ".widen";
        }
        if self.modifier & SRC_ABS != 0 {
            text = format!("|{text}|");
        }
        if self.modifier & SRC_NEG != 0 { format!("-{text}") } else { text }
    }
}

fn number(op: AluOp, bits: u64, bytes: usize) -> String {
    match bytes {
        2 if !op.reads_int() => format!("{:?}", f16::from_bits(bits as u16)),
        4 if !op.reads_int() => format!("{:?}", f32::from_bits(bits as u32)),
        _ if bits < 1024 => bits.to_string(),
        _ => format!("{bits:#x}"),
    }
}

fn operands(
    op: AluOp,
    sources: [Source; 2],
    inline: Option<u16>,
    constants: Option<&[u8; 16]>,
) -> String {
    let [first, second] = sources.map(|source| source.text(op, constants));
    let second = inline.map_or(second, |bits| format!("#{}", number(op, bits.into(), 2)));
    if op.is_move() {
        second
    } else if op.is_unary() {
        first
    } else {
        format!("{first}, {second}")
    }
}

fn outmod(op: AluOp, outmod: u8, narrows: bool) -> &'static str {
    let names = match (op.writes_int(), narrows) {
        (true, true) => [".ssat", ".usat", ".narrow", ".high"],
        (true, false) => [".ssat", ".usat", "", ".high"],
        (false, true) => [".narrow", ".narrow.pos", ".narrow.ssat", ".narrow.sat"],
        (false, false) => ["", ".pos", ".ssat", ".sat"],
    };
    names[usize::from(outmod)]
}

/// The element that `lane` reads, counted in the source's own width.
fn source_lane(src: VectorSrc, mode: RegMode, lane: usize) -> usize {
    let (swizzle, expand) = (src.swizzle(), src.expand());
    let high = usize::from(matches!(expand, Expand::High | Expand::HighSwap)) * mode.lanes();
    let half = |natural: usize| match expand {
        Expand::RepeatLow => 0,
        Expand::RepeatHigh => 1,
        Expand::Swap | Expand::LowSwap | Expand::HighSwap => 1 - natural,
        Expand::Pass | Expand::Low | Expand::High => natural,
    };
    high + match mode {
        RegMode::B64 => swizzle.get(2 * lane) / 2,
        RegMode::B32 => swizzle.get(lane),
        RegMode::B16 => 4 * half(lane / 4) + swizzle.get(lane % 4),
        RegMode::B8 => 8 * half(lane / 8) + 2 * swizzle.get(lane / 2 % 4) + lane % 2,
    }
}

fn vector(inst: VectorInst, constants: Option<&[u8; 16]>) -> String {
    let VectorInst { regs, word } = inst;
    let Some(op) = inst.op() else { return format!("op_{:02x}", word.opcode()) };
    let mode = word.mode();
    let written =
        (0..mode.lanes()).filter(|lane| word.mask() >> (lane * 8 / mode.lanes()) & 1 != 0);
    let read: Vec<_> = op.reduced_lanes().map_or(written.clone().collect(), |n| (0..n).collect());
    let sources =
        [(regs.src1(), word.src1()), (regs.src2(), word.src2())].map(|(reg, src)| Source {
            reg,
            lanes: read.iter().map(|&lane| source_lane(src, mode, lane % mode.lanes())).collect(),
            lane_bytes: mode.lane_bytes() >> usize::from(src.expand().widens()),
            widened: src.expand().widens(),
            modifier: src.modifier(),
        });
    let upper = if word.shrink() == Shrink::Upper { mode.lanes() } else { 0 };
    format!(
        "{}.{}{} r{}.{}, {}",
        op.name(),
        8 * mode.lane_bytes(),
        outmod(op, word.outmod(), word.shrink() != Shrink::None),
        regs.dest(),
        letters(written.map(|lane| upper + lane)),
        operands(op, sources, inst.inline(), constants),
    )
}

fn scalar(inst: ScalarInst, constants: Option<&[u8; 16]>) -> String {
    let ScalarInst { regs, word } = inst;
    let Some(op) = inst.op() else { return format!("op_{:02x}", word.opcode()) };
    let sources =
        [(regs.src1(), word.src1()), (regs.src2(), word.src2())].map(|(reg, src)| Source {
            reg,
            lanes: vec![usize::from(src.component() >> u8::from(src.full()))],
            lane_bytes: if src.full() { 4 } else { 2 },
            widened: !src.full(),
            modifier: src.modifier(),
        });
    format!(
        "{}.32{} r{}.{}, {}",
        op.name(),
        outmod(op, word.outmod(), !word.dest_full()),
        regs.dest(),
        letters([usize::from(word.dest_component() >> u8::from(word.dest_full()))]),
        operands(op, sources, inst.inline(), constants),
    )
}

fn ldst_reg(reg: LdStReg) -> &'static str {
    ["r26", "r27", "pc_sp", "storage", "local_id", "group_id", "global_id", "0"][reg as usize]
}

fn ldst_component(reg: LdStReg, component: u8) -> Option<String> {
    (reg != LdStReg::Zero).then(|| format!("{}.{}", ldst_reg(reg), letters([component.into()])))
}

fn sum(terms: impl IntoIterator<Item = Option<String>>, constant: i32) -> String {
    let mut terms: Vec<_> = terms.into_iter().flatten().collect();
    if constant != 0 || terms.is_empty() {
        terms.push(constant.to_string());
    }
    terms.join(" + ")
}

fn load_store(word: LdStWord) -> String {
    let Some(op) = word.op() else { return format!("op_{:02x}", word.opcode()) };
    let arg = ldst_component(word.arg_reg(), word.arg_component());
    let index = ldst_component(word.index_reg(), word.index_component());
    let shifted = index.clone().map(|index| match word.index_shift() {
        0 => index,
        shift => format!("({index} << {shift})"),
    });
    let slot = sum([shifted.clone()], word.slot().into());
    let address = |index| format!("[{}]", sum([arg.clone(), index], word.offset()));
    let zero = || "0".to_string();
    let operands = match op.class() {
        LdStClass::Nop => return op.name().into(),
        LdStClass::Convert => format!("{}.{:?}", ldst_reg(word.arg_reg()), word.swizzle()),
        LdStClass::Address | LdStClass::Load | LdStClass::Store => address(shifted),
        LdStClass::Atomic => {
            let (reg, component) = word.atomic_source();
            let value = ldst_component(reg, component).unwrap_or_else(zero);
            if op.is_compare_exchange() {
                format!("{}, {value}, {}", address(None), index.unwrap_or_else(zero))
            } else {
                format!("{}, {value}", address(shifted))
            }
        }
        LdStClass::LoadUbo => {
            format!("ubo{}[{}]", word.ubo_index(), sum([shifted], word.ubo_offset()))
        }
        LdStClass::LoadAttribute | LdStClass::StoreVarying | LdStClass::LoadSpecial => slot,
        LdStClass::LoadVarying if word.varying_params().flat() => slot + ", flat",
        LdStClass::LoadVarying => match word.varying_params().modifier() {
            VaryingModifier::None => slot,
            modifier => format!("{slot}, {modifier:?}"),
        },
        LdStClass::ImageAddress | LdStClass::LoadImage | LdStClass::StoreImage => {
            format!("image[{slot}], {}", arg.clone().unwrap_or_else(zero))
        }
        LdStClass::LoadTile => {
            format!("target {slot}, sample {}", arg.clone().unwrap_or_else(zero))
        }
    };
    let selected = set_bits(word.mask()).map(|lane| word.swizzle().get(lane));
    let data = if op.is_store() {
        let reg = ldst_reg(LdStReg::from_bits(word.reg()));
        match op.class() {
            LdStClass::Store if op.bytes() < 16 => {
                format!(
                    "{reg}.{}",
                    letters((0..op.bytes().div_ceil(4)).map(|l| word.swizzle().get(l)))
                )
            }
            _ => format!("{reg}.{}", letters(selected)),
        }
    } else {
        let swizzles = !matches!(op.class(), LdStClass::Convert | LdStClass::Atomic);
        let moved = swizzles && !selected.clone().eq(set_bits(word.mask()));
        let from = if moved { format!(" = .{}", letters(selected)) } else { String::new() };
        format!("r{}.{}{from}", word.reg(), letters(set_bits(word.mask())))
    };
    format!("{} {data}, {operands}", op.name())
}

fn tex_component(select: TexRegSelect) -> String {
    let lane = usize::from(select.component()) + 4 * usize::from(select.upper());
    format!("in{}.{}", select.select(), letters([lane]))
}

/// The operand and result registers are `in0`, `in1`, `out0` and `out1`, whatever they alias.
fn texture(word: TexWord) -> String {
    let mut text = word.op().name().to_string();
    if word.op() == TexOp::Barrier {
        return text;
    }
    text += match (word.op(), word.mode()) {
        (TexOp::Derivative, tex_mode::DERIVATIVE_X) => ".x",
        (TexOp::Derivative, tex_mode::DERIVATIVE_Y) => ".y",
        (_, tex_mode::NORMAL) => "",
        (_, tex_mode::SHADOW) => ".shadow",
        (_, tex_mode::GATHER_SHADOW) => ".gather.shadow",
        (_, mode @ 8..=11) => [".gather.x", ".gather.y", ".gather.z", ".gather.w"]
            [usize::from(mode - tex_mode::GATHER)],
        _ => ".invalid",
    };
    text += [".cube", ".1d", ".2d", ".3d"][word.dim() as usize];
    text += [".", ".f", ".u", ".i"][word.sampler_type() as usize];
    text += if word.dest_full() { "32" } else { "16" };
    text += ["", ".pos", ".ssat", ".sat"][word.outmod() as usize];
    text += [".invalid", ".skip", ".kill", ""][word.helpers() as usize];
    let upper = 4 * usize::from(word.dest_upper());
    text += &format!(
        " out{}.{} = .{}, in{}.{:?}",
        word.dest_select(),
        letters(set_bits(word.mask()).map(|lane| upper + lane)),
        letters(set_bits(word.mask()).map(|lane| word.swizzle().get(lane))),
        word.coord_select(),
        word.coord_swizzle(),
    );
    if word.op() != TexOp::Derivative {
        let handle = |in_register, value: u16| match in_register {
            true => tex_component(TexRegSelect::from_bits(value as u8)),
            false => value.to_string(),
        };
        text += &format!(", texture {}", handle(word.texture_register(), word.texture()));
        text += &format!(", sampler {}", handle(word.sampler_register(), word.sampler()));
    }
    match word.lod_select() {
        Some(select) => text += &format!(", lod {}", tex_component(select)),
        None if word.lod() != 0 => text += &format!(", lod {}", f32::from(word.lod()) / 256.0),
        None => {}
    }
    match word.offset_select() {
        Some(reg) => text += &format!(", offset in{}.{:?}", reg.select(), reg.swizzle()),
        None if word.offset() != 0 => text += &format!(", offset {:#05x}", word.offset()),
        None => {}
    }
    if word.out_of_order() != 0 {
        text += &format!(", ahead {}", word.out_of_order());
    }
    text
}
