//! The regular expressions with which a user picks cases.

use std::str::FromStr;

use regex::bytes::{Regex, RegexBuilder};

/// Names are ASCII, which lets us build `regex` without its Unicode tables.
#[derive(Clone)]
pub(crate) struct Pattern(Regex);

impl FromStr for Pattern {
    type Err = regex::Error;

    fn from_str(text: &str) -> Result<Self, regex::Error> {
        RegexBuilder::new(text).unicode(false).build().map(Self)
    }
}

impl Pattern {
    pub(crate) fn is_found_in(&self, name: &str) -> bool {
        self.0.is_match(name.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_and_case_folding_need_no_tables() {
        let pattern: Pattern = r"(?i)\bDCT\dx\w".parse().unwrap();
        assert_eq!(["later/dct8x8", "dctxx8"].map(|name| pattern.is_found_in(name)), [true, false]);
    }
}
