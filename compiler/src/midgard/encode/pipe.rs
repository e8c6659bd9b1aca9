//! Loads, stores and texture operations as words: their registers and lanes are filled in.

use embla_hw::isa::{
    LdStClass, LdStOp, LdStReg, LdStWord, Swizzle, TexOffsetReg, TexRegSelect, TexWord,
};

use crate::midgard::mir::{Operand, Pipe, Role, Word};
use crate::midgard::view::{Lanes, View, Width};

/// Which of a pipe's two registers holds an operand, and in which lanes.
fn place(operand: &Operand) -> (u8, Lanes) {
    let views = operand.words.iter().copied().filter_map(Word::view);
    let which = views.clone().next().map_or(0, |view| view.reg.0 as u8 & 1);
    (which, views.map(|view| view.lanes[0]).collect())
}

/// The mask of the lanes `to`, and the swizzle that brings the lanes `from` to them.
fn route(from: &[u8], to: &[u8]) -> (u8, Swizzle) {
    let (mut mask, mut selectors) = (0, [from[0]; 4]);
    for (&from, &to) in from.iter().zip(to) {
        mask |= 1 << (to % 4);
        selectors[usize::from(to % 4)] = from;
    }
    (mask, Swizzle::new(selectors))
}

pub(super) fn load_store(mut word: LdStWord, pipe: &Pipe, dest: Option<View>) -> LdStWord {
    if let Some(dest) = dest {
        let (mask, swizzle) = route(&pipe.components, &dest.lanes);
        let swizzle = if pipe.has_fixed_lanes() { Swizzle::IDENTITY } else { swizzle };
        word = word.with_reg(dest.reg.0 as u8).with_mask(mask).with_swizzle(swizzle);
    }
    for operand in &pipe.operands {
        let (which, lanes) = place(operand);
        let reg = LdStReg::from_bits(which);
        word = match operand.role {
            Role::Data => {
                let (mask, swizzle) = route(&lanes, &pipe.components);
                word.with_reg(which).with_mask(store_mask(word, mask)).with_swizzle(swizzle)
            }
            Role::Index => word.with_index_reg(reg).with_index_component(lanes[0]),
            Role::AtomicValue => word.with_atomic_source(reg, lanes[0]),
            _ => word.with_arg_reg(reg).with_arg_component(lanes[0]),
        };
    }
    word
}

/// The mask of a store of the given words. Only a 128-bit one can leave any out.
fn store_mask(word: LdStWord, words: u8) -> u8 {
    match word.op() {
        Some(LdStOp::StU8) => 0b0001,
        Some(LdStOp::StU16) => 0b0011,
        Some(op) if op.class() == LdStClass::Store && op.bytes() == 16 => words,
        _ => 0b1111,
    }
}

pub(super) fn texture(mut word: TexWord, pipe: &Pipe, dest: Option<View>) -> TexWord {
    if let Some(dest) = dest {
        let (mask, swizzle) = route(&pipe.components, &dest.lanes);
        word = word
            .with_dest_select(dest.reg.0 as u8 & 1)
            .with_dest_full(dest.width == Width::B32)
            .with_dest_upper(dest.lanes[0] >= 4)
            .with_mask(mask)
            .with_swizzle(swizzle);
    }
    for operand in &pipe.operands {
        let (which, lanes) = place(operand);
        let swizzle = route(&lanes, &[0, 1, 2, 3]).1;
        let select = TexRegSelect::new().with_select(which);
        let full = u16::from(select.with_full(true).with_component(lanes[0]).into_bits());
        let half = |half: u8| {
            let lane = 2 * lanes[0] + half;
            u16::from(select.with_upper(lane >= 4).with_component(lane % 4).into_bits())
        };
        let with_texture =
            |word: TexWord, bits| word.with_texture_register(true).with_texture(bits);
        let with_sampler =
            |word: TexWord, bits| word.with_sampler_register(true).with_sampler(bits);
        word = match operand.role {
            Role::Offset => {
                let swizzle = Swizzle::new([lanes[0], lanes[0] + 1, lanes[0] + 2, 0]);
                let reg =
                    TexOffsetReg::new().with_full(true).with_select(which).with_swizzle(swizzle);
                word.with_offset_register(true).with_offset(reg.into_bits())
            }
            Role::Lod => word.with_lod_register(true).with_lod(full as i16),
            Role::Texture => with_texture(word, full),
            Role::Sampler => with_sampler(word, full),
            Role::Handles => with_sampler(with_texture(word, half(0)), half(1)),
            _ => word.with_coord_full(true).with_coord_select(which).with_coord_swizzle(swizzle),
        };
    }
    word
}
