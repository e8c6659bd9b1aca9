//! The encodings that a shader uses, kept for the model's usage record.

use std::collections::BTreeSet;
use std::fmt;

use crate::usage;

/// Text that the record prints without quotes.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Bare(String);

impl fmt::Debug for Bare {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Stays empty unless the model is recording.
pub(in crate::shader) struct Usage {
    items: Option<BTreeSet<(&'static str, Bare)>>,
}

impl Usage {
    pub(super) fn new() -> Self {
        Self { items: usage::epoch().map(|_| BTreeSet::new()) }
    }

    pub(super) fn add(&mut self, name: &'static str, value: impl fmt::Display) {
        if let Some(items) = &mut self.items {
            items.insert((name, Bare(value.to_string())));
        }
    }

    pub(in crate::shader) fn note_all(&self) {
        for (name, value) in self.items.iter().flatten() {
            usage::note(name, value);
        }
    }
}
