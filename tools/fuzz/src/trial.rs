//! Trying a range of seeds, and reporting those that fail.

use std::fs;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use bytemuck::Pod;

/// How many failures are listed.
const SHOWN: usize = 12;
const PROGRESS_STEP: u64 = 5000;

#[derive(clap::Args)]
pub(crate) struct Seeds {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    pub first: u64,
    /// The number of seeds
    #[arg(long, default_value_t = 1000)]
    pub count: u64,
    /// Save the modules of the listed failures here, as SEED.spv
    #[arg(long, value_name = "FOLDER")]
    pub save: Option<PathBuf>,
}

impl Seeds {
    #[cfg(test)]
    pub(crate) fn from_zero(count: u64) -> Self {
        Self { first: 0, count, save: None }
    }

    fn range(&self) -> Range<u64> {
        self.first..self.first.saturating_add(self.count)
    }

    /// Makes and checks the case of each seed. Fails, listing the smallest modules first, if any
    /// check fails or panics.
    pub(crate) fn each<Unit: Pod, T: AsRef<[Unit]>>(
        &self,
        make: impl Fn(u64) -> T,
        mut check: impl FnMut(u64, &T) -> Result<()>,
    ) -> Result<()> {
        let mut failures = Vec::new();
        for (done, seed) in (1u64..).zip(self.range()) {
            let case = make(seed);
            let outcome = catch_unwind(AssertUnwindSafe(|| check(seed, &case)));
            if let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow!("a panic"))) {
                failures.push((size_of_val(case.as_ref()), seed, error));
            }
            if done.is_multiple_of(PROGRESS_STEP) {
                println!("{done} of {}: {} failed", self.count, failures.len());
            }
        }

        failures.sort_by_key(|&(bytes, seed, _)| (bytes, seed));
        for (bytes, seed, error) in failures.iter().take(SHOWN) {
            println!("seed {seed}, {bytes} bytes: {error:#}");
            if let Some(folder) = &self.save {
                let path = folder.join(format!("{seed}.spv"));
                fs::create_dir_all(folder)
                    .and_then(|()| fs::write(&path, bytemuck::cast_slice(make(*seed).as_ref())))
                    .with_context(|| format!("cannot write {}", path.display()))?;
            }
        }
        ensure!(failures.is_empty(), "{} of {} seeds failed", failures.len(), self.count);
        println!("all {} seeds from {} passed", self.count, self.first);
        Ok(())
    }
}
