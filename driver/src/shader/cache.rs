//! Compiled shaders, kept by a digest of everything that they were compiled from.
//!
//! Stored, a cache is a run of entries. Each has a checksum that also covers the compiler's
//! identity, so damage and another build's entries both end the run.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, Weak};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use siphasher::sip128::{Hasher128, SipHasher13};

use crate::error::{Error, Result};
use crate::lock;

/// A digest of the compiler's sources, from the build script.
const COMPILER: &str = env!("EMBLA_COMPILER_ID");

/// Shared between threads. The caller adds Vulkan's header to the bytes.
#[derive(Default)]
pub struct ShaderCache {
    /// Serialized programs.
    entries: Mutex<BTreeMap<Digest, Arc<[u8]>>>,
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    key: Digest,
    program: &'a [u8],
    checksum: Digest,
}

fn checksum(key: Digest, program: &[u8]) -> Digest {
    Digest::of(&(COMPILER, key, program))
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
    cache: Option<&'a Arc<ShaderCache>>,
    must_hit: bool,
    hit: bool,
}

impl<'a> Lookup<'a> {
    /// With `must_hit`, a miss is [`Error::CompileRequired`].
    pub fn new(cache: Option<&'a Arc<ShaderCache>>, must_hit: bool) -> Self {
        Self { cache, must_hit, hit: false }
    }

    /// Whether the cache held the shaders.
    pub fn hit(&self) -> bool {
        self.hit
    }

    /// A search on the same terms, for a variant.
    pub(super) fn alike(&self) -> Self {
        Self::new(self.cache, self.must_hit)
    }

    /// Where the variants that are compiled later go.
    pub(crate) fn cache(&self) -> Weak<ShaderCache> {
        self.cache.map_or(Weak::new(), Arc::downgrade)
    }

    /// The program that `inputs` were once compiled to, or else what `compile` gives now.
    pub(super) fn or_compile<P: Serialize + DeserializeOwned>(
        &mut self,
        inputs: &impl Hash,
        compile: impl FnOnce() -> Result<P>,
    ) -> Result<P> {
        let place = self.cache.map(|cache| (&cache.entries, Digest::of(inputs)));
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

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Digest(u128);

impl Digest {
    /// Enough of it to tell one program's shaders apart.
    pub(super) fn short_name(self) -> String {
        format!("{:012x}", self.0 as u64 >> 16)
    }

    pub(crate) fn of(inputs: &impl Hash) -> Self {
        let mut hasher = SipHasher13::new();
        inputs.hash(&mut hasher);
        Self(hasher.finish128().as_u128())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled() -> Arc<ShaderCache> {
        let cache = Arc::default();
        for input in 0..3_u32 {
            Lookup::new(Some(&cache), false).or_compile(&input, || Ok(vec![input; 40])).unwrap();
        }
        cache
    }

    /// How many of the three programs are found, each of which must be right.
    fn hits(bytes: &[u8]) -> usize {
        let cache = Arc::new(ShaderCache::from_bytes(bytes));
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
