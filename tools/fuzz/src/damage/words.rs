//! One random change to a module.

use fastrand::Rng;

const HEADER_WORDS: usize = 5;

/// Mostly keeps the instructions' lengths right, so that the damage gets past the parser.
pub(super) fn damage(rng: &mut Rng, words: &mut Vec<u32>) {
    let mut insts = Vec::new();
    let mut at = HEADER_WORDS;
    while let Some(len) = words
        .get(at)
        .map(|&first| first as usize >> 16)
        .filter(|&len| len != 0 && at + len <= words.len())
    {
        insts.push(at..at + len);
        at += len;
    }
    let (Some(inst), Some(other)) = (rng.choice(&insts).cloned(), rng.choice(&insts).cloned())
    else {
        return;
    };
    let operand = rng.usize(inst.start + usize::from(inst.len() > 1)..inst.end);
    match rng.u8(..16) {
        0..3 => words[operand] = rng.u32(..=words[3]),
        3..6 => words[operand] = words[operand].wrapping_add_signed(rng.i32(-4..5)),
        6 => {
            words[operand] = [0, 1, 5, 64, 255, 1 << 16, 1 << 20, 1 << 31, u32::MAX][rng.usize(..9)]
        }
        7 => words[operand] = words[rng.usize(other)],
        8 => words.swap(operand, rng.usize(operand..inst.end)),
        9..11 => words[inst.start] = words[inst.start].wrapping_add_signed(rng.i32(-6..7)),
        11 => words[inst.start] = words[inst.start] & !0xffff | rng.u32(..404),
        12 => _ = words.drain(inst),
        13 => _ = words.splice(inst.start..inst.start, words[other].to_vec()),
        14 if inst.len() > 1 => {
            words[inst.start] -= 1 << 16;
            words.remove(operand);
        }
        _ => {
            let word = rng.usize(..words.len());
            words[word] ^= 1 << rng.u8(..32);
        }
    }
}
