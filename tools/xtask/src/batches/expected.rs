//! A committed list of the cases that fail, each with its cause.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::results::{Results, Status};
use crate::workspace;

pub(crate) struct Expected {
    causes: BTreeMap<String, String>,
}

impl Expected {
    /// Reads a file of the checkout.
    pub(crate) fn read(name: &str) -> Result<Self> {
        Self::parse(&workspace::read_text(&workspace::root().join(name))?).context(name.to_owned())
    }

    /// The list is paragraphs: a cause on lines that start with `#`, then the cases that have it.
    fn parse(list: &str) -> Result<Self> {
        let (mut causes, mut cause) = (BTreeMap::new(), None);
        for line in list.lines().map(str::trim) {
            if line.is_empty() {
                cause = None;
            } else if let Some(comment) = line.strip_prefix('#') {
                cause.get_or_insert(comment.trim());
            } else {
                let cause = cause.with_context(|| format!("no cause is given for {line}"))?;
                causes.insert(line.to_owned(), cause.to_owned());
            }
        }
        Ok(Self { causes })
    }

    /// A line for each result that disagrees with the list.
    pub(crate) fn surprises(&self, results: &Results) -> Vec<String> {
        let surprises = results.iter().filter_map(|(case, outcome)| {
            match (outcome.status, self.causes.get(case)) {
                (Status::Fail, None) => Some(format!("FAILS {case}: {}", outcome.reason)),
                (Status::Pass | Status::Skip, Some(cause)) => {
                    Some(format!("NO LONGER FAILS {case}: was \"{cause}\""))
                }
                _ => None,
            }
        });
        surprises.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::results::Outcome;
    use super::*;

    #[test]
    fn every_expected_failure_needs_a_cause() {
        assert_eq!(Expected::parse("# Why.\n# More.\na\n").unwrap().causes["a"], "Why.");
        assert!(Expected::parse("# Why.\na\n\nb\n").is_err());
    }

    #[test]
    fn new_failures_and_new_passes_are_both_surprises() {
        let expected = Expected::parse("# Known.\nold\nfixed").unwrap();
        let results = [("old", Status::Fail), ("fixed", Status::Pass), ("new", Status::Fail)]
            .map(|(case, status)| (case.to_owned(), Outcome { status, reason: "why".to_owned() }));
        let surprises = expected.surprises(&results.into());
        assert_eq!(surprises, ["NO LONGER FAILS fixed: was \"Known.\"", "FAILS new: why"]);
    }
}
