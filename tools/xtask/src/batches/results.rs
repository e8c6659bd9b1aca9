//! What became of each case, and the files that keep it between runs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::workspace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Pass,
    Skip,
    Fail,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Outcome {
    pub(crate) status: Status,
    /// One line on why.
    pub(crate) reason: String,
}

impl Outcome {
    pub(crate) fn failure(reason: &str) -> Self {
        Self { status: Status::Fail, reason: reason.to_owned() }
    }
}

pub(crate) type Results = BTreeMap<String, Outcome>;

pub(crate) fn with_status(results: &Results, status: Status) -> Vec<String> {
    let matching = results.iter().filter(|(_, outcome)| outcome.status == status);
    matching.map(|(case, _)| case.clone()).collect()
}

/// A finished case, with all that was printed while it ran.
#[derive(Debug)]
pub(crate) struct Finished<'a> {
    pub(crate) case: &'a str,
    pub(crate) outcome: Outcome,
    pub(crate) messages: Vec<&'a str>,
    pub(crate) usage: Vec<&'a str>,
}

/// One suite's folder. `results.tsv` has a line for each run of a case, the last one counting;
/// `usage.txt` has what the passing cases made the model do; `failures.log` has the others' output.
pub(crate) struct Journal {
    folder: PathBuf,
    pub(crate) results: Results,
    pub(crate) usage: BTreeSet<String>,
}

impl Journal {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let read = |name| match folder.join(name) {
            path if fs::exists(&path)? => workspace::read_text(&path),
            _ => Ok(String::new()),
        };
        // A line that an interruption cut short is left out, so that its case runs again.
        let parse = |line: &str| {
            let mut fields = line.splitn(3, '\t');
            let (case, status, reason) = (fields.next()?, fields.next()?, fields.next()?);
            let mut statuses = [Status::Pass, Status::Skip, Status::Fail].into_iter();
            let status = statuses.find(|known| format!("{known:?}") == status)?;
            Some((case.to_owned(), Outcome { status, reason: reason.to_owned() }))
        };
        Ok(Self {
            folder: folder.to_owned(),
            results: read("results.tsv")?.lines().filter_map(parse).collect(),
            usage: read("usage.txt")?.lines().map(str::to_owned).collect(),
        })
    }

    pub(crate) fn record(&mut self, finished: Finished<'_>) -> Result<()> {
        let Finished { case, outcome, messages, mut usage } = finished;
        usage.retain(|&item| {
            outcome.status == Status::Pass
                && !self.usage.contains(item)
                && self.usage.insert(item.to_owned())
        });
        if !usage.is_empty() {
            self.append("usage.txt", &usage.join("\n"))?;
        }
        if outcome.status == Status::Fail {
            self.append("failures.log", &format!("== {case}\n{}", messages.join("\n")))?;
        }
        self.append("results.tsv", &format!("{case}\t{:?}\t{}", outcome.status, outcome.reason))?;
        self.results.insert(case.to_owned(), outcome);
        Ok(())
    }

    fn append(&self, name: &str, lines: &str) -> Result<()> {
        let mut file = File::options().create(true).append(true).open(self.folder.join(name))?;
        Ok(file.write_all(format!("{lines}\n").as_bytes())?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_result_counts_and_only_passes_prove_anything() {
        let folder = tempfile::tempdir().unwrap();
        let mut journal = Journal::open(folder.path()).unwrap();
        for (status, item) in [(Status::Fail, "op guess"), (Status::Pass, "op fadd")] {
            let outcome = Outcome { status, reason: String::new() };
            journal
                .record(Finished { case: "a", outcome, messages: vec![], usage: vec![item] })
                .unwrap();
        }
        let reopened = Journal::open(folder.path()).unwrap();
        assert_eq!(reopened.results["a"].status, Status::Pass);
        assert_eq!(Vec::from_iter(reopened.usage), ["op fadd"]);
    }
}
