//! Where a module keeps each push constant, which OpenGL knows by name as a plain uniform.

use std::collections::HashMap;
use std::ffi::CStr;

use spirv::{Decoration, Op, StorageClass};

const HEADER_WORDS: usize = 5;

/// The byte offset of each member of the push constant block.
pub(crate) fn offsets(module: &[u32]) -> HashMap<String, usize> {
    let operands = |op: Op| instructions(module).filter(move |(code, _)| *code == op as u32);
    let block = operands(Op::TypePointer)
        .find_map(|(_, words)| (words[1] == StorageClass::PushConstant as u32).then_some(words[2]));
    let name = |member: u32| {
        let (_, words) =
            operands(Op::MemberName).find(|(_, of)| of[..2] == [block.unwrap_or(0), member])?;
        let name = CStr::from_bytes_until_nul(bytemuck::cast_slice(&words[2..])).ok()?;
        Some(name.to_string_lossy().into_owned())
    };
    operands(Op::MemberDecorate)
        .filter(|(_, words)| Some(words[0]) == block && words[2] == Decoration::Offset as u32)
        .filter_map(|(_, words)| Some((name(words[1])?, words[3] as usize)))
        .collect()
}

/// Each opcode with its operands.
fn instructions(module: &[u32]) -> impl Iterator<Item = (u32, &[u32])> {
    let mut rest = &module[HEADER_WORDS..];
    std::iter::from_fn(move || {
        let words = rest.split_off(..(rest.first()? >> 16) as usize)?;
        Some((words[0] & 0xffff, &words[1..]))
    })
}
