//! What the options put in each slot.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use embla_driver::direct::Sampler;

use super::image::{self, Shape};
use super::numbers::{self, NumberType};
use super::slot::{Slot, assignments};

/// Vulkan's least `maxMemoryAllocationSize`, and a quarter of the GPU's addresses.
const MAX_BYTES: u64 = 1 << 30;

#[derive(clap::Args)]
#[command(
    next_help_heading = "Data (SLOT is [SET.]BINDING[:ELEMENT], a kernel parameter's position, or push)"
)]
pub(super) struct DataOptions {
    /// Fill a slot from a file. An image's texels have no gaps, and go level by level
    #[arg(long, value_name = "SLOT=FILE")]
    input: Vec<OsString>,
    /// Fill a slot with numbers, such as u32:1,2,f32:0.5. Types are u, i and x (hexadecimal) with
    /// 8, 16, 32 or 64, f16 and f32
    #[arg(long, value_name = "SLOT=LIST")]
    values: Vec<OsString>,
    /// Fill a slot with this many zero bytes; for a kernel's local pointer, give its size
    #[arg(long, value_name = "SLOT=BYTES")]
    zeros: Vec<OsString>,
    /// Make a slot an image: FORMAT,W[xH[xD]][,levels=N][,layers=N][,cube]
    #[arg(long, value_name = "SLOT=SHAPE")]
    image: Vec<OsString>,
    /// Give a slot a sampler: a list of nearest, linear, mip_linear, unnormalized, an address mode
    /// such as repeat, and a comparison such as less
    #[arg(long, value_name = "SLOT=LIST")]
    sampler: Vec<OsString>,
    /// Take one 64 KiB block of an image away from sparse fetches; Z is the layer or slice
    #[arg(long, value_name = "SLOT=LEVEL,X,Y,Z")]
    absent: Vec<OsString>,
    /// Afterwards, write a slot's bytes to a file
    #[arg(long, value_name = "SLOT=FILE")]
    output: Vec<OsString>,
    /// Afterwards, print a slot's numbers on one line
    #[arg(long, value_name = "SLOT=TYPE")]
    print: Vec<OsString>,
}

#[derive(Default)]
pub(super) struct Given {
    pub(super) bytes: Option<Vec<u8>>,
    pub(super) shape: Option<Shape>,
    pub(super) sampler: Option<Sampler>,
    pub(super) absent: Vec<(u32, [u32; 3])>,
}

pub(super) struct Data {
    pub(super) slots: BTreeMap<Slot, Given>,
    pub(super) outputs: Vec<(Slot, PathBuf)>,
    pub(super) prints: Vec<(Slot, NumberType)>,
}

impl DataOptions {
    pub(super) fn read(&self) -> Result<Data> {
        let mut slots = BTreeMap::<Slot, Given>::new();
        let contents = [
            assignments("input", &self.input, read_file)?,
            assignments("values", &self.values, text(numbers::pack))?,
            assignments("zeros", &self.zeros, text(zeros))?,
        ];
        for (slot, bytes) in contents.into_iter().flatten() {
            ensure!(!bytes.is_empty(), "slot {slot} is given no bytes");
            set_once(&mut slots.entry(slot).or_default().bytes, bytes, slot, "contents")?;
        }
        for (slot, shape) in assignments("image", &self.image, text(Shape::parse))? {
            set_once(&mut slots.entry(slot).or_default().shape, shape, slot, "an image")?;
        }
        for (slot, sampler) in assignments("sampler", &self.sampler, text(image::sampler))? {
            set_once(&mut slots.entry(slot).or_default().sampler, sampler, slot, "a sampler")?;
        }
        for (slot, block) in assignments("absent", &self.absent, text(block))? {
            let image = slots.get_mut(&slot).filter(|given| given.shape.is_some());
            image.with_context(|| format!("--absent: slot {slot} is no image"))?.absent.push(block);
        }
        let outputs = assignments("output", &self.output, |path| Ok(PathBuf::from(path)))?;
        let prints = assignments("print", &self.print, text(NumberType::parse))?;
        Ok(Data { slots, outputs, prints })
    }
}

fn text<T>(parse: fn(&str) -> Result<T>) -> impl Fn(&OsStr) -> Result<T> {
    move |value| parse(&value.to_string_lossy())
}

fn set_once<T>(place: &mut Option<T>, value: T, slot: Slot, what: &str) -> Result<()> {
    ensure!(place.replace(value).is_none(), "slot {slot} is given {what} twice");
    Ok(())
}

fn read_file(path: &OsStr) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let size = File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(size as u64 <= MAX_BYTES, "a slot holds at most {MAX_BYTES} bytes");
    Ok(bytes)
}

fn zeros(count: &str) -> Result<Vec<u8>> {
    let count = count.parse().ok().filter(|&count| count as u64 <= MAX_BYTES);
    Ok(vec![0; count.with_context(|| format!("expected a number of bytes up to {MAX_BYTES}"))?])
}

fn block(list: &str) -> Result<(u32, [u32; 3])> {
    let numbers: Result<Vec<u32>, _> = list.split(',').map(|part| part.trim().parse()).collect();
    let [level, x, y, z] =
        numbers.ok().and_then(|n| n.try_into().ok()).context("expected LEVEL,X,Y,Z")?;
    Ok((level, [x, y, z]))
}
