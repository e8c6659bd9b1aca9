//! Going through a trace chain by chain, once it is known to be whole.

use std::fmt;
use std::fs::{self, File};
use std::io::BufReader;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use embla_hw::{Gpu, GpuVa};
use embla_winsys::trace::{Reader, Record};
use embla_winsys::{Errno, FenceStatus, Requirements};

use super::memory::Memory;
use crate::output::tell;

#[derive(clap::Args)]
pub(super) struct Source {
    /// A trace from EMBLA_DEBUG=trace
    #[arg(value_name = "FILE.trace")]
    file: PathBuf,
    /// Use what comes before any damage, as in a trace from a board that froze
    #[arg(long)]
    salvage: bool,
}

/// Where a trace was made.
pub(super) struct Origin {
    pub(super) gpu: Gpu,
    pub(super) core_mask: NonZeroU32,
    /// Of the file's format.
    pub(super) version: u32,
    revision: u64,
    driver: String,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { gpu, core_mask, revision, driver, .. } = self;
        let driver = driver.escape_debug();
        write!(f, "{gpu}, revision {revision:#x}, cores {core_mask:#b}, traced by Embla {driver}")
    }
}

pub(super) struct Chain {
    /// Counts from 1.
    pub(super) number: u64,
    pub(super) first_job: GpuVa,
    pub(super) requirements: Requirements,
    pub(super) seed: u64,
}

/// What [`Playback::next`] has come to. Memory has followed.
pub(super) enum Step {
    /// A `Create`, `Free` or `Write`.
    Change(Record),
    Submit(Chain),
    End(FenceStatus),
}

pub(super) struct Playback {
    pub(super) origin: Origin,
    pub(super) memory: Memory,
    /// The program went on after the trace reached its cap.
    pub(super) is_full: bool,
    reader: Reader<BufReader<File>>,
    /// Where the sound part of the file ends.
    end: u64,
    chains: u64,
    is_running: bool,
}

impl Source {
    /// Goes through the whole file first, so that damage is refused before anything is printed.
    pub(super) fn open(&self) -> Result<Playback> {
        let name = || self.file.display().to_string();
        let mut trial = self.start(u64::MAX).with_context(name)?;
        loop {
            let sound = trial.reader.position();
            match trial.next() {
                Ok(Some(_)) => continue,
                Ok(None) => return self.start(trial.reader.position()).with_context(name),
                Err(error) if self.salvage => tell(format_args!("{}: {error:#}", name())),
                Err(error) => bail!("{}: {error:#} (--salvage reads up to there)", name()),
            }
            return self.start(sound).with_context(name);
        }
    }

    fn start(&self, end: u64) -> Result<Playback> {
        ensure!(
            fs::metadata(&self.file)?.is_file(),
            "it is no regular file, and a trace is read twice"
        );
        let mut reader = Reader::new(BufReader::new(File::open(&self.file)?))?;
        let Some(Record::Gpu { product_id, revision, core_mask, driver }) = reader.read()? else {
            bail!("it is damaged: it does not start by naming its GPU");
        };
        let gpu = u32::try_from(product_id).ok().and_then(Gpu::from_id);
        let gpu = gpu.with_context(|| format!("its GPU, {product_id:#x}, is none that we know"))?;
        let core_mask = u32::try_from(core_mask).ok().and_then(NonZeroU32::new);
        let core_mask = core_mask.context("it is damaged: no GPU has its mask of cores")?;
        Ok(Playback {
            origin: Origin { gpu, core_mask, version: reader.version(), revision, driver },
            memory: Memory::default(),
            is_full: false,
            reader,
            end,
            chains: 0,
            is_running: false,
        })
    }
}

impl Playback {
    pub(super) fn next(&mut self) -> Result<Option<Step>> {
        let at = self.reader.position();
        if at >= self.end {
            return Ok(None);
        }
        let Some(record) = self.reader.read()? else { return Ok(None) };
        self.follow(record).with_context(|| format!("it is damaged: the record at byte {at}"))
    }

    fn follow(&mut self, record: Record) -> Result<Option<Step>> {
        match record {
            Record::Create { address, size, .. } => self.memory.create(address, size)?,
            Record::Free { address } => self.memory.free(address)?,
            Record::Write { address, ref bytes } => self.memory.write(address, bytes)?,
            Record::Submit { first_job, requirements, seed } => {
                ensure!(!self.is_running, "a chain starts before the last has ended");
                (self.chains, self.is_running) = (self.chains + 1, true);
                let chain =
                    Chain { number: self.chains, first_job: GpuVa(first_job), requirements, seed };
                return Ok(Some(Step::Submit(chain)));
            }
            Record::End(status) => {
                ensure!(std::mem::take(&mut self.is_running), "a chain ends that never started");
                return Ok(Some(Step::End(status)));
            }
            Record::Full => {
                self.is_full = true;
                return Ok(None);
            }
            Record::Gpu { .. } => bail!("it names a second GPU"),
        }
        Ok(Some(Step::Change(record)))
    }

    /// What a reader should know of how the trace ends.
    pub(super) fn ending(&self) -> Option<String> {
        match (self.is_full, self.is_running) {
            (true, _) => Some("The trace reached its cap here".into()),
            (_, true) => Some(format!("The trace stops while chain {} is running", self.chains)),
            _ => None,
        }
    }
}

/// How a chain ended, as a verb.
pub(super) fn outcome(status: FenceStatus) -> String {
    match status {
        FenceStatus::Failed(Errno::ECANCELED) => "timed out".into(),
        FenceStatus::Failed(Errno::EINVAL) => "faulted".into(),
        FenceStatus::Failed(error) => format!("failed ({error})"),
        FenceStatus::Pending | FenceStatus::Succeeded => "succeeded".into(),
    }
}
