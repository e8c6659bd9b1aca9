//! AFBC, with the headers of the real thing and a payload of the model's own.
//!
//! All that a surface is lies in its memory, so it can be shared, traced, reused and freed like any
//! other. A superblock is checked when a job first reads it, as a decoder would: its payload must
//! have the sizes that its header gives. Sources: Mesa's `pan_desc.c`, `pan_texture.c`,
//! `pan_resource.c` and, for the header, `pan_mod_conv_cso.c`.

mod coding;
mod raw_reads;
mod scanout;
mod source;
mod target;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use embla_hw::afbc::{HEADER_BYTES, Layout};
use embla_hw::format::Swizzle;

pub(crate) use self::coding::{Pixels, position};
use self::raw_reads::RawReads;
pub use self::scanout::scan_out_afbc;
pub(crate) use self::source::Source;
pub(crate) use self::target::Target;
use crate::lock;
use crate::usage::note_text;

/// The rule of `docs/hardware.md` for AFBC.
pub(crate) const RULE: u8 = 25;

/// What an address space knows of its compressed surfaces, beyond their bytes.
pub(crate) struct Ledger {
    pub(crate) raw_reads: RawReads,
    /// Those that the running job samples, so that all its draws check a superblock once.
    sources: Mutex<HashMap<(u64, Layout, bool), Arc<Source>>>,
    /// A job that samples its own target must not check a superblock that is half written.
    superblocks: [Mutex<()>; 16],
}

impl Ledger {
    pub(crate) fn new() -> Self {
        let (sources, superblocks) = Default::default();
        Self { raw_reads: RawReads::new(), sources, superblocks }
    }

    /// The surface whose first header is at `headers`.
    pub(crate) fn source(&self, headers: u64, layout: Layout, ytr: bool) -> Arc<Source> {
        let new = || Arc::new(Source::new(headers, layout, ytr));
        lock(&self.sources).entry((headers, layout, ytr)).or_insert_with(new).clone()
    }

    pub(crate) fn end_job(&self) {
        lock(&self.sources).clear();
    }

    fn hold_superblock(&self, header: u64) -> MutexGuard<'_, ()> {
        let nth = (header / u64::from(HEADER_BYTES)) as usize;
        lock(&self.superblocks[nth % self.superblocks.len()])
    }
}

/// Records a format as a target's or a texture's, and for YTR, which channel comes first.
pub(crate) fn note_use(name: &str, format: &str, srgb: bool, ytr: bool, swizzle: Swizzle) {
    let word = |used: bool, word| if used { word } else { "" };
    note_text(name, format_args!("{format}{}{}", word(srgb, " sRGB"), word(ytr, " YTR")));
    if ytr {
        note_text(name, format_args!("YTR with {:?} first", swizzle.channels()[0]));
    }
}
