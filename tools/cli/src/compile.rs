//! `embla compile`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use embla_compiler::abi::{self, Code, ColorTarget, ComputeKey, GraphicsKey, Stats};
use embla_compiler::ir::Stage;
use embla_compiler::{Source, analyze, compile_compute, compile_graphics};
use embla_driver::api::DebugSwitches;
use embla_hw::{Gpu, isa};

use crate::module::{self, Entry};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The GPU to compile for
    #[arg(long, default_value = "t860")]
    gpu: String,
    /// Print each stage's figures as tab-separated values, instead of its code
    #[arg(long)]
    stats: bool,
    /// Print what each shader reads, writes and relies on, instead of its code. Takes any stage
    #[arg(long)]
    info: bool,
    /// Use only the entry points with this name
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// SPIR-V modules: a compute shader, or a vertex and a fragment shader in either order
    #[arg(required = true, value_name = "FILE.spv")]
    files: Vec<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    embla_winsys::logging::init();
    let gpu: Gpu = options.gpu.parse().context("--gpu")?;
    let mut entries = Vec::new();
    for path in &options.files {
        entries.extend(module::load(path, options.entry.as_deref(), &[])?);
    }
    entries.sort_by_key(|entry| entry.stage as u8);
    let debug = DebugSwitches::from_environment().compiler;
    let (target, out) =
        (abi::Options { gpu, debug, ..Default::default() }, &mut io::stdout().lock());
    if options.info {
        for entry in &entries {
            let info =
                analyze(Source::Ir(&entry.shader), &target).with_context(|| entry.to_string())?;
            writeln!(out, "{info}")?;
        }
        if !options.stats {
            return Ok(());
        }
    }
    let names = || entries.iter().map(Entry::to_string).collect::<Vec<_>>().join(", ");
    let stages = compile(&entries, &target).with_context(names)?;
    if options.stats { print_stats(out, &stages) } else { print_code(out, &stages) }?;
    Ok(())
}

/// Compiles as a pipeline with one RGBA8 target and no blending would.
fn compile(entries: &[Entry], options: &abi::Options) -> Result<Vec<(Stage, Code)>> {
    let stages: Vec<Stage> = entries.iter().map(|entry| entry.stage).collect();
    let source = |index: usize| entries.get(index).map(|entry| Source::Ir(&entry.shader));
    let first = Source::Ir(&entries[0].shader);
    let programs = match stages[..] {
        [Stage::Compute] => vec![compile_compute(first, options, &ComputeKey::default())?.program],
        [Stage::Vertex] | [Stage::Vertex, Stage::Fragment] => {
            let mut key = GraphicsKey::default();
            key.targets[0] = Some(ColorTarget::RGBA8);
            let linked = compile_graphics(first, source(1), options, &key)?;
            [linked.vertex].into_iter().chain(linked.fragment.map(|f| f.program)).collect()
        }
        _ if stages.iter().any(is_only_analysed) => {
            bail!("tessellation and geometry shaders cannot be compiled yet; --info analyses them")
        }
        [Stage::Fragment] => bail!("a fragment shader needs its vertex shader beside it"),
        _ => bail!("give one compute shader, or one vertex and one fragment shader (see --entry)"),
    };
    let stages = [stages[0], Stage::Fragment];
    Ok(stages.into_iter().zip(programs.into_iter().map(|program| program.code)).collect())
}

fn is_only_analysed(stage: &Stage) -> bool {
    matches!(stage, Stage::TessControl | Stage::TessEval | Stage::Geometry)
}

fn print_stats(out: &mut impl Write, stages: &[(Stage, Code)]) -> io::Result<()> {
    writeln!(
        out,
        "stage\tinstructions\tbundles\tquadwords\tregisters\tthreads\tloops\tspills\tfills"
    )?;
    for (stage, code) in stages {
        let stage = stage.name();
        let Stats { instructions, bundles, quadwords, registers, threads, loops, spills, fills } =
            code.stats;
        let figures = [instructions, bundles, quadwords, registers, threads, loops, spills, fills];
        writeln!(out, "{stage}\t{}", figures.map(|figure| figure.to_string()).join("\t"))?;
    }
    Ok(())
}

fn print_code(out: &mut impl Write, stages: &[(Stage, Code)]) -> io::Result<()> {
    for (stage, code) in stages {
        let stage = stage.name();
        writeln!(
            out,
            "# {stage}: {} work registers, {} uniform registers, {} bytes of stack\n{}",
            code.work_registers,
            code.uniform_registers,
            code.stack_bytes,
            isa::disassemble(&code.bytes)
        )?;
    }
    Ok(())
}
