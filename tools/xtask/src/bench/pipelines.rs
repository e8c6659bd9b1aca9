//! The pipelines that the clients really make: totals, the worst, and the change from another build.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};

use super::tables::{grouped, table};
use crate::clients;
use crate::process::Run;
use crate::workspace::{self, Binaries};

const COLUMNS: [&str; 4] = ["Bundles", "Spills and fills", "Threads", "Microseconds to compile"];
const WORST: usize = 5;

/// The sum over a pipeline's stages, for each of [`COLUMNS`].
type Figures = [u64; COLUMNS.len()];

struct Pipeline {
    client: String,
    /// The file whose first line holds the arguments of `embla compile`.
    state: PathBuf,
}

/// `earlier` is the folder of a build to compare with.
pub(super) fn report(binaries: &Binaries, earlier: Option<&Path>) -> Result<String> {
    let pipelines = find(&clients::saved_shaders(binaries)?)?;
    let measure = |embla: PathBuf| -> Result<Vec<Figures>> {
        pipelines.iter().map(|pipeline| pipeline.compile(&embla)).collect()
    };
    let now = measure(binaries.get(workspace::EMBLA)?)?;
    let before = earlier.map(|folder| measure(folder.join(workspace::EMBLA))).transpose()?;

    let row = |name: String, members: &[usize]| {
        let cell = |column: usize| {
            let sum = |all: &[Figures]| members.iter().map(|&nth| all[nth][column]).sum::<u64>();
            let (ours, old) = (sum(&now), before.as_deref().map(sum));
            let change =
                old.filter(|&old| old != ours && old != 0).map(|old| ours as f64 / old as f64);
            grouped(ours) + &change.map_or(String::new(), |ratio| format!(": {ratio:.2}"))
        };
        [name].into_iter().chain((0..COLUMNS.len()).map(cell)).collect::<Vec<_>>()
    };
    let header = |first: &str| {
        vec![[&[first], &COLUMNS[..]].concat().into_iter().map(String::from).collect()]
    };

    let (mut all, mut by_client) =
        (Vec::from_iter(0..pipelines.len()), BTreeMap::<_, Vec<_>>::new());
    all.iter()
        .for_each(|&nth| by_client.entry(pipelines[nth].client.as_str()).or_default().push(nth));
    let mut totals = header("Client (pipelines)");
    let groups = by_client.iter().chain([(&"all", &all)]);
    totals
        .extend(groups.map(|(name, members)| row(format!("{name} ({})", members.len()), members)));

    let mut tables = vec![table(&totals)];
    for (title, column) in [("Most spills", 1), ("Slowest to compile", 3)] {
        all.sort_by_key(|&nth| std::cmp::Reverse(now[nth][column]));
        let mut rows = header(title);
        rows.extend(all.iter().take(WORST).map(|&nth| row(pipelines[nth].name(), &[nth])));
        tables.push(table(&rows));
    }
    Ok(tables.join("\n"))
}

fn sorted_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Each pipeline once, though several checks may have made it.
fn find(shaders: &Path) -> Result<Vec<Pipeline>> {
    let (mut pipelines, mut seen) = (Vec::new(), HashSet::new());
    for folder in sorted_entries(shaders)? {
        let check = folder.file_name().unwrap_or_default().to_string_lossy();
        let client = check.split('-').next().unwrap_or_default();
        for state in sorted_entries(&folder)? {
            if state.extension().is_some_and(|it| it == "txt")
                && seen.insert(state.file_name().map(ToOwned::to_owned))
            {
                pipelines.push(Pipeline { client: client.into(), state });
            }
        }
    }
    Ok(pipelines)
}

impl Pipeline {
    /// Its check's folder, and its name there.
    fn name(&self) -> String {
        let base = self.state.ancestors().nth(2).unwrap_or(Path::new(""));
        self.state
            .strip_prefix(base)
            .unwrap_or(&self.state)
            .with_extension("")
            .display()
            .to_string()
    }

    fn compile(&self, embla: &Path) -> Result<Figures> {
        let (state, mut command) = (workspace::read_text(&self.state)?, Command::new(embla));
        let arguments = state.lines().next().unwrap_or_default().split_whitespace();
        command.args(["compile", "--stats"]).args(arguments).env_remove("EMBLA_DEBUG");
        let start = Instant::now();
        let stats = command.current_dir(self.state.with_file_name("")).read()?;
        let mut figures = [0, 0, 0, start.elapsed().as_micros() as u64];
        for row in stats.lines().skip(1) {
            let fields: Vec<&str> = row.split('\t').collect();
            for (column, field) in [(0, 2), (1, 7), (1, 8), (2, 5)] {
                figures[column] += fields[field].parse::<u64>()?;
            }
        }
        Ok(figures)
    }
}
