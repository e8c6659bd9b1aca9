//! The binary form: the header, and instructions as slices of words.

use std::borrow::Cow;

use spirv::{MAGIC_NUMBER, Op};

use super::error::{Error, ErrorKind, Result, ensure, malformed, too_large, unsupported};
use super::limits;

pub(super) type Id = u32;

const HEADER_WORDS: usize = 5;

fn not_spirv(why: &str) -> Error {
    Error::new(ErrorKind::Malformed, format_args!("not a SPIR-V binary: {why}"))
}

/// The words of a `.spv` file, which may have either byte order.
pub fn words_from_bytes(bytes: &[u8]) -> Result<Vec<u32>> {
    let (words, rest) = bytes.as_chunks();
    let words: Vec<_> = words.iter().map(|&word| u32::from_le_bytes(word)).collect();
    if words.is_empty() && !rest.is_empty() {
        return Err(not_spirv("it is shorter than one word"));
    }
    let words = native(&words)?.into_owned();
    ensure(rest.is_empty(), "its size is no multiple of four bytes")?;
    Ok(words)
}

/// A module in this machine's byte order.
pub(super) fn native(words: &[u32]) -> Result<Cow<'_, [u32]>> {
    match words.first() {
        None => Err(not_spirv("it is empty")),
        Some(_) if words.len() > limits::MODULE_WORDS => {
            Err(too_large("words", limits::MODULE_WORDS))
        }
        Some(&MAGIC_NUMBER) => Ok(words.into()),
        Some(magic) if magic.swap_bytes() == MAGIC_NUMBER => {
            Ok(words.iter().map(|word| word.swap_bytes()).collect())
        }
        Some(_) => Err(not_spirv("it does not start with the magic number")),
    }
}

/// A module, split into instructions.
pub(super) struct Binary<'m> {
    pub minor_version: u8,
    pub id_bound: u32,
    pub insts: Vec<Instruction<'m>>,
}

impl<'m> Binary<'m> {
    /// Stops at the first instruction for which `is_past` holds.
    pub(super) fn split(words: &'m [u32], is_past: impl Fn(Op) -> bool) -> Result<Self> {
        let &[_, version, _, id_bound, _] = words
            .first_chunk::<HEADER_WORDS>()
            .ok_or_else(|| malformed("the header is cut off"))?;
        let [_, major, minor_version, _] = version.to_be_bytes();
        if major != 1 || minor_version > 6 {
            return Err(unsupported(format_args!("SPIR-V {major}.{minor_version}")));
        }
        if id_bound > limits::ID_BOUND {
            return Err(too_large("ids", limits::ID_BOUND));
        }

        let mut insts = Vec::with_capacity(words.len() / 4);
        let mut at = HEADER_WORDS;
        while let Some(&first) = words.get(at) {
            let (len, code) = ((first >> 16) as usize, first & 0xffff);
            let operands = words.get(at + 1..at + len);
            let operands = operands.ok_or_else(|| {
                malformed(format_args!("the instruction at word {at} is cut off"))
            })?;
            let op = Op::from_u32(code)
                .ok_or_else(|| unsupported(format_args!("opcode {code}, at word {at},")))?;
            if is_past(op) {
                break;
            }
            insts.push(Instruction { op, at: at as u32, operands });
            at += len;
        }
        Ok(Self { minor_version, id_bound, insts })
    }
}

/// One instruction. Where it has a result, operand 0 is the type, 1 the id and the rest arguments.
#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction<'m> {
    pub op: Op,
    /// The position of its first word.
    pub at: u32,
    pub operands: &'m [u32],
}

impl<'m> Instruction<'m> {
    pub(super) fn word(&self, index: usize) -> Result<u32> {
        self.operands.get(index).copied().ok_or_else(|| malformed("an operand is missing"))
    }

    /// The operands from `index` on.
    pub(super) fn rest(&self, index: usize) -> &'m [u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    pub(super) fn result(&self) -> Result<Id> {
        self.word(1)
    }

    pub(super) fn arg(&self, index: usize) -> Result<u32> {
        self.word(2 + index)
    }

    /// The arguments from `index` on.
    pub(super) fn args(&self, index: usize) -> &'m [u32] {
        self.rest(2 + index)
    }

    /// The operand at `index` as one of SPIR-V's enumerations, named `what`.
    pub(super) fn named<T>(
        &self,
        index: usize,
        what: &str,
        decode: fn(u32) -> Option<T>,
    ) -> Result<T> {
        let word = self.word(index)?;
        decode(word).ok_or_else(|| unsupported(format_args!("{what} {word}")))
    }

    /// The string that starts at operand `index`, and the operands after it.
    pub(super) fn string(&self, index: usize) -> (String, &'m [u32]) {
        let bytes = self.rest(index).iter().flat_map(|word| word.to_le_bytes());
        let bytes: Vec<_> = bytes.take_while(|&byte| byte != 0).collect();
        (String::from_utf8_lossy(&bytes).into(), self.rest(index + bytes.len() / 4 + 1))
    }

    /// Names this instruction in an error that arose from it.
    pub(super) fn blame<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.at(self.op, self.at))
    }
}

/// A number of one or two words, the low one first.
pub(super) fn literal(words: &[u32]) -> u64 {
    words.iter().take(2).rfold(0, |high, &word| high << 32 | u64::from(word))
}
