//! Holds Embla to the opcodes and descriptor values that Mesa proves, or that the docs own up to.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use regex::bytes::RegexSet;

use crate::batches::runner::USAGE;
use crate::workspace::{self, read_text};

/// What Mesa made the model do in passing cases, an item a line.
pub(super) const PROVEN: &str = "tests/oracle/proven.txt";
const HARDWARE: &str = "docs/hardware.md";

/// Checks the records that the model left where `EMBLA_SIM_USAGE` pointed.
pub(crate) fn check(records: &[impl AsRef<Path>]) -> Result<()> {
    let record = records.iter().map(|path| read_text(path.as_ref())).collect::<Result<String>>()?;
    let used: BTreeSet<&str> = record.lines().filter_map(|line| line.strip_prefix(USAGE)).collect();
    ensure!(!used.is_empty(), "the model recorded nothing");
    let [proven, hardware] =
        [PROVEN, HARDWARE].map(|name| read_text(&workspace::root().join(name)));
    let unproven = unproven(&used, &proven?, &hardware?);
    ensure!(
        unproven.is_empty(),
        "Embla uses these, which are neither in {PROVEN} nor under \"Assumptions\" in {HARDWARE}:\n  {}",
        unproven.join("\n  ")
    );
    eprintln!("All {} items that Embla used are proven, or listed as assumptions", used.len());
    Ok(())
}

fn unproven<'a>(used: &BTreeSet<&'a str>, proven: &str, hardware: &str) -> Vec<&'a str> {
    let proven: BTreeSet<&str> = proven.lines().collect();
    let pattern = |item| format!("(?-u)^{}$", regex::escape(item).replace(r"\*", ".*"));
    let assumed = RegexSet::new(assumptions(hardware).into_iter().map(pattern));
    let assumed = assumed.expect("the patterns are escaped");
    let is_known = |item: &str| proven.contains(item) || assumed.is_match(item.as_bytes());
    used.iter().copied().filter(|item| !is_known(item)).collect()
}

/// The backticked items in the first column of the tables under "Assumptions".
fn assumptions(hardware: &str) -> Vec<&str> {
    let section = hardware.lines().skip_while(|&line| line != "## Assumptions").skip(1);
    let rows = section.take_while(|line| !line.starts_with("## "));
    let cells = rows.filter_map(|row| row.strip_prefix('|')?.split('|').next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_column_of_the_assumptions_excuses_an_item() {
        let hardware =
            "| `op a` |\n## Assumptions\n| `op b`, `w* Clamp*` | `op c` |\n## More\n| `op d` |";
        let used = ["op a", "op b", "op bb", "op c", "op d", "op e", "wrap Clamp"].into();
        assert_eq!(unproven(&used, "op e\n", hardware), ["op a", "op bb", "op c", "op d"]);
    }
}
