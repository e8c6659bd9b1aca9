//! The record of which opcodes and descriptor values the model has met.
//!
//! When `EMBLA_SIM_USAGE` names a file, each new item is appended to it as `usage: NAME VALUE`.
//! If anyone else has written to that file since the last chain, every item counts as new again.
//! So a test runner that appends its own output there gets, under each test's name, the whole set
//! which that test used. When it names a folder, each process has a file there, named by its id.

use std::collections::HashSet;
use std::fmt::{self, Debug, Write as _};
use std::fs::File;
use std::hash::{BuildHasher, Hash};
use std::io::{self, Write as _};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, MutexGuard};

use embla_hw::desc::Setting;

use crate::fault::Result;
use crate::lock;

static RECORD: LazyLock<Option<Mutex<Record>>> = LazyLock::new(|| {
    let path = std::env::var_os("EMBLA_SIM_USAGE").filter(|path| !path.is_empty())?;
    let mut path = PathBuf::from(path);
    if path.is_dir() {
        path.push(std::process::id().to_string());
    }
    let file = File::options().create(true).append(true).open(&path);
    let file = file.inspect_err(|error| log::error!("cannot open {path:?}: {error}")).ok()?;
    Some(Mutex::new(Record::new(file)))
});

struct Record {
    file: File,
    /// How long the file would be had nobody else written to it.
    expected_len: u64,
    epoch: u64,
    seen: HashSet<u64>,
    unsaved: String,
}

impl Record {
    fn new(file: File) -> Self {
        Self { file, expected_len: 0, epoch: 0, seen: HashSet::new(), unsaved: String::new() }
    }

    fn note(&mut self, name: &str, value: impl Debug + Hash) {
        let key = self.seen.hasher().hash_one((name, &value));
        if self.seen.insert(key) {
            self.add_line(name, &value);
        }
    }

    fn add_line(&mut self, name: &str, value: &dyn Debug) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.unsaved, "usage: {name} {value:?}");
    }

    fn begin(&mut self) -> io::Result<()> {
        let len = self.file.metadata()?.len();
        if len != self.expected_len {
            self.expected_len = len;
            self.epoch += 1;
            self.seen.clear();
        }
        Ok(())
    }

    fn save(&mut self) -> io::Result<()> {
        let lines = std::mem::take(&mut self.unsaved);
        self.expected_len += lines.len() as u64;
        self.file.write_all(lines.as_bytes())
    }
}

fn record() -> Option<MutexGuard<'static, Record>> {
    RECORD.as_ref().map(lock)
}

/// Records that `name` (one word, like `sampler.wrap_s`) had this value. Meant for decode time,
/// not for each thread: it takes a lock while recording, and costs a branch otherwise.
#[inline]
pub(crate) fn note(name: &str, value: impl Debug + Hash) {
    if let Some(mut record) = record() {
        record.note(name, value);
    }
}

/// Like [`note`], for a value of several words. They are formatted only while recording.
#[inline]
pub(crate) fn note_text(name: &str, text: fmt::Arguments<'_>) {
    if is_recording() {
        note(name, Bare(text.to_string()));
    }
}

/// Text that the record prints without quotes.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Bare(pub(crate) String);

impl Debug for Bare {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A count as the record keeps it: the range that it lies in.
pub(crate) struct Bucket {
    first: u64,
    last: Option<u64>,
}

impl Bucket {
    /// Each of `ends` is the last count of a range. The first range starts at one, or is zero.
    pub(crate) fn of(count: u64, ends: &[u64]) -> Self {
        let (below, rest) = ends.split_at(ends.partition_point(|&end| end < count));
        let first = below.last().map_or(count.min(1), |end| end + 1);
        Self { first, last: rest.first().copied() }
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { first, last: None } => write!(f, "over {}", first - 1),
            Self { first, last: Some(last) } if first == last => write!(f, "{last}"),
            Self { first, last: Some(last) } => write!(f, "{first} to {last}"),
        }
    }
}

/// Records a descriptor's flag or enum.
#[inline]
pub(crate) fn note_setting(setting: Setting) {
    if let Some(mut record) = record() {
        let key = record.seen.hasher().hash_one(setting.key());
        if record.seen.insert(key) {
            let Setting { descriptor, field, value } = setting;
            record.add_line(&format!("{descriptor}/{field}"), &format_args!("{value}"));
        }
    }
}

pub(crate) fn is_recording() -> bool {
    RECORD.is_some()
}

/// `None` unless recording. Whoever caches decoded work notes it again when this changes.
pub(crate) fn epoch() -> Option<u64> {
    record().map(|record| record.epoch)
}

/// Runs one chain, and saves what it met.
pub(crate) fn recording(chain: impl FnOnce() -> Result<()>) -> Result<()> {
    let report = |step: fn(&mut Record) -> io::Result<()>| {
        if let Some(Err(error)) = record().map(|mut record| step(&mut record)) {
            log::error!("cannot write the usage record: {error}");
        }
    };
    report(Record::begin);
    let outcome = chain();
    report(Record::save);
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_kept_as_its_range() {
        let buckets = [0, 1, 4, 5, 8, 9].map(|count| Bucket::of(count, &[0, 4, 7, 8]).to_string());
        assert_eq!(buckets, ["0", "1 to 4", "1 to 4", "5 to 7", "8", "over 8"]);
    }

    #[test]
    fn items_repeat_only_after_someone_else_writes() {
        let mut runner = tempfile::NamedTempFile::new().unwrap();
        let mut record = Record::new(File::options().append(true).open(runner.path()).unwrap());
        let mut chain = || {
            record.begin().unwrap();
            record.note("depth.write", true);
            record.save().unwrap();
        };
        writeln!(runner, "first").unwrap();
        chain();
        chain();
        File::options().append(true).open(runner.path()).unwrap().write_all(b"second\n").unwrap();
        chain();
        assert_eq!(
            std::fs::read_to_string(runner.path()).unwrap(),
            "first\nusage: depth.write true\nsecond\nusage: depth.write true\n"
        );
    }
}
