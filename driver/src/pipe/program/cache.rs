//! Compiled shaders, kept by a digest of everything that they were compiled from.
//!
//! Stored, a cache is a run of entries. Each has a checksum that also covers the compiler's
//! identity, so damage and another build's entries both end the run.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::pipe::{Error, Result, lock};

/// A digest of the compiler's sources, from the build script.
const COMPILER: &str = env!("EMBLA_COMPILER_ID");

/// Shared between threads. The caller adds Vulkan's header to the bytes.
#[derive(Default)]
pub struct ShaderCache {
    /// Serialized programs.
    entries: Mutex<BTreeMap<u128, Arc<[u8]>>>,
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    key: u128,
    program: &'a [u8],
    checksum: u128,
}

fn checksum(key: u128, program: &[u8]) -> u128 {
    digest(&(COMPILER, key, program))
}

impl ShaderCache {
    /// Keeps the entries that come before any damaged or foreign bytes.
    pub fn from_bytes(mut bytes: &[u8]) -> Self {
        let mut entries = BTreeMap::new();
        while let Ok((entry, rest)) = postcard::take_from_bytes::<Stored>(bytes)
            && entry.checksum == checksum(entry.key, entry.program)
        {
            entries.insert(entry.key, entry.program.into());
            bytes = rest;
        }
        Self { entries: Mutex::new(entries) }
    }

    /// As many whole entries as fit in `limit` bytes.
    pub fn to_bytes(&self, limit: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (&key, program) in lock(&self.entries).iter() {
            match postcard::to_allocvec(&Stored { key, program, checksum: checksum(key, program) })
            {
                Ok(entry) if entry.len() <= limit - bytes.len() => bytes.extend(entry),
                _ => break,
            }
        }
        bytes
    }

    pub fn merge(&self, other: &Self) {
        let entries = lock(&other.entries).clone();
        lock(&self.entries).extend(entries);
    }
}

/// The search for one program's shaders.
#[derive(Default)]
pub struct Lookup<'a> {
    cache: Option<&'a ShaderCache>,
    must_hit: bool,
    hit: bool,
}

impl<'a> Lookup<'a> {
    /// With `must_hit`, a miss is [`Error::CompileRequired`].
    pub fn new(cache: Option<&'a ShaderCache>, must_hit: bool) -> Self {
        Self { cache, must_hit, hit: false }
    }

    /// Whether the cache held the shaders.
    pub fn hit(&self) -> bool {
        self.hit
    }

    /// The program that `inputs` were once compiled to, or else what `compile` gives now.
    pub(super) fn or_compile<P: Serialize + DeserializeOwned>(
        &mut self,
        inputs: &impl Hash,
        compile: impl FnOnce() -> std::result::Result<P, embla_compiler::Error>,
    ) -> Result<P> {
        let place = self.cache.map(|cache| (&cache.entries, digest(inputs)));
        let known = place.and_then(|(entries, key)| lock(entries).get(&key).cloned());
        if let Some(program) = known.and_then(|bytes| postcard::from_bytes(&bytes).ok()) {
            self.hit = true;
            return Ok(program);
        }
        if self.must_hit {
            return Err(Error::CompileRequired);
        }
        let program = compile()?;
        if let Some((entries, key)) = place
            && let Ok(bytes) = postcard::to_allocvec(&program)
        {
            lock(entries).insert(key, bytes.into());
        }
        Ok(program)
    }
}

/// Two outputs of one hasher, whose state has 256 bits.
fn digest(inputs: &impl Hash) -> u128 {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    let low = hasher.finish();
    hasher.write_u8(0);
    u128::from(hasher.finish()) << 64 | u128::from(low)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled() -> ShaderCache {
        let cache = ShaderCache::default();
        for input in 0..3_u32 {
            Lookup::new(Some(&cache), false).or_compile(&input, || Ok(vec![input; 40])).unwrap();
        }
        cache
    }

    /// How many of the three programs are found, each of which must be right.
    fn hits(bytes: &[u8]) -> usize {
        let cache = ShaderCache::from_bytes(bytes);
        let found = (0..3_u32).filter_map(|input| {
            let mut lookup = Lookup::new(Some(&cache), true);
            let program: Vec<u32> = lookup.or_compile(&input, || unreachable!()).ok()?;
            assert_eq!(program, [input; 40]);
            Some(program)
        });
        found.count()
    }

    #[test]
    fn a_limit_drops_only_whole_entries() {
        let whole = filled().to_bytes(usize::MAX);
        assert_eq!(hits(&whole), 3);
        assert_eq!(hits(&filled().to_bytes(whole.len() - 1)), 2);
    }

    #[test]
    fn any_damaged_byte_loses_its_entry() {
        let whole = filled().to_bytes(usize::MAX);
        for at in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 1;
            assert!(hits(&damaged) < 3, "byte {at}");
        }
    }
}
