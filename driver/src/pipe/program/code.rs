//! A shader's code in executable memory.

use embla_compiler::abi::{Code, Stats};

use crate::pipe::pool::Block;

pub struct MachineCode {
    block: Block,
    size: usize,
    pub stats: Stats,
    pub uniform_registers: u32,
    pub stack_bytes: u32,
}

impl MachineCode {
    /// `block` holds the code.
    pub(super) fn new(block: Block, code: &Code) -> Self {
        let Code { stats, uniform_registers, stack_bytes, .. } = *code;
        Self { block, size: code.bytes.len(), stats, uniform_registers, stack_bytes }
    }

    /// Read back from where the GPU runs it: slow, but no pipeline pays for a second copy.
    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.size];
        self.block.read(0, &mut bytes);
        bytes
    }
}
