//! Judging a run against the expected failures, and saving what Mesa proved.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use super::proven::PROVEN;
use crate::batches::expected::Expected;
use crate::batches::results::{Journal, Results, Status, with_status};
use crate::workspace;

const EXPECTED: &str = "tests/oracle/expected-failures.txt";
/// The share of its cases that a GPU without a list of expected failures must pass, in percent.
const LEAST_SHARE: usize = 98;

pub(super) struct Report {
    expected: Expected,
    figures: Vec<String>,
    surprises: Vec<String>,
    passed: usize,
    failed: usize,
    real_failures: Results,
}

impl Report {
    pub(super) fn new() -> Result<Self> {
        Ok(Self {
            expected: Expected::read(EXPECTED)?,
            figures: Vec::new(),
            surprises: Vec::new(),
            passed: 0,
            failed: 0,
            real_failures: Results::new(),
        })
    }

    pub(super) fn add_suite(&mut self, name: &str, results: &Results) {
        let [passed, failed, skipped] = [Status::Pass, Status::Fail, Status::Skip]
            .map(|status| with_status(results, status).len());
        (self.passed, self.failed) = (self.passed + passed, self.failed + failed);
        let share = 100.0 * passed as f64 / (passed + failed).max(1) as f64;
        self.figures.push(format!(
            "{name}: {passed} pass, {failed} fail ({share:.2}% pass); {skipped} skipped"
        ));
        self.surprises.extend(self.expected.surprises(results));
    }

    /// Results of cases that fail on the chip. A pass shows where the model is too kind.
    pub(super) fn add_real_failures(&mut self, results: &Results) {
        self.real_failures.extend(results.clone());
    }

    fn print(&self, output: &Path) {
        for line in self.surprises.iter().chain(&self.figures) {
            println!("{line}");
        }
        if !self.real_failures.is_empty() {
            let (all, reproduced) =
                (self.real_failures.len(), with_status(&self.real_failures, Status::Fail).len());
            println!("Of {all} cases that fail on a real T860, {reproduced} fail on the model");
        }
        println!("Results and logs are in {}", output.display());
    }

    /// Prints the figures of a GPU other than the T860, whose list this is.
    pub(super) fn finish_by_share(&self, output: &Path) -> Result<()> {
        self.print(output);
        let (passed, all) = (self.passed, self.passed + self.failed);
        ensure!(
            all > 0 && 100 * passed >= LEAST_SHARE * all,
            "{passed} of {all} pass: under {LEAST_SHARE}%"
        );
        Ok(())
    }

    /// Prints the figures. A whole run without surprises also renews the list of what is proven.
    pub(super) fn finish(&self, output: &Path, is_whole: bool) -> Result<()> {
        self.print(output);
        ensure!(
            self.surprises.is_empty(),
            "{} results disagree with {EXPECTED}",
            self.surprises.len()
        );
        if is_whole {
            let mut proven = BTreeSet::new();
            for suite in fs::read_dir(output)? {
                proven.extend(Journal::open(&suite?.path())?.usage);
            }
            let lines: String = proven.iter().map(|item| format!("{item}\n")).collect();
            workspace::write(&workspace::root().join(PROVEN), lines)?;
            println!("Saved the {} items that passing cases used in {PROVEN}", proven.len());
        }
        Ok(())
    }
}
