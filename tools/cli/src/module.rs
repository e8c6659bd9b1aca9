//! SPIR-V files, and the shaders in them.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use embla_compiler::ir::{Shader, Stage, SubgroupSize};
use embla_compiler::spirv::{self, EntryPoint, Request};

use crate::dispatch::numbers;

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

/// Which entry points to translate, and how. A name or constant may be for one stage alone.
#[derive(Default)]
pub(crate) struct Selection {
    names: Vec<(Option<Stage>, String)>,
    constants: Vec<(Option<Stage>, (u32, u64))>,
    pub(crate) subgroup_size: SubgroupSize,
    pub(crate) robust_buffers: bool,
}

impl Selection {
    /// Reads the values of `--entry` and `--spec`.
    pub(crate) fn parse(names: &[String], constants: &[String]) -> Result<Self> {
        let constant = |text: &String| {
            let parse = || {
                let (stage, text) = split_stage(text, '.');
                let (id, value) = text.split_once('=').context("expected ID=TYPE:NUMBER")?;
                ensure!(!value.contains(','), "a constant is one number");
                let id = id.parse().ok().with_context(|| format!("{id:?} is no constant's id"))?;
                Ok((stage, (id, numbers::little_endian(&numbers::pack(value)?))))
            };
            parse().with_context(|| format!("--spec {text}"))
        };
        let names = names.iter().map(|text| split_stage(text, '='));
        Ok(Self {
            names: names.map(|(stage, name)| (stage, name.to_owned())).collect(),
            constants: constants.iter().map(constant).collect::<Result<_>>()?,
            ..Self::default()
        })
    }
}

/// The stage that `text` names before `separator`, if any, and the rest.
fn split_stage(text: &str, separator: char) -> (Option<Stage>, &str) {
    let parts = text.split_once(separator);
    let staged = parts.and_then(|(stage, rest)| Some((Some(Stage::from_name(stage)?), rest)));
    staged.unwrap_or((None, text))
}

fn for_stage<T>(items: &[(Option<Stage>, T)], stage: Stage) -> impl Iterator<Item = &T> {
    items.iter().filter(move |item| item.0.is_none_or(|own| own == stage)).map(|item| &item.1)
}

/// Translates the selected entry points of a file.
pub(crate) fn load(path: &Path, selection: &Selection) -> Result<Vec<Entry>> {
    let load = || {
        let words = read(path)?;
        let mut entries = spirv::entry_points(&words)?;
        ensure!(!entries.is_empty(), "it has no entry point");
        if let Some((_, wanted)) = selection.names.first() {
            entries.retain(|entry| {
                let mut names = for_stage(&selection.names, entry.stage).peekable();
                names.peek().is_none() || names.any(|name| *name == entry.name)
            });
            ensure!(!entries.is_empty(), "it has no entry point named {wanted:?}");
        }
        let translate = |EntryPoint { name, stage }| {
            let constants: Vec<_> = for_stage(&selection.constants, stage).copied().collect();
            let request = Request {
                entry: Some(&name),
                stage: Some(stage),
                specialization: &constants,
                subgroup_size: selection.subgroup_size,
                robust_buffers: selection.robust_buffers,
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
