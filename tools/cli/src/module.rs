//! SPIR-V files, and the shaders in them.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use embla_compiler::ir::{Shader, Stage};
use embla_compiler::spirv::{self, EntryPoint, Request};

/// One entry point of a file, translated.
pub(crate) struct Entry {
    path: PathBuf,
    name: String,
    pub(crate) stage: Stage,
    pub(crate) shader: Shader,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} {:?})", self.path.display(), self.stage.name(), self.name)
    }
}

/// Translates a file's entry points: all of them, or those with this name.
pub(crate) fn load(
    path: &Path,
    name: Option<&str>,
    specialization: &[(u32, u64)],
) -> Result<Vec<Entry>> {
    let load = || {
        let words = read(path)?;
        let mut entries = spirv::entry_points(&words)?;
        ensure!(!entries.is_empty(), "it has no entry point");
        if let Some(name) = name {
            entries.retain(|entry| entry.name == name);
            ensure!(!entries.is_empty(), "it has no entry point named {name:?}");
        }
        let translate = |EntryPoint { name, stage }| {
            let request = Request {
                entry: Some(&name),
                stage: Some(stage),
                specialization,
                ..Request::default()
            };
            let shader = spirv::translate(&words, &request)?;
            Ok(Entry { path: path.to_owned(), name, stage, shader })
        };
        entries.into_iter().map(translate).collect::<Result<_>>()
    };
    load().with_context(|| path.display().to_string())
}

fn read(path: &Path) -> Result<Vec<u32>> {
    // One word past the limit is enough for the front end to refuse, whatever the file's size.
    let most = 4 * (spirv::limits::MODULE_WORDS as u64 + 1);
    let mut bytes = Vec::new();
    File::open(path)?.take(most).read_to_end(&mut bytes)?;
    Ok(spirv::words_from_bytes(&bytes)?)
}
