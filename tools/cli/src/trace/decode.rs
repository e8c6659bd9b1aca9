//! `embla decode`.

use std::io::{self, BufWriter, Write};

use anyhow::{Result, ensure};
use embla_winsys::Requirements;
use embla_winsys::trace::Record;

use super::parts::Part;
use super::playback::{Source, Step, outcome};
use super::walk;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    source: Source,
    /// Print only this chain. The first is 1
    #[arg(long, value_name = "NUMBER")]
    chain: Option<u64>,
    /// Print only chains and their jobs
    #[arg(long)]
    brief: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut trace = options.source.open()?;
    let out = &mut BufWriter::new(io::stdout().lock());
    let (mut chains, mut is_shown, mut written) = (0, false, 0);
    let mut origin = Some(trace.origin.to_string());
    while let Some(step) = trace.next()? {
        match step {
            Step::Submit(chain) => {
                (chains, written) = (chain.number, 0);
                is_shown = options.chain.is_none_or(|wanted| wanted == chain.number);
                if !is_shown {
                    continue;
                }
                origin.take().map_or(Ok(()), |origin| writeln!(out, "{origin}"))?;
                let slot = if chain.requirements.contains(Requirements::FRAGMENT) { 0 } else { 1 };
                writeln!(out, "\nchain {chains}, on slot {slot}")?;
                for part in walk::chain(&trace.memory, &trace.origin, chain.first_job) {
                    print(out, &part, options.brief)?;
                }
            }
            Step::Change(Record::Write { bytes, .. }) => written += bytes.len(),
            Step::End(status) if is_shown => {
                writeln!(
                    out,
                    "chain {chains} {}, and changed about {written} bytes",
                    outcome(status)
                )?;
            }
            _ => {}
        }
    }
    ensure!(
        options.chain.is_none() || origin.is_none(),
        "--chain: chains count from 1, and the trace has {chains}"
    );
    origin.iter().chain(&trace.ending()).try_for_each(|line| writeln!(out, "{line}"))?;
    Ok(out.flush()?)
}

fn print(out: &mut impl Write, part: &Part, brief: bool) -> io::Result<()> {
    let Part { depth, job, name, range, lines, .. } = part;
    let indent = "  ".repeat(depth + 1);
    match (depth, range.end - range.start) {
        (0, _) => writeln!(out, "{indent}{job}: {name} at {:#x}", range.start)?,
        _ if brief => {}
        (_, 0) => writeln!(out, "{indent}{name} at {:#x}", range.start)?,
        (_, bytes) => writeln!(out, "{indent}{name} at {:#x}, {bytes} bytes", range.start)?,
    }
    lines.iter().filter(|_| !brief).try_for_each(|line| writeln!(out, "{indent}| {line}"))
}
