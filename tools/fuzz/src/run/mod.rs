//! The places where a program can run. Each gives the buffers as the program leaves them.

mod model;
mod vulkan;

use anyhow::{Result, bail};
use embla_compiler::ir::interp::{Buffer, Dispatch};
use embla_compiler::spirv::{self, Request};

pub(crate) use model::Model;
pub(crate) use vulkan::Vulkan;

use crate::generate::Program;

pub(crate) type Buffers = Vec<Vec<u8>>;

/// In the IR interpreter, as the front end gives it.
pub(crate) fn interpret(program: &Program) -> Result<Buffers> {
    let shader = spirv::translate(
        program.reference.as_ref().unwrap_or(&program.spirv),
        &Request::default(),
    )?;
    let buffer = |(binding, bytes)| Buffer { binding, bytes, ..Buffer::default() };
    let buffers = (0..).zip(program.buffers.clone()).map(buffer).collect();
    let mut dispatch = Dispatch { groups: [program.groups, 1, 1], buffers, ..Dispatch::default() };
    dispatch.run(&shader)?;
    Ok(dispatch.buffers.into_iter().map(|buffer| buffer.bytes).collect())
}

/// Names the first word in which `found` differs from what the interpreter gave.
pub(crate) fn compare(found: &Buffers, expected: &Buffers) -> Result<()> {
    for (binding, (found, expected)) in found.iter().zip(expected).enumerate() {
        let [found, expected] = [found, expected]
            .map(|bytes| bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
        if let Some((word, (found, expected))) =
            found.zip(expected).enumerate().find(|(_, (a, b))| a != b)
        {
            bail!("word {word} of binding {binding} is {found:#010x}, not {expected:#010x}");
        }
    }
    Ok(())
}
