//! `embla profile`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{cmp, fs};

use anyhow::{Context, Result, ensure};
use embla_sim::CodeName;

use crate::choice::GpuOption;
use crate::run;

/// The model's file, beside the shaders.
const COUNTS: &str = "profile";

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    gpu: GpuOption,
    /// Keep the shaders and counts in this folder. Without a program, report on what it holds
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required_unless_present = "keep", trailing_var_arg = true)]
    program: Vec<OsString>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let folder = std::path::absolute(options.keep.as_deref().unwrap_or(temporary.path()))?;
    if options.program.is_empty() {
        return report(&folder);
    }
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    fs::write(folder.join(COUNTS), "")?;
    let mut command = run::command(&options.gpu.choose()?.modelled(), &options.program)?;
    command.env("EMBLA_SAVE_SHADERS", &folder).env("EMBLA_SIM_PROFILE", folder.join(COUNTS));
    let name = options.program[0].display();
    let status = command.status().with_context(|| format!("cannot run {name}"))?;
    report(&folder)?;
    ensure!(status.success(), "{name} ended with {status}");
    Ok(())
}

/// Nanoseconds, then the bundles of each pipe.
type Work = [u64; 4];

fn field(line: &str, name: &str) -> Option<u64> {
    line.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
}

fn read_counts(path: &Path) -> Result<BTreeMap<CodeName, Work>> {
    let mut shaders = BTreeMap::<_, Work>::new();
    for line in fs::read_to_string(path)?.lines() {
        let field = |name| field(line, name).with_context(|| format!("a line has no {name}"));
        let work = shaders.entry(CodeName { length: field("length")?, hash: field("hash")? });
        let work = work.or_default();
        for (sum, name) in work.iter_mut().zip(["ns", "arithmetic", "load_store", "texture"]) {
            *sum = sum.saturating_add(field(name)?);
        }
    }
    Ok(shaders)
}

/// One stage of a pipeline that the driver saved.
struct Saved {
    name: String,
    code: Vec<u8>,
    /// Its line of `NAME=COUNT`.
    figures: String,
}

fn read_shaders(folder: &Path) -> Result<Vec<Saved>> {
    let mut shaders = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(name) = name.strip_suffix(".bin") else { continue };
        let Some((pipeline, stage)) = name.split_once('.') else { continue };
        let Ok(state) = fs::read_to_string(folder.join(format!("{pipeline}.txt"))) else {
            continue;
        };
        let figures = state.lines().find_map(|line| line.strip_prefix(&format!("# {stage} ")));
        let figures = figures.unwrap_or_default().to_owned();
        shaders.push(Saved { name: name.to_owned(), code: fs::read(&path)?, figures });
    }
    shaders.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(shaders)
}

fn report(folder: &Path) -> Result<()> {
    let path = folder.join(COUNTS);
    let counts = read_counts(&path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(!counts.is_empty(), "no shader ran on the model");
    let saved = read_shaders(folder)?;
    let mut rows: Vec<_> = counts.into_iter().collect();
    rows.sort_by_key(|&(_, work)| cmp::Reverse(work));
    let total: Work = std::array::from_fn(|at| rows.iter().map(|(_, work)| work[at]).sum());

    let out = &mut io::stdout().lock();
    let columns = "share        ms   arithmetic   load/store      texture threads spills fills";
    writeln!(out, "{:18} {columns}", "shader")?;
    let mut row = |name: &str, [ns, arithmetic, load_store, texture]: Work, figures: &str| {
        let (share, ms) = (100.0 * ns as f64 / total[0].max(1) as f64, ns as f64 / 1e6);
        let [threads, spills, fills] = ["threads", "spills", "fills"]
            .map(|name| field(figures, name).map_or("-".into(), |count| count.to_string()));
        writeln!(
            out,
            "{name:17} {share:5.1}% {ms:9.3} {arithmetic:12} {load_store:12} {texture:12} \
             {threads:>7} {spills:>6} {fills:>5}"
        )
    };
    for (code, work) in rows {
        let is_it = |saved: &&Saved| {
            saved.code.get(..code.length as usize).is_some_and(|bytes| CodeName::of(bytes) == code)
        };
        match saved.iter().find(is_it) {
            Some(saved) => row(&saved.name, work, &saved.figures)?,
            None => row("driver", work, "")?,
        }
    }
    Ok(row("total", total, "")?)
}
