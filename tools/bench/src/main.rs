//! The same work through Vulkan and through OpenGL ES, for `cargo xtask bench` to measure.
//!
//! This is an ordinary application: it runs on the drivers that its environment selects, and links
//! no part of Embla. Each result is a line of tab-separated values.

#![allow(clippy::undocumented_unsafe_blocks, reason = "all are Vulkan, EGL or OpenGL calls")]

mod draws;
mod frames;
mod gles;
mod measure;
mod objects;
mod push;
mod vulkan;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use embla_tests::corpus::{self, Launch, Workload};
use embla_tests::{Config, Driver, Gpu};

use crate::frames::Habits;
use crate::gles::Gles;
use crate::measure::{Counters, count_instructions};

/// Makes the compute shaders' work outweigh the cost of a submission.
const TIMED_SCALE: u32 = 256;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Api {
    Vulkan,
    Gles,
}

#[derive(Parser)]
enum Task {
    /// Link programs in OpenGL ES. Each is a path without the stage
    Link { programs: Vec<PathBuf> },
    /// Run corpus programs through both APIs, and print the bundles that each stage executed
    Work { programs: Vec<String> },
    /// Draw frames through both APIs, and print the bytes that the GPU read and wrote
    Traffic,
    /// Draw whole frames through both APIs, print the model's figures, and save the pictures
    Frames { pictures: PathBuf, names: Vec<String> },
    /// Draw whole frames through one API
    FrameCost { api: Api, names: Vec<String> },
    /// Print the bundles of whole frames in Vulkan, with and without features that they do not need
    Features { names: Vec<String> },
    /// Print the bundles and the bytes of uploads in Vulkan
    Uploads,
    /// Print what geometry shaders, tessellation and transform feedback cost in Vulkan
    Stages,
    /// Draw many times in each of several ways
    Draws { api: Api },
    /// The same with an engine's meshes and uniform buffers, and with `KHR_no_error`
    Objects { api: Api },
    /// Check that those draws give the same pictures through both APIs
    CompareObjects,
    /// Create each corpus program's pipeline, then again from a saved cache
    Cache { programs: Vec<String> },
    /// Print the processor time that each compute shader among these programs takes in Vulkan
    Dispatches { programs: Vec<String> },
    /// Print the processor time that a frame of vkcube takes
    Vkcube,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Link { programs } => link(&programs),
        Task::Work { programs } => work(&workloads(&programs, 1)?),
        Task::Traffic => traffic(),
        Task::Frames { pictures, names } => whole_frames(&pictures, &names),
        Task::FrameCost { api, names } => frame_cost(api, &names),
        Task::Features { names } => features(&names),
        Task::Uploads => vulkan::upload::run(&first_gpu()),
        Task::Stages => vulkan::stages::run(),
        Task::Draws { api: Api::Vulkan } => vulkan::draws::run(&first_gpu()),
        Task::Draws { api: Api::Gles } => gles::draws::run(&Gles::new()?),
        Task::Objects { api } => object_cost(api),
        Task::CompareObjects => objects::compare(
            &vulkan::objects::Painter::new(&first_gpu())?,
            &gles::objects::Painter::new(&Gles::without_errors()?)?,
        ),
        Task::Cache { programs } => vulkan::cache::run(&first_gpu(), &workloads(&programs, 1)?),
        Task::Dispatches { programs } => dispatches(&workloads(&programs, TIMED_SCALE)?),
        Task::Vkcube => vkcube(),
    }
}

/// Without validation and anisotropic filtering, whose costs would be measured too.
fn first_gpu() -> Gpu {
    gpu_with(Habits::default())
}

fn gpu_with(Habits { robust_buffer_access, anisotropy, .. }: Habits) -> Gpu {
    let plain = Config { driver: Driver::First, validation: false, ..Config::default() };
    Gpu::new(Config { robust_buffer_access, anisotropy, ..plain })
}

fn workloads(names: &[String], scale: u32) -> Result<Vec<Workload>> {
    let mut all = corpus::workloads(scale);
    let take = |name: &String| {
        let at = all.iter().position(|workload| workload.name == name);
        Ok(all
            .swap_remove(at.with_context(|| format!("{name} has no inputs in tests/src/corpus"))?))
    };
    names.iter().map(take).collect()
}

fn link(programs: &[PathBuf]) -> Result<()> {
    let gles = Gles::new()?;
    for path in programs {
        let text = |stage| Some((stage, fs::read_to_string(path.with_extension(stage)).ok()?));
        let stages: Vec<_> = ["vert", "frag", "comp"].into_iter().filter_map(text).collect();
        ensure!(!stages.is_empty(), "{} has no shaders", path.display());
        // Mesa's own report follows on the same stream.
        eprintln!("program {}", path.display());
        let program = gles.compile(&stages).with_context(|| path.display().to_string())?;
        count_instructions(path.display(), || gles.link(program))?;
    }
    Ok(())
}

fn work(workloads: &[Workload]) -> Result<()> {
    let (gles, gpu) = (Gles::new()?, first_gpu());
    for workload in workloads {
        eprintln!("program {}", workload.name);
        let spirv = workload.spirv();
        let prepared = workload.prepare(&gpu);
        let pipeline = prepared.pipeline(&spirv, Default::default());
        let ours = Counters::of(|| gpu.run(|commands| prepared.record(commands, &pipeline)))?;
        let peer = gles.prepare(workload, &spirv)?;
        let theirs = Counters::of(|| peer.run())?;
        // Only the same work is worth comparing.
        workload.assert_agreement(&prepared.outcome(), &peer.outcome()?);
        for stage in workload.stages() {
            let [ours, theirs] = [&ours, &theirs].map(|of| of.sum(&format!("{stage}_bundles")));
            println!("{}.{stage}\t{}\t{}", workload.name, ours?, theirs?);
        }
    }
    Ok(())
}

fn traffic() -> Result<()> {
    let (gles, gpu) = (Gles::new()?, first_gpu());
    let workload = &workloads(&["cube".into()], 1)?[0];
    for (name, samples) in [("clears and depth", 1), ("clears, depth and a resolve", 4)] {
        let (ours, picture) = vulkan::frame::draw(&gpu, workload, samples)?;
        let (theirs, reference) = gles::frame::draw(&gles, workload, samples)?;
        picture.assert_resembles(&reference);
        println!("{name}\t{}\t{}", ours.bytes()?, theirs.bytes()?);
    }
    Ok(())
}

fn whole_frames(pictures: &Path, names: &[String]) -> Result<()> {
    for (name, frame) in frames::kinds::chosen(names)? {
        eprintln!("Drawing {name}");
        let (gles, gpu) = (Gles::new()?, gpu_with(frame.habits));
        let (ours, picture) =
            frames::measure(name, &frame, &mut vulkan::engine::Engine::new(&gpu, &frame)?)?;
        let (theirs, reference) =
            frames::measure(name, &frame, &mut gles::engine::Engine::new(&gles, &frame)?)?;
        picture.save(&pictures.join(format!("{name}.png")))?;
        reference.save(&pictures.join(format!("{name}.reference.png")))?;
        picture.assert_resembles(&reference);
        for ((figure, ours), (_, theirs)) in ours.into_iter().zip(theirs) {
            println!("{figure}\t{name}\t{ours}\t{theirs}");
        }
    }
    Ok(())
}

fn frame_cost(api: Api, names: &[String]) -> Result<()> {
    for (name, frame) in frames::kinds::chosen(names)?.into_iter().filter(|it| !it.1.is_still) {
        match api {
            Api::Vulkan => frames::count(
                name,
                &mut vulkan::engine::Engine::new(&gpu_with(frame.habits), &frame)?,
            ),
            Api::Gles => {
                frames::count(name, &mut gles::engine::Engine::new(&Gles::new()?, &frame)?)
            }
        }?;
    }
    Ok(())
}

/// Takes only the moving frames without habits, since the others have the same shaders.
fn features(names: &[String]) -> Result<()> {
    let plain = Habits::default();
    for (name, frame) in frames::kinds::chosen(names)? {
        if frame.habits != plain || frame.is_still {
            continue;
        }
        eprintln!("Drawing {name} with features");
        let bundles =
            |habits| frames::bundles(&mut vulkan::engine::Engine::new(&gpu_with(habits), &frame)?);
        let without = bundles(plain)?;
        for (feature, habits) in [
            ("robustness", Habits { robust_buffer_access: true, ..plain }),
            ("anisotropy", Habits { anisotropy: true, ..plain }),
        ] {
            println!("{feature}\t{name}\t{}\t{without}", bundles(habits)?);
        }
    }
    Ok(())
}

fn object_cost(api: Api) -> Result<()> {
    match api {
        Api::Vulkan => objects::measure(&vulkan::objects::Painter::new(&first_gpu())?),
        Api::Gles => objects::measure(&gles::objects::Painter::new(&Gles::without_errors()?)?),
    }
    Ok(())
}

fn dispatches(workloads: &[Workload]) -> Result<()> {
    let gpu = first_gpu();
    for workload in workloads.iter().filter(|of| matches!(of.launch, Launch::Dispatch { .. })) {
        let prepared = workload.prepare(&gpu);
        let pipeline = prepared.pipeline(&workload.spirv(), Default::default());
        let time = measure::least_time(|| gpu.run(|list| prepared.record(list, &pipeline)));
        println!("{}.comp\t{}", workload.name, time.as_micros());
    }
    Ok(())
}

/// Start-up, which on lavapipe is mostly compiling, is left out.
fn vkcube() -> Result<()> {
    const FRAMES: u32 = 100;
    let time = |frames: u32| {
        let mut outcome = None;
        let run = || Command::new("vkcube").args(["--c", &frames.to_string()]).output();
        let time = measure::time(|| outcome = run().ok());
        let outcome = outcome.context("cannot start vkcube")?;
        ensure!(outcome.status.success(), "vkcube failed: {outcome:?}");
        Ok(time)
    };
    let start_up = time(1)?.min(time(1)?);
    let frame = time(1 + FRAMES)?.saturating_sub(start_up) / FRAMES;
    println!("a frame of vkcube\t{}", frame.as_micros());
    Ok(())
}
