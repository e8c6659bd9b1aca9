//! Each shader's share of the work, for the file that `EMBLA_SIM_PROFILE` names.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

use crate::lock;
use crate::shader::Counts;

static PATH: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    std::env::var_os("EMBLA_SIM_PROFILE").filter(|path| !path.is_empty()).map(Into::into)
});

/// What each shader has done since the last chain ended, and the nanoseconds that it took.
static UNSAVED: Mutex<BTreeMap<CodeName, (Counts, u64)>> = Mutex::new(BTreeMap::new());

/// Tells machine code apart wherever it lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CodeName {
    pub length: u64,
    pub hash: u64,
}

impl CodeName {
    /// `bytes` run from a shader's first bundle to the end of its last.
    pub fn of(bytes: &[u8]) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(bytes);
        Self { length: bytes.len() as u64, hash: hasher.finish() }
    }
}

pub(crate) fn note(code: CodeName, bundles: Counts, nanoseconds: u64) {
    if PATH.is_some() {
        let mut unsaved = lock(&UNSAVED);
        let share = unsaved.entry(code).or_default();
        share.0 += bundles;
        share.1 += nanoseconds;
    }
}

/// Appends a line of `NAME=COUNT` for each shader that has run since the last call.
pub(crate) fn save() {
    let Some(path) = &*PATH else { return };
    let unsaved = std::mem::take(&mut *lock(&UNSAVED));
    let mut lines = String::new();
    for (CodeName { length, hash }, (bundles, ns)) in unsaved {
        let Counts { arithmetic, load_store, texture, .. } = bundles;
        let _ = writeln!(
            lines,
            "length={length} hash={hash} arithmetic={arithmetic} load_store={load_store} \
             texture={texture} ns={ns}"
        );
    }
    let file = File::options().create(true).append(true).open(path);
    if let Err(error) = file.and_then(|mut file| file.write_all(lines.as_bytes())) {
        log::error!("cannot write to {path:?}: {error}");
    }
}
