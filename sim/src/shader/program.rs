//! Decoded shaders, and the cache that keeps them from job to job.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::decode::{self, Usage};
use super::ops::Code;
use super::{Behaviour, Declaration};
use crate::fault::Result;
use crate::lock;
use crate::memory::Memory;
use crate::profile::CodeName;
use crate::usage;

/// A shader that has passed every check that needs no running.
pub(crate) struct Program {
    pub behaviour: Behaviour,
    pub name: CodeName,
    pub(super) declared: Declaration,
    pub(super) code: Code,
    /// The bytes that it was decoded from.
    bytes: Vec<u8>,
    usage: Usage,
    noted_in_epoch: AtomicU64,
}

impl Program {
    fn decode(memory: &Memory, declared: Declaration) -> Result<Self> {
        let decode::Decoded { code, behaviour, usage, len } = decode::decode(memory, declared)?;
        let mut program = Self {
            behaviour,
            name: CodeName::of(&[]),
            declared,
            code,
            bytes: Vec::new(),
            usage,
            noted_in_epoch: AtomicU64::new(u64::MAX),
        };
        program.bytes = program.bytes_in(memory, len)?;
        program.name = CodeName::of(&program.bytes);
        Ok(program)
    }

    fn bytes_in(&self, memory: &Memory, len: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        if len > 0 {
            memory.code(self.declared.pointer & !0xf)?.read_bytes(0, &mut bytes)?;
        }
        Ok(bytes)
    }

    fn is_current(&self, memory: &Memory) -> bool {
        self.bytes_in(memory, self.bytes.len()).is_ok_and(|bytes| bytes == self.bytes)
    }

    /// Whether the model is recording what it meets.
    pub(super) fn is_recorded(&self) -> bool {
        self.usage.is_kept()
    }

    fn note_usage(&self) {
        if let Some(epoch) = usage::epoch()
            && self.noted_in_epoch.swap(epoch, Ordering::Relaxed) != epoch
        {
            self.usage.note_all();
        }
    }
}

/// Programs by declaration. An entry is reused only while the code in memory is unchanged.
#[derive(Default)]
pub(crate) struct ProgramCache {
    programs: Mutex<HashMap<Declaration, Arc<Program>>>,
}

impl ProgramCache {
    /// Nothing says when a shader is freed, so the cache starts afresh at this size.
    const CAPACITY: usize = 1024;

    /// The shader as it now stands in memory. Call it once a draw or dispatch, not once a batch.
    pub(crate) fn get(&self, memory: &Memory, declared: Declaration) -> Result<Arc<Program>> {
        let mut programs = lock(&self.programs);
        let program = match programs.get(&declared) {
            Some(program) if program.is_current(memory) => program.clone(),
            _ => {
                let program = Arc::new(Program::decode(memory, declared)?);
                if programs.len() >= Self::CAPACITY {
                    programs.clear();
                }
                programs.insert(declared, program.clone());
                program
            }
        };
        program.note_usage();
        Ok(program)
    }
}
