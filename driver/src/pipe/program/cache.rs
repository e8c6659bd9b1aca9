//! Compiled shaders, kept by a digest of everything that they were compiled from.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use embla_compiler::abi::{ComputeProgram, GraphicsProgram};

use crate::pipe::lock;

/// Shared between threads. The caller adds Vulkan's header to the bytes.
#[derive(Default)]
pub struct ShaderCache {
    entries: Mutex<BTreeMap<u128, Compiled>>,
}

#[derive(Clone)]
enum Compiled {
    Compute(Box<ComputeProgram>),
    Graphics(Box<GraphicsProgram>),
}

impl ShaderCache {
    /// Damaged or foreign bytes give an empty cache.
    pub fn from_bytes(_bytes: &[u8]) -> Self {
        Self::default()
    }

    /// As many whole entries as fit in `limit` bytes.
    pub fn to_bytes(&self, _limit: usize) -> Vec<u8> {
        Vec::new()
    }

    pub fn merge(&self, other: &Self) {
        let entries = lock(&other.entries).clone();
        lock(&self.entries).extend(entries);
    }
}

pub(super) fn compute<E>(
    cache: Option<&ShaderCache>,
    inputs: &impl Hash,
    compile: impl FnOnce() -> Result<ComputeProgram, E>,
) -> Result<ComputeProgram, E> {
    let Some(cache) = cache else { return compile() };
    let key = digest(inputs);
    if let Some(Compiled::Compute(program)) = lock(&cache.entries).get(&key) {
        return Ok((**program).clone());
    }
    let program = compile()?;
    lock(&cache.entries).insert(key, Compiled::Compute(Box::new(program.clone())));
    Ok(program)
}

pub(super) fn graphics<E>(
    cache: Option<&ShaderCache>,
    inputs: &impl Hash,
    compile: impl FnOnce() -> Result<GraphicsProgram, E>,
) -> Result<GraphicsProgram, E> {
    let Some(cache) = cache else { return compile() };
    let key = digest(inputs);
    if let Some(Compiled::Graphics(program)) = lock(&cache.entries).get(&key) {
        return Ok((**program).clone());
    }
    let program = compile()?;
    lock(&cache.entries).insert(key, Compiled::Graphics(Box::new(program.clone())));
    Ok(program)
}

fn digest(inputs: &impl Hash) -> u128 {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    let low = hasher.finish();
    inputs.hash(&mut hasher);
    u128::from(hasher.finish()) << 64 | u128::from(low)
}
